"""A variant is one entry of a comparison: a policy under a label, with any overrides of its own."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from cachebench.config.overrides import parse_overrides
from cachebench.errors import InputError
from cachebench.results.command import override_word

_OVERRIDE = r"[+~]*[A-Za-z_][\w.]*="


@dataclass(frozen=True)
class Variant:
    policy: Any
    """A name, the path of a YAML file, or a component."""
    overrides: dict[str, Any] = field(default_factory=dict)
    label: str | None = None
    """The label, or None to use the policy's name."""

    def word(self, plain: Mapping[str, Any]) -> str:
        """The variant as a command-line argument. `plain` has the overrides as results store them, objects by name."""
        parts = [str(plain["policy"]), *(override_word(key, plain[key]) for key in self.overrides)]
        text = ",".join(parts)
        if self.label is None or self.label == text:
            return text
        bare = re.fullmatch(r'[^-~"=:,][^=:,]*', self.label)
        return f"{self.label if bare else json.dumps(self.label, ensure_ascii=False)}:{text}"


def is_override(word: str) -> bool:
    """True if a command-line argument is an override, and False if it is a POLICY."""
    return bool(re.match(_OVERRIDE, word) or word.startswith("~")) and not _is_file(word)


def parse_variant(word: str) -> Variant:
    """Parses `[LABEL:]POLICY[,KEY=VALUE]...`. With overrides and no label, the whole word is the label.

    A label in double quotes, as in JSON, may hold anything.
    """
    if _is_file(word):
        return Variant(word)
    if word.startswith('"'):
        with suppress(ValueError):
            label, end = json.JSONDecoder().raw_decode(word)
            if word[end:].startswith(":"):
                return _labelled(label, word[end + 1 :])
    head, *words = re.split(f",(?={_OVERRIDE})", word)
    label, colon, policy = ("", "", head) if _is_file(head) else head.partition(":")
    if not colon:
        label, policy = word if words else "", head
    if not policy or (colon and not label.strip()):
        raise InputError(f"cannot read the policy '{word}'. Write NAME, FILE.yaml or LABEL:NAME,KEY=VALUE.")
    return Variant(policy, parse_overrides(words), label or None)


def variants_of(policies: Any) -> Iterator[Variant]:
    """Reads policies given in Python: strings, paths, components, or mappings from labels to those or to overrides."""
    if isinstance(policies, str):
        yield parse_variant(policies)
    elif isinstance(policies, os.PathLike):
        yield Variant(os.fspath(policies))
    elif isinstance(policies, Mapping):
        yield from (_labelled(label, spec) for label, spec in policies.items())
    elif isinstance(policies, Iterable) and not isinstance(policies, type):
        for policy in policies:
            yield from variants_of(policy)
    else:
        yield Variant(policies)


def _labelled(label: Any, spec: Any) -> Variant:
    if not isinstance(label, str) or not label.strip():
        raise InputError(f"a label must be text, not {label!r}.")
    if isinstance(spec, Mapping):
        return Variant(spec.get("policy", "lru"), {key: spec[key] for key in spec if key != "policy"}, label)
    found = list(variants_of(spec))
    if len(found) != 1:
        raise InputError(f"the label '{label}' must stand for one policy.")
    return Variant(found[0].policy, found[0].overrides, label)


def _is_file(word: str) -> bool:
    return word.lower().endswith((".yaml", ".yml")) and os.path.isfile(word)  # noqa: PTH113 (Path raises for a long word)
