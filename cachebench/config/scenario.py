"""The types and ranges of a scenario's settings. Their values and meanings are in conf/scenario/."""

from dataclasses import dataclass, field

from cachebench.config.ranges import among, between, positive
from cachebench.errors import InputError


@dataclass(kw_only=True)
class RadioSettings:
    bandwidth_hz: float = between(1, 1e12)
    noise_dbm: float = between(-200, 0)
    edge_gain_dbi: float = between(-50, 50)
    terminal_gain_dbi: float = between(-50, 50)
    edge_noise_figure_db: float = between(0, 50)
    terminal_noise_figure_db: float = between(0, 50)
    antenna_rise_m: float = positive()
    v2i_loss_at_1km_db: float = between(0, 300)
    v2i_loss_slope_db: float = between(0, 100)
    v2i_shadowing_db: float = between(0, 30)
    v2i_shadowing_m: float = between(0.01)
    v2v_loss_at_1m_db: float = between(0, 300)
    v2v_loss_slope_db: float = between(0, 100)
    v2v_carrier_ghz: float = positive()
    v2v_shadowing_db: float = between(0, 30)
    v2v_range_m: float = between(0, 100_000)
    fast_fading: bool
    min_bits_per_hz: float = between(1e-6, 100)


@dataclass(kw_only=True)
class CostSettings:
    access_bps: float = between(1)
    wire_bps: float = between(1)
    backhaul_bps: float = between(1)
    backhaul_rtt_s: float = between(0, 1000)
    edge_power_w: float = positive()
    terminal_power_w: float = positive()
    wire_power_w: float = between(0, 1_000_000)
    backhaul_power_w: float = between(0, 1_000_000)
    local_cpu_hz: float = between(1, 1e15)
    kappa: float = between(0, 1)
    edge_cpu_hz: float = between(1, 1e15)
    edge_cpu_power_w: float = between(0, 1_000_000)
    beta: float = positive()


@dataclass(kw_only=True)
class DemandSettings:
    task_share: float = between(0, 1)
    result_ratio: float = positive(100)
    cycles_per_bit: float = positive(1e9)
    cycles_spread: float = between(0, 5)
    deadline_min_s: float = positive()
    deadline_max_s: float = positive()


@dataclass(kw_only=True)
class PresenceSettings:
    """Only the layout `regions` has these."""

    least: int = between(0, 1_000_000, default=0)
    greatest: int = between(0, 1_000_000, default=0)
    stay_periods: int = between(1, 1_000_000, default=1)
    roaming: float = between(0, 1, default=0.0)


@dataclass(kw_only=True)
class ScenarioSettings:
    description: str
    layout: str = among("point", "ring", "regions")
    instant_fetch: bool
    edges: int = between(1, 10_000)
    vehicles: int = between(0, 1_000_000)
    pedestrians: int = between(0, 1_000_000)
    edge_spacing_m: float = between(10, 100_000)
    roadside_m: float = between(0, 1000)
    speed_kmh: float = between(0, 1000)
    speed_spread: float = between(0, 0.5)
    walking_kmh: float = between(0, 1000)
    tick_s: float = between(0.001, 86_400)
    presence: PresenceSettings = field(default_factory=PresenceSettings)
    radio: RadioSettings
    costs: CostSettings
    demand: DemandSettings


def check_scenario(scenario: ScenarioSettings, name: str, task_share: float | None) -> None:
    terminals = scenario.vehicles + scenario.pedestrians
    if scenario.layout == "point" and (terminals or scenario.edges > 1 or task_share):
        raise InputError(
            f"scenario '{name}' is one cache, with no road and no tasks. "
            "Use scenario=vehicular to set edges, vehicles, pedestrians or task_share."
        )
    if scenario.layout != "point" and not terminals:
        raise InputError("vehicles and pedestrians are both 0, so nobody could make a request.")
    if scenario.layout == "regions":
        _check_regions(scenario, name)
    elif scenario.presence != PresenceSettings():
        raise InputError(f"in scenario '{name}' everyone is always present. Use scenario=fog to set scenario.presence.")
    if scenario.demand.deadline_min_s > scenario.demand.deadline_max_s:
        raise InputError("scenario.demand.deadline_min_s must not exceed deadline_max_s.")


def _check_regions(scenario: ScenarioSettings, name: str) -> None:
    least, people = scenario.presence.least, scenario.pedestrians
    if scenario.vehicles:
        raise InputError(f"scenario '{name}' has no vehicles. Set pedestrians, or use scenario=vehicular.")
    if least > scenario.presence.greatest:
        raise InputError("scenario.presence.least must not exceed scenario.presence.greatest.")
    if people < scenario.edges * least:
        raise InputError(
            f"{scenario.edges} regions of at least {least} people need pedestrians={scenario.edges * least} or more, "
            f"not {people}. Raise that, or lower scenario.presence.least."
        )
