"""Finds an updater's method that was meant for the engine. Under another name it would be passed over in silence."""

import difflib
import inspect
import re
from types import CodeType
from typing import Any

from cachebench.engine.caching import CALLS
from cachebench.engine.validation import Illegal
from cachebench.jit import names_in
from cachebench.updaters import CompiledUpdater, Updater

_AFFIXES = re.compile(r"^(on|handle|cache)_?|_?(hook|event)$")


def check_method_names(kind: Any) -> None:
    """Refuses a public method that looks like a call, by its name or its arguments, and that the class never uses."""
    if not (isinstance(kind, type) and issubclass(kind, Updater | CompiledUpdater)):
        return
    kind = getattr(kind, "__wrapped__", kind)
    own = [base for base in kind.__mro__ if base not in (*Updater.__mro__, CompiledUpdater)]
    members = {name: member for base in reversed(own) for name, member in vars(base).items()}
    calls = (*CALLS, *["start"] * issubclass(kind, CompiledUpdater))
    absent = [call for call in calls if call not in members]
    for name, member in members.items():
        if name.startswith("_") or name in calls or not (code := _code(member)) or isinstance(member, property):
            continue
        meant = difflib.get_close_matches(_AFFIXES.sub("", name.lower()), absent, n=1, cutoff=0.65)
        # With `self`, a call takes three arguments or more. `hits(self)` and `restore(self, state)` are something else.
        like_a_call = (meant and code.co_argcount >= 3) or {"row", "event"} <= set(code.co_varnames[: code.co_argcount])
        if like_a_call and name not in _names_used(own) and code not in (_code(members.get(call)) for call in calls):
            fix = f"Did you mean {meant[0]}()?" if meant else f"The calls are {', '.join(calls)}."
            raise Illegal(f"has a method {name}(), which nothing calls. {fix} If it is a helper, name it _{name}.")


def _code(member: Any) -> CodeType | None:
    function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
    function = getattr(function, "func", function)  # A cached property or a partial method.
    code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None
    return code if isinstance(code, CodeType) else None


def _names_used(classes: list[type]) -> set[str]:
    codes = [code for kind in classes for member in vars(kind).values() if (code := _code(member))]
    return {name for code in codes for name in names_in(code)}
