"""What weights were trained on, and whether a run would score any of it."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from cachebench.config.schema import Config
from cachebench.errors import InputError
from cachebench.experiments.training.fingerprint import Fingerprint, Pattern
from cachebench.experiments.world import World
from cachebench.workload.prepare import Workload

FIRST_TRAINING_SEED = 10**9
# A generated workload is known by its seed, and needs phrases only in case it has been exported as a trace.
_TRACE_PHRASES, _GENERATED_PHRASES = 1024, 16


@dataclass
class Material:
    """The first `requests` requests of a workload."""

    workload: str
    seed: int | None
    """None for a trace."""
    path: str | None
    hash: str
    """Of the whole input, as in results.json."""
    requests: int
    part: str
    """Either `all` or `warmup`."""
    episodes: int | None
    """None where the training went on elsewhere."""
    fingerprint: Fingerprint
    last_seed: int | None = None
    """Where all that is known is that the seeds lay from `seed` to this. There is then no hash and no count."""

    def __str__(self) -> str:
        if self.last_seed is not None:
            return f"seeds from {self.seed:,} to {self.last_seed:,}"
        name = (self.path or "a trace") if self.seed is None else f"seed {self.seed} of workload '{self.workload}'"
        return f"{'all' if self.part == 'all' else 'the first'} {self.requests:,} requests of {name}"

    def summary(self, source: str) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "fingerprint"} | {"source": source}


def pattern_of(workload: Workload, requests: int | None = None) -> Pattern:
    return Pattern(workload.item[:requests], workload.time_s[:requests] if "time" in workload.has else None)


def material_of(config: Config, world: World, *, warmup: bool, episodes: int | None = 1) -> Material:
    requests = world.limits.warmup_requests if warmup else len(world.workload.item)
    return Material(
        workload=config.workload.component.name,
        seed=None if config.traced else config.run.seed,
        path=world.input["path"],
        hash=world.input["hash"],
        requests=requests,
        part="warmup" if warmup else "all",
        episodes=episodes,
        fingerprint=pattern_of(world.workload, requests).fingerprint(
            _TRACE_PHRASES if config.traced else _GENERATED_PHRASES
        ),
    )


def seeds_from(config: Config, seeds: range) -> Material:
    name = config.workload.component.name
    return Material(name, seeds[0], None, "", 0, "all", None, Fingerprint("", []), last_seed=seeds[-1])


def check_seed(materials: Iterable[Material], config: Config) -> None:
    """What can be refused without the workload."""
    for material in materials:
        if _same_seed(material, config) and material.part == "all":
            raise _overlap(material, "Score another seed.")


def check_apart(materials: Sequence[Material], config: Config, world: World, pattern: Pattern) -> None:
    """Raises `InputError` if the run would score what was trained on. `pattern` is of `world`'s workload."""
    check_seed(materials, config)
    for material in materials:
        if _same_seed(material, config) and material.hash != world.input["hash"]:
            raise _overlap(material, "Other settings draw on the same random numbers, so score another seed.")
        if (end := pattern.end_of(material.fingerprint, material.requests)) > world.limits.warmup_requests:
            later = f", or set warmup={end} or more" if end < len(world.workload.item) else ""
            raise _overlap(material, f"Score other requests{later}.")


def _same_seed(material: Material, config: Config) -> bool:
    if config.traced or material.seed is None:
        return False
    return material.seed <= config.run.seed <= (material.last_seed or material.seed)


def _overlap(material: Material, remedy: str) -> InputError:
    return InputError(f"the scored requests overlap the training, which was on {material}. {remedy}")
