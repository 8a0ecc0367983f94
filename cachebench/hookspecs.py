"""The pluggy hooks. A plugin is a module, named by a `cachebench` entry point, that implements any of them.

Hooks are called once, at set-up, and hand over descriptions of components. Keep the module light: a component names
its code as "module:attribute", which is imported only for a run that uses it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pluggy

from cachebench.errors import InputError

if TYPE_CHECKING:
    from cachebench.config.schema import TraceSettings
    from cachebench.workload.trace import Trace

API_VERSION = 1
"""It rises when a change would break plugins. A plugin's module names its own as `CACHEBENCH_API = 1`."""

hookspec = pluggy.HookspecMarker("cachebench")
hookimpl = pluggy.HookimplMarker("cachebench")


@dataclass
class NoSettings:
    """The settings of a component that has none."""


@dataclass(frozen=True)
class Component:
    """A stage or a workload generator, under the name that configs and the command line use."""

    name: str
    description: str
    target: Any
    """The class or function, or "module:attribute" to import it late. Each hook says how it is called."""
    settings: type = NoSettings
    """A dataclass. Its values come from `<group>/<name>.yaml`, its own defaults and the user's overrides."""
    needs: tuple[str, ...] = ()
    """What earlier stages must provide. A predictor provides "forecast" and a scorer "scores"."""
    provides: tuple[str, ...] = ()
    """Anything more that later stages can ask for, such as "use_time"."""
    oracle: bool = False
    """An oracle is shown the future, and every table marks it."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not isinstance(self.description, str):
            raise InputError("a Component takes its name and its description, both text, and then its class.")
        if not isinstance(self.settings, type) or not is_dataclass(self.settings):
            raise InputError(f"the settings of '{self.name}' must be a dataclass itself, not {self.settings!r}.")
        if any(field.name == "name" for field in fields(self.settings)):
            raise InputError(f"'{self.name}' cannot have a setting called name, since results use that for its own.")
        if isinstance(self.needs, str) or isinstance(self.provides, str):
            raise InputError(f"the needs and provides of '{self.name}' must be tuples, such as ('scores',).")


@dataclass(frozen=True)
class TraceFormat:
    """A reader for `--trace`. `read` raises `InputError` for a file that it cannot read with certainty."""

    name: str
    description: str
    claims: Callable[[Path], bool]
    """A quick look at an existing file or folder: is it in this format?"""
    read: Callable[[Path, TraceSettings], Trace]
    fallback: bool = False
    """Ask this format only when no other claims the path."""


class Hooks:
    """Each slot the engine calls predictor, scorer and placer in that order. It calls the updater for each request."""

    @hookspec
    def cachebench_predictors(self) -> Iterable[Component]:
        """Components whose `target(settings, setup)` builds a `cachebench.stages.Predictor`.

        `predict(observation)` returns a `Forecast`: expected requests in the next slot for (cache, item) pairs.
        """
        raise NotImplementedError

    @hookspec
    def cachebench_scorers(self) -> Iterable[Component]:
        """Components whose `target(settings, setup)` builds a `cachebench.stages.Scorer`.

        `score(observation, forecast)` returns `Scores`: what a copy of an item is worth in a cache, for one slot.
        """
        raise NotImplementedError

    @hookspec
    def cachebench_placers(self) -> Iterable[Component]:
        """Components whose `target(settings, setup)` builds a `cachebench.stages.Placer`.

        `place(observation, forecast, scores)` returns a `Plan`: drops, prefetches, and where tasks are computed.
        """
        raise NotImplementedError

    @hookspec
    def cachebench_updaters(self) -> Iterable[Component]:
        """Components whose target is a subclass of `cachebench.updaters.Updater` or of `CompiledUpdater`.

        An updater hears of each hit and miss in its cache, and decides what to admit and what to evict.
        """
        raise NotImplementedError

    @hookspec
    def cachebench_workloads(self) -> Iterable[Component]:
        """Components whose `target(settings, rng)` returns a `cachebench.workload.trace.Trace`."""
        raise NotImplementedError

    @hookspec
    def cachebench_trace_formats(self) -> Iterable[TraceFormat]:
        """Readers for `--trace`."""
        raise NotImplementedError

    @hookspec
    def cachebench_config_dir(self) -> Path:
        """A folder of Hydra groups, such as `policy/<name>.yaml`, to search beside the built-in ones."""
        raise NotImplementedError
