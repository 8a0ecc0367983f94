"""Checks what the stages hand over. A function that returns it gives read-only arrays, in the kernels' types.

They are copies, unless the stage has made its own arrays read-only.
"""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from cachebench.arrays import Array, split_keys
from cachebench.engine.caching import CALLS
from cachebench.stages import (
    ANY_CACHE,
    LEAST_CPU_SHARE,
    TASK_FEATURES,
    Copies,
    Forecast,
    Plan,
    Scores,
    TaskRule,
    TaskTable,
)
from cachebench.updaters import CompiledUpdater

Table = TypeVar("Table", bound=Copies)
_BY_CACHE = ("after_request", "default", "per_request")
_COLUMN_TYPES = {"cache": ("iu", np.int64), "item": ("iu", np.int64), "keep": ("b", np.bool_)}
_ROUNDING = 1e-12


class Illegal(Exception):
    """A broken rule. The message completes "<the plugin> ...", and says what to do instead."""


def _expect(value: Any, kind: type) -> None:
    if not isinstance(value, kind):
        raise Illegal(f"returned {type(value).__name__} where a {kind.__name__} belongs.")


def _as_array(values: Any, what: str) -> Array:
    try:
        return np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise Illegal(f"gave {what} that is no array: {error}") from None


def _array(values: Any, what: str, shape: tuple[int, ...] | None, kinds: str, dtype: Any) -> Array:
    """Without a `shape`, any one-dimensional array will do."""
    array = _as_array(values, what)
    shape = (array.size,) if shape is None else shape
    if array.shape != shape:
        raise Illegal(f"gave {what} with shape {array.shape}; it must have shape {shape}.")
    if array.size and array.dtype.kind not in kinds:
        raise Illegal(f"gave {what} as {array.dtype}; it must be {np.dtype(dtype)}.")
    array = array.astype(dtype, copy=array.flags.writeable or not array.flags.owndata)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise Illegal(f"gave {what} with a NaN or an infinity; every value must be finite.")
    array.flags.writeable = False
    return array


def _outside(numbers: Array, least: int, stop: int) -> int | None:
    """The first that is not in the range."""
    if least <= numbers.min() and numbers.max() < stop:
        return None
    return int(numbers[(numbers < least) | (numbers >= stop)][0])


def check_table(table: Table, kind: type[Table], what: str, caches: int, known_items: int) -> Table:
    _expect(table, kind)
    columns = {"item": _array(table.item, f"{what}.item", None, *_COLUMN_TYPES["item"])}
    for field in dataclasses.fields(kind):
        name, values = field.name, getattr(table, field.name)
        if name not in columns and (values is not None or field.default is not None):
            shape = (caches,) if name in _BY_CACHE else columns["item"].shape
            columns[name] = _array(values, f"{what}.{name}", shape, *_COLUMN_TYPES.get(name, ("biuf", np.float64)))
    table = kind(**columns)
    if not len(table):
        return table
    if (stray := _outside(table.cache, ANY_CACHE if kind is Scores else 0, caches)) is not None:
        raise Illegal(f"named cache {stray} in {what}; the caches are 0 to {caches - 1}.")
    if (stray := _outside(table.item, 0, known_items)) is not None:
        raise Illegal(f"named the unknown item {stray} in {what}; only items 0 to {known_items - 1} are known so far.")
    if (twice := table.keys[1:] == table.keys[:-1]).any():
        cache, item = split_keys(table.keys[twice.argmax()])
        raise Illegal(f"named item {item} twice for cache {cache} in {what}; name it once.")
    if isinstance(table, Forecast) and (table.requests < 0).any():
        raise Illegal(f"forecast {table.requests.min():g} requests; demand cannot be negative.")
    return table


def check_plan(plan: Plan, caches: int, known_items: int) -> Plan:
    _expect(plan, Plan)
    table = plan.task_table
    return Plan(
        check_table(plan.drop, Copies, "plan.drop", caches, known_items),
        check_table(plan.prefetch, Copies, "plan.prefetch", caches, known_items),
        None if plan.tasks is None else _check_task_rule(plan.tasks),
        None if table is None else check_table(table, TaskTable, "plan.task_table", caches, known_items),
    )


def _check_task_rule(rule: TaskRule) -> TaskRule:
    _expect(rule, TaskRule)
    _expect(rule.cuts, Mapping)
    cuts = {}
    for name, values in rule.cuts.items():
        if name not in TASK_FEATURES:
            raise Illegal(f"cut tasks by '{name}'; the features are {', '.join(TASK_FEATURES)}.")
        cuts[name] = _array(values, f"the cuts of {name}", None, "iuf", np.float64)
        if (np.diff(cuts[name]) <= 0).any():
            raise Illegal(f"gave cuts of {name} that do not ascend; sort them.")
    shape = tuple(len(values) + 1 for values in cuts.values())
    offload, keep = (_array(getattr(rule, name), f"tasks.{name}", shape, "b", np.bool_) for name in ("offload", "keep"))
    return TaskRule(cuts, offload, keep)


def check_task_table(table: TaskTable, edges: int, cycles: Array) -> None:
    """`table` has been through `check_table`, and `cycles` is by item."""
    share = table.cpu_share
    if len(stray := table.cache[table.cache >= edges]):
        raise Illegal(f"named cache {stray[0]} in plan.task_table; name the cell's edge node, 0 to {edges - 1}.")
    if len(stray := table.item[cycles[table.item] == 0]):
        raise Illegal(f"named item {stray[0]} in plan.task_table, which is a download; list only tasks.")
    if len(stray := share[(share != 0) & (share < LEAST_CPU_SHARE)]):
        raise Illegal(f"gave a CPU share of {stray[0]:g}; give 0 to compute locally, or at least {LEAST_CPU_SHARE:g}.")
    reserved = np.bincount(table.cache, share, edges)
    if reserved.max() > 1 + _ROUNDING:
        raise Illegal(
            f"overbooked the CPU of edge node {reserved.argmax()}: its shares add up to {reserved.max():.13g}; "
            "reserve at most 1."
        )


def check_drops(drop: Copies, held: Array) -> None:
    if not held.all():
        cache, item = drop.cache[held.argmin()], drop.item[held.argmin()]
        raise Illegal(f"dropped item {item} from cache {cache}, which does not hold it; drop only from seen.contents.")


def check_prefetches(prefetch: Copies, size_bytes: Array, capacity_bytes: Array, allowance: float) -> None:
    ordered = np.zeros(len(capacity_bytes), np.int64)
    np.add.at(ordered, prefetch.cache, size_bytes)
    if (ordered > capacity_bytes).any():
        cache = (ordered > capacity_bytes).argmax()
        raise Illegal(
            f"overfilled cache {cache}: it prefetched {ordered[cache]:,} bytes, and the cache holds "
            f"{capacity_bytes[cache]:,}; order at most that."
        )
    if ordered.sum() > allowance:
        raise Illegal(
            f"overspent its allowance: it prefetched {ordered.sum():,} bytes with {int(allowance):,} left; "
            "stay within seen.allowance_bytes."
        )


def check_compiled_calls(kind: Any) -> None:
    """numba would report a wrong signature in pages of types."""
    if not (isinstance(kind, type) and issubclass(kind, CompiledUpdater)):
        return
    names = ["cache", "rows", "row", "event", *(["table"] if kind.table_type is not None else [])]
    for call in CALLS:
        if inspect.isfunction(function := getattr(kind, call, None)):
            try:
                inspect.signature(function).bind(*names)
            except TypeError:
                raise Illegal(
                    f"has {call}{inspect.signature(function)}; make it a @staticmethod of ({', '.join(names)})."
                ) from None


def check_weights(weights: Mapping[str, Any], beside: Mapping[str, Array]) -> dict[str, Array]:
    """Adds them to those `beside` them, which are the same updater's in other caches."""
    if not isinstance(weights, Mapping) or not all(isinstance(name, str) for name in weights):
        raise Illegal(f"returned {type(weights).__name__} from weights(); return a dict of arrays by name.")
    checked = dict(beside)
    for name, values in weights.items():
        array = _as_array(values, f"the weights '{name}'")
        if array.dtype.kind not in "biuf" or array.itemsize > 8:
            raise Illegal(f"gave the weights '{name}' as {array.dtype}; they must be arrays of real numbers.")
        if np.isnan(array).any():
            raise Illegal(f"gave the weights '{name}' with a NaN; its training has diverged.")
        if name in beside and not np.array_equal(beside[name], array):
            raise Illegal(f"gave different weights called '{name}' for two caches; put the cache's number in the name.")
        checked[name] = array.copy(order="C")
    return checked


def check_unchanged(given: Mapping[str, Array], weights: Mapping[str, Array]) -> None:
    for name, array in weights.items():
        if name not in given or not np.array_equal(given[name], array):
            raise Illegal(f"changed its weights '{name}' in a frozen run; do not learn while setup.frozen is true.")
