"""Catches a misnamed updater method, such as `on_hit` for `hit`, which the engine would silently never call."""

import difflib
import re
from typing import Any

from cachebench.engine.caching import CALLS
from cachebench.engine.validation import Illegal
from cachebench.jit import code_of, names_in_classes
from cachebench.updaters import CompiledUpdater, Updater

_AFFIXES = re.compile(r"^(on|handle|cache)_?|_?(hook|event)$")


def check_method_names(kind: Any) -> None:
    """Refuses a public method that the class never uses, if its name or arguments resemble an updater's method."""
    if not (isinstance(kind, type) and issubclass(kind, Updater | CompiledUpdater)):
        return
    kind = getattr(kind, "__wrapped__", kind)
    own = [base for base in kind.__mro__ if base not in (*Updater.__mro__, CompiledUpdater)]
    members = {name: member for base in reversed(own) for name, member in vars(base).items()}
    calls = (*CALLS, *["start"] * issubclass(kind, CompiledUpdater))
    absent = [call for call in calls if call not in members]
    for name, member in members.items():
        if name.startswith("_") or name in calls or not (code := code_of(member)) or isinstance(member, property):
            continue
        meant = difflib.get_close_matches(_AFFIXES.sub("", name.lower()), absent, n=1, cutoff=0.65)
        # An updater's method takes three arguments or more, which rules out `hits(self)` and `restore(self, state)`.
        like_a_call = (meant and code.co_argcount >= 3) or {"row", "event"} <= set(code.co_varnames[: code.co_argcount])
        if (
            like_a_call
            and name not in names_in_classes(own)
            and code not in (code_of(members.get(call)) for call in calls)
        ):
            fix = f"Did you mean {meant[0]}()?" if meant else f"The calls are {', '.join(calls)}."
            raise Illegal(f"has a method {name}(), which nothing calls. {fix} If it is a helper, name it _{name}.")
