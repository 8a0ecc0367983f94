"""Reads Python bytecode, to find out which globals, attributes and modules a function refers to."""

import inspect
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """This code, and that of every function, lambda and generator expression that is defined inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def names_in(code: CodeType) -> Iterator[str]:
    """Every global, attribute and imported name that this code, or any code nested in it, refers to."""
    for part in nested_code(code):
        yield from part.co_names


def code_of(member: Any) -> CodeType | None:
    """The code of a class's method or property, behind any decorators, or None for any other member."""
    function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
    function = getattr(function, "func", function)  # A cached property or a partial method.
    code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None
    return code if isinstance(code, CodeType) else None


def names_in_classes(classes: Iterable[type]) -> set[str]:
    """Every name that the methods and properties of these classes refer to."""
    codes = [code for kind in classes for member in vars(kind).values() if (code := code_of(member))]
    return {name for code in codes for name in names_in(code)}
