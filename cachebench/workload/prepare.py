"""Completes a trace into the workload that the engine replays. No rule here reads a later request."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cachebench.arrays import Array, read_only
from cachebench.background import meanwhile
from cachebench.config.schema import Config
from cachebench.config.units import parse_bytes, parse_capacity, show_bytes
from cachebench.dice import stream
from cachebench.errors import InputError
from cachebench.jit import kernel
from cachebench.workload.numbering import number_ids
from cachebench.workload.ordering import in_time_order, number
from cachebench.workload.trace import Attributes, Trace, TrueRates

# Byte totals are exact int64 sums.
MAX_TOTAL_BYTES = 2**62


@dataclass(frozen=True)
class Catalogue:
    """Every item, in the order in which they become known."""

    ids: Array
    size_bytes: Array
    """The first size of what a cache would hold: a download, or a task's result."""
    input_bytes: Array
    cycles: Array
    """0 for a download."""
    deadline_s: Array
    features: Array
    published_s: Array | None


@dataclass(frozen=True)
class Workload:
    """Requests in time order. A column that the source lacks is one value, broadcast."""

    time_s: Array
    item: Array
    size_bytes: Array
    user: Array
    rating: Array
    """Over the top of the scale, or NaN."""
    use_time_s: Array
    use_count: Array
    due_s: Array
    """The request's own deadline, or NaN where its item's holds."""
    catalogue: Catalogue
    user_ids: Array
    user_features: Array
    equal_sizes: bool
    unit_bytes: int
    """The size of every object where all have one size, and else 1. Caches are measured in this unit."""
    has: frozenset[str]
    """What the source itself had, of: time, size, user, rating, use_time, use_count, location, deadline; and tasks."""
    true_rates: TrueRates | None
    notes: tuple[str, ...]
    site: Array | None = None
    """Where the scenario has sites: each request's. A trace's locations are numbered in the order of their names."""
    user_names: Mapping[int, str] | None = None


def prepare(trace: Trace, config: Config, tracked: bool = False) -> Workload:
    run, count = config.run, len(trace.item)
    notes = list(trace.notes)
    # Most files are in order, so numbering starts before that is known.
    numbering, ordered = meanwhile(count, number, trace.item, trace.items), in_time_order(trace)
    if ordered is not trace:
        numbering, trace = meanwhile(count, number, ordered.item, trace.items), ordered
    if trace.time_s is None:
        notes.append(f"There are no times, so requests come {run.untimed_rate_hz:g} a second.")
    time_s = np.arange(count) / run.untimed_rate_hz if trace.time_s is None else trace.time_s.astype(np.float64)
    item, first, items = numbering.result()
    if items.published_s is not None and (items.published_s[item] > time_s).any():
        raise InputError("an item is requested before it is published.")
    site = _sites(trace, config, notes)
    user, users = _users(trace, site, config, tracked, notes)

    unit_bytes = object_bytes = parse_bytes("object_size", run.object_size)
    equal_sizes = trace.size_bytes is None or parse_capacity("capacity", run.capacity).unit == "count"
    if trace.size_bytes is None or equal_sizes:
        reason = "There are no sizes" if trace.size_bytes is None else "The capacity counts objects"
        notes.append(f"{reason}, so every object is taken to be {show_bytes(object_bytes)}.")
        size_bytes, first_bytes = _constant(object_bytes, count), _constant(object_bytes, len(items.ids))
    else:
        unit_bytes = 1
        size_bytes = _sizes(trace.size_bytes, item, len(items.ids), object_bytes, notes)
        listed_bytes = _constant(object_bytes, len(items.ids)) if items.size_bytes is None else items.size_bytes
        first_bytes = listed_bytes if first is None else size_bytes[first]
    if float(object_bytes if equal_sizes else size_bytes.max()) * count > MAX_TOTAL_BYTES:
        raise InputError("the largest size times the number of requests exceeds 4 EiB. Are the sizes in bytes?")

    demand = config.scenario.demand
    cycles = (
        _random_cycles(config, first_bytes, notes)
        if trace.cycles is None
        else _own_cycles(trace.cycles, item, first, config, notes)
    )
    input_bytes = _constant(0, len(items.ids))
    if cycles is not None:
        is_task = cycles > 0
        input_bytes = first_bytes * is_task
        if not equal_sizes:
            size_bytes = _with_results(size_bytes, is_task[item], demand.result_ratio)
            first_bytes = _with_results(first_bytes, is_task, demand.result_ratio)
    # A trace's deadlines are the same for every seed, so that one run of it in one cache is the whole answer.
    deadlines = stream(0 if config.traced else run.seed, "deadlines")
    deadline_s = deadlines.uniform(demand.deadline_min_s, demand.deadline_max_s, len(items.ids))
    due_s = _column(
        None if trace.deadline_s is None else np.where(trace.deadline_s > 0, trace.deadline_s, np.nan), np.nan, count
    )
    drawn = f"drawn from {demand.deadline_min_s:g} to {demand.deadline_max_s:g} s"
    if config.traced and trace.deadline_s is None:
        notes.append(f"Deadlines are {drawn}.")
    elif config.traced and (without := np.count_nonzero(np.isnan(due_s))):
        notes.append(f"{without:,} requests have no deadline. Each takes its item's, {drawn}.")

    columns = {"time": trace.time_s, "size": trace.size_bytes, "user": trace.user, "rating": trace.rating}
    columns |= {"use_time": trace.use_time_s, "use_count": trace.use_count, "tasks": cycles}
    columns |= {"location": trace.location, "deadline": trace.deadline_s}
    return Workload(
        time_s=time_s,
        item=item,
        size_bytes=size_bytes,
        user=user,
        rating=_column(None if trace.rating is None else trace.rating / np.float64(trace.rating_top), np.nan, count),
        use_time_s=_column(trace.use_time_s, np.nan, count),
        use_count=_column(trace.use_count, np.nan, count),
        due_s=due_s,
        catalogue=Catalogue(
            items.ids,
            first_bytes,
            input_bytes,
            _column(cycles, 0.0, len(items.ids)),
            deadline_s,
            _features(items),
            items.published_s,
        ),
        user_ids=users.ids,
        user_features=_features(users),
        equal_sizes=equal_sizes,
        unit_bytes=unit_bytes,
        has=frozenset(name for name, column in columns.items() if column is not None),
        true_rates=trace.true_rates,
        notes=tuple(notes),
        site=site,
        user_names=trace.user_names,
    )


def _constant(value: object, count: int) -> Array:
    return np.broadcast_to(np.asarray(value), count)


def _column(values: Array | None, missing: float, count: int) -> Array:
    return _constant(missing, count) if values is None else values.astype(np.float64)


def _features(facts: Attributes) -> Array:
    return np.zeros((len(facts.ids), 0), np.float32) if facts.features is None else facts.features.astype(np.float32)


def _with_results(size_bytes: Array, is_task: Array, result_ratio: float) -> Array:
    return np.where(is_task, np.ceil(size_bytes * result_ratio).astype(np.int64), size_bytes)


def _random_cycles(config: Config, first_bytes: Array, notes: list[str]) -> Array | None:
    run, demand = config.run, config.scenario.demand
    share = (0 if config.traced else demand.task_share) if run.task_share is None else run.task_share
    if not share:
        return None
    if config.traced:
        notes.append(f"A random {share:.0%} of the items are treated as computing tasks.")
    is_task = stream(run.seed, "tasks").random(len(first_bytes)) < share
    effort = stream(run.seed, "cycles").lognormal(0, demand.cycles_spread, len(is_task))
    cycles: Array = 8 * demand.cycles_per_bit * effort * (first_bytes * is_task)
    return cycles


def _own_cycles(given: Array, item: Array, first: Array | None, config: Config, notes: list[str]) -> Array | None:
    """By item, from its first request."""
    if config.run.task_share:
        raise InputError("the trace has tasks of its own. Leave out task_share, or ignore them: columns.cycles=none.")
    if not config.scenario.has_radio or config.run.task_share == 0:
        remedy = "Leave out task_share" if config.scenario.has_radio else "Use scenario=vehicular"
        notes.append(f"The cycles are not used, and every request is a download. {remedy} to compute the tasks.")
        return None
    if first is None:
        raise InputError("cycles cannot be combined with publication times: they would be known before any request.")
    given = np.nan_to_num(given.astype(np.float64))
    cycles: Array = given[first]
    notes.append(
        f"{np.count_nonzero(cycles):,} items have cycles, and are computing tasks. Their sizes are taken for their "
        f"inputs, and a result for {100 * config.scenario.demand.result_ratio:g}% of that where sizes count."
    )
    if differing := np.count_nonzero(cycles[item] != given):
        notes.append(f"{differing:,} requests give other cycles than their item's first request, whose cycles hold.")
    return cycles if cycles.any() else None


def _sites(trace: Trace, config: Config, notes: list[str]) -> Array | None:
    layout, name = config.scenario.layout, config.scenario_name
    if trace.location is None:
        return _dealt_sites(trace, config, notes) if layout == "sites" else None
    if layout in ("point", "ring"):
        notes.append(f"Scenario '{name}' does not use the locations. scenario=sites or fog gives each its own cache.")
        return None
    # Numbers by first appearance would tell a policy in which order the sites will wake.
    site, ids, _ = number_ids(trace.location)
    names = ids if trace.location_names is None else [trace.location_names[one] for one in ids.tolist()]
    ranked: Array = np.argsort(np.argsort(names)).astype(np.int32)[site]
    return ranked


def _dealt_sites(trace: Trace, config: Config, notes: list[str]) -> Array:
    edges = config.scenario.edges
    rule = "each request goes to a random one of" if trace.user is None else "users are dealt in turn to"
    advice = " If the trace has them, set columns.location=NAME." * config.traced
    notes.append(f"There are no locations, so {rule} {edges:,} sites.{advice}")
    if trace.user is None:
        # Like a trace's deadlines, these are the same for every seed.
        return stream(0 if config.traced else config.run.seed, "sites").integers(
            edges, size=len(trace.item), dtype=np.int32
        )
    site: Array = number_ids(trace.user)[0] % np.int32(edges)
    return site


def _users(
    trace: Trace, site: Array | None, config: Config, tracked: bool, notes: list[str]
) -> tuple[Array, Attributes]:
    scenario, ids, count = config.scenario, trace.user, len(trace.item)
    terminals, in_regions = scenario.vehicles + scenario.pedestrians, scenario.layout == "regions"
    if ids is None and site is not None:
        crowd = max(scenario.presence.greatest, 1)
        who = f"one of its site's {crowd:,} people, at random" if crowd > 1 else "its site's one user"
        notes.append(f"There are no users, so each request comes from {who}.")
        ids = site.astype(np.int64) * crowd + stream(config.run.seed, "users").integers(crowd, size=count)
    elif ids is None:
        if not terminals:
            return _constant(np.int32(0), count), Attributes(np.zeros(1, np.int64))
        who = f"one of {terminals:,} users" if tracked else "pedestrian" if in_regions else "vehicle or pedestrian"
        notes.append(f"There are no users, so each request comes from a random {who}.")
        ids = stream(config.run.seed, "users").integers(terminals, size=count)
    elif terminals and config.traced and site is None and not tracked:
        whom = "pedestrians" if in_regions else "vehicles and pedestrians"
        notes.append(f"There are no positions, so users are dealt at random to the {whom}.")
    if in_regions and config.traced and site is None:
        notes.append("Who is present is drawn from the seed, and an absent requester is served at a home access point.")
    user, _, users = number(ids, trace.users)
    return user, users


def _sizes(given: Array, item: Array, items: int, object_bytes: int, notes: list[str]) -> Array:
    size_bytes = given.astype(np.int64)
    if size_bytes.min() <= 0:
        notes.append(
            f"{np.count_nonzero(size_bytes <= 0):,} requests have no size. Each takes its item's latest earlier size, "
            "or else the geometric mean of the sizes before it."
        )
        _fill_sizes(size_bytes, read_only(item), np.zeros(items, np.int64), object_bytes)
    return size_bytes


@kernel
def _fill_sizes(size_bytes: Array, item: Array, latest: Array, object_bytes: int) -> None:
    log_sum, given = 0.0, 0
    for i in range(len(item)):
        if size_bytes[i] > 0:
            latest[item[i]] = size_bytes[i]
            log_sum += np.log(size_bytes[i])
            given += 1
        elif latest[item[i]]:
            size_bytes[i] = latest[item[i]]
        else:
            size_bytes[i] = round(np.exp(log_sum / given)) if given else object_bytes
