"""Event kinds, and patterns over them that work as NATS subjects do."""

import re
from collections.abc import Iterable
from typing import Generic, TypeVar

from .access import SYSTEM_TENANT

T = TypeVar("T")

RESERVED = "`tocsin`, and kinds that start with `tocsin.`, are Tocsin's own"

_TOKEN = r"[^\x00-\x20\x7f.*>]+"
_KIND = re.compile(rf"{_TOKEN}(\.{_TOKEN})*")
_PATTERN = re.compile(rf"(({_TOKEN}|\*)\.)*({_TOKEN}|\*|>)")
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_CODE = re.compile(r"[\w.:/-]{1,128}")


def is_kind(text: str) -> bool:
    return len(text) <= 200 and _KIND.fullmatch(text) is not None


def is_pattern(text: str) -> bool:
    return _PATTERN.fullmatch(text) is not None


def is_name(text: str) -> bool:
    """Whether a tenant, provider or source may be called this: the name becomes part of a subject."""
    return _NAME.fullmatch(text) is not None


def is_code(text: str) -> bool:
    """Whether a template may be called this."""
    return _CODE.fullmatch(text) is not None


def family_of(kind: str) -> str:
    return kind.partition(".")[0]


def is_reserved(tenant: str, kind: str) -> bool:
    """Receivers, and Tocsin itself, trust such a kind to be Tocsin's. Whoever publishes as `system` is an operator."""
    return family_of(kind).lower() == "tocsin" and tenant != SYSTEM_TENANT


def widened(pattern: str) -> str:
    """The pattern for longer kinds that start as it does, which is often what its writer meant."""
    return pattern if pattern.endswith(">") else f"{pattern.removesuffix('.*')}.>"


class KindIndex(Generic[T]):
    """Finds what is filed under the patterns that fit a kind, without looking at any other pattern."""

    def __init__(self, entries: Iterable[tuple[str, T]] = ()) -> None:
        self._children: dict[str, KindIndex[T]] = {}
        self._values: list[T] = []
        for pattern, value in entries:
            node = self
            for token in (">" if pattern == "*" else pattern).split("."):
                if token not in node._children:
                    node._children[token] = KindIndex()
                node = node._children[token]
            node._values.append(value)

    def find(self, kind: str) -> list[T]:
        found: list[T] = []
        nodes = [self]
        for token in kind.split("."):
            deeper = []
            for node in nodes:
                children = node._children
                if ">" in children:
                    found += children[">"]._values
                if token in children:
                    deeper.append(children[token])
                if "*" in children:
                    deeper.append(children["*"])
            nodes = deeper
        for node in nodes:
            found += node._values
        return found
