"""Plays the episodes before a scored run. Each builds the stages anew, so only their weights pass to the next."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cachebench.arrays import Array
from cachebench.config.registry import Registry
from cachebench.config.run_settings import MOST_EPISODES
from cachebench.config.schema import Config
from cachebench.engine.clock import Clock
from cachebench.engine.replay import Replay
from cachebench.errors import InputError, PolicyError
from cachebench.experiments.training.files import SavedWeights, check_saveable, save_weights
from cachebench.experiments.training.fingerprint import Pattern
from cachebench.experiments.training.fit import check_fit, declared_by_stages, learners
from cachebench.experiments.training.provenance import (
    FIRST_TRAINING_SEED,
    Material,
    check_apart,
    check_seed,
    material_of,
    pattern_of,
)
from cachebench.experiments.world import Source, World
from cachebench.workload.demand import Demand


def check_training(config: Config, weights: SavedWeights | None, save_to: Path | None = None) -> None:
    """Raises `InputError` for all that can be known without the workload."""
    run = config.run
    if save_to:
        check_saveable(save_to)
        if not learners(config):
            raise InputError(f"policy '{config.policy}' has no weights to save: none of its stages can be trained.")
    check_weights(config, weights)
    check_seed([*(weights.trained_on if weights else ()), *declared_by_stages(config)], config)
    if run.train_episodes and not on_warmup(config) and run.seed in _seeds(config) and learners(config):
        raise InputError(f"seed {run.seed} is scored, and so cannot be trained on. Choose another train_seed.")


def check_weights(config: Config, weights: SavedWeights | None) -> None:
    if weights:
        check_fit(weights, config)
    elif config.run.frozen and not config.run.train_episodes and learners(config):
        raise InputError(f"frozen=true would leave policy '{config.policy}' untrained. Add train_episodes or weights.")


def on_warmup(config: Config) -> bool:
    if config.traced and config.run.train_on == "seeds":
        raise InputError("every seed replays the same trace, whose requests are scored. Use train_on=warmup.")
    return config.traced or config.run.train_on == "warmup"


def _seeds(config: Config) -> range:
    run = config.run
    own = FIRST_TRAINING_SEED + MOST_EPISODES * (run.seed % FIRST_TRAINING_SEED)
    first = own if run.train_seed is None else run.train_seed
    return range(first, first + run.train_episodes)


def check_warmup(world: World) -> None:
    if not world.limits.warmup_requests:
        raise InputError("there is no warm-up to train on. Set one, as in warmup=50%.")


def with_seed(config: Config, seed: int) -> Config:
    return replace(config, run=replace(config.run, seed=seed), resolved=config.resolved | {"seed": seed})


def all_of(world: World) -> World:
    """Training has no warm-up of its own."""
    return replace(world, limits=replace(world.limits, warmup_requests=0))


def warmup_of(world: World) -> World:
    """A world that ends where the scored requests begin."""
    workload, count = world.workload, world.limits.warmup_requests
    columns = {one.name: getattr(workload, one.name) for one in fields(workload) if not one.name.startswith("user_")}
    cut: dict[str, Any] = {name: column[:count] for name, column in columns.items() if isinstance(column, np.ndarray)}
    demand = Demand(workload.time_s[:count], workload.item[:count], workload.size_bytes[:count], workload.catalogue)
    return all_of(replace(world, workload=replace(workload, demand=demand, **cut)))


class Training:
    """The weights of one run, and their history. Building it refuses what does not fit or would be scored."""

    def __init__(self, config: Config, world: World, loaded: SavedWeights | None) -> None:
        self._config, self._world, self._loaded = config, world, loaded
        run = config.run
        self._learners = learners(config) if loaded or run.train_episodes or run.frozen else {}
        self.arrays: dict[str, dict[str, Array]] = {group: loaded.arrays[group] for group in self._learners if loaded}
        """By stage. Training updates it in place."""
        self._saved: dict[str, str] | None = None
        self._inherited, self._played = loaded.trained_on if loaded else [], list[Material]()
        self._declared = declared_by_stages(config)
        self.used_randomness = False
        self._check([*self._inherited, *self._declared])
        if self._learners and run.train_episodes and on_warmup(config):
            check_warmup(world)

    @cached_property
    def _pattern(self) -> Pattern:
        return pattern_of(self._world.workload)

    def _check(self, materials: list[Material]) -> None:
        if materials:
            check_apart(materials, self._config, self._world, self._pattern)

    def play(self, source: Source, registry: Registry, progress: Callable[[int], object]) -> None:
        """Raises `PolicyError`. `progress` is told of each episode."""
        for number, (config, world) in enumerate(self._episodes(source, registry), 1):
            replay = Replay(config, world.workload, world.network, world.limits, Clock(), self.arrays, episode=number)
            try:
                replay.run()
                self.arrays.update(replay.weights())
            except PolicyError as error:
                raise PolicyError(f"in training episode {number}, {error}") from error
            self.used_randomness |= replay.used_randomness
            progress(1)

    def _episodes(self, source: Source, registry: Registry) -> Iterator[tuple[Config, World]]:
        scored, count = self._config, self._config.run.train_episodes
        if not (count and self._learners):
            return
        if on_warmup(scored):
            for _ in range(count):
                yield scored, warmup_of(source.world(scored, registry))
            self._played.append(material_of(scored, self._world, warmup=True, episodes=count))
            return
        source = copy.copy(source)  # The caller's keeps the scored workload for its next run.
        for seed in _seeds(scored):
            world = source.world(config := with_seed(scored, seed), registry)
            self._played.append(material_of(config, world, warmup=False))
            self._check(self._played[-1:])
            yield config, all_of(world)

    def save(self, path: Path, after: Replay | None = None) -> None:
        """The weights as they are now, or as they are `after` the scored run, which then counts as training."""
        arrays, materials = self.arrays, [*self._inherited, *self._played]
        if after and not self._config.run.frozen:
            arrays = after.weights()
            materials.append(material_of(self._config, self._world, warmup=False))
        if not any(arrays.values()):
            raise InputError("the policy has learned nothing that it could save. Give it more requests.")
        stages = {group: self._config.resolved[group] for group in arrays}
        path, file_hash = save_weights(SavedWeights(arrays, stages, materials), path)
        self._saved = {"path": str(path), "hash": file_hash}

    def record(self) -> dict[str, Any] | None:
        """For results.json."""
        if not (self._learners or self._declared or self._saved):
            return None
        run, loaded = self._config.run, self._loaded
        trained_on = [one.summary("weights") for one in self._inherited] + [one.summary("run") for one in self._played]
        return {
            "frozen": run.frozen or not learners(self._config),
            "weights": loaded and {"path": run.weights, "hash": loaded.hash},
            "saved": self._saved,
            "trained_on": trained_on + [one.summary("stage") for one in self._declared],
        }

    def notes(self) -> list[str]:
        run, materials = self._config.run, [*self._inherited, *self._played]
        if not self._learners:
            return ["The policy has no weights to train or freeze."] if run.train_episodes or run.frozen else []
        if not materials:
            return []
        episodes = sum(one.episodes or 0 for one in materials)
        what = f"{materials[0]}" + (f", and {len(materials) - 1} more" if materials[1:] else "")
        state = "frozen" if run.frozen else "still learning"
        notes = [f"Trained for {episodes} episode{'s' * (episodes > 1)} on {what}; {state} while scored."]
        unused = sorted(self._loaded.stages.keys() - self._learners.keys()) if self._loaded else []
        return notes + [f"The weights of the {group} in {run.weights} are not used." for group in unused]
