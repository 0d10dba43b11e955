"""The addresses and members of an item, which say whom it reaches."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .addresses import endpoint_of
from .items import Item
from .sections import Section

_FIELDS = {
    Section.PEOPLE: ("email", "phone", "devices", "chat", "pager"),
    Section.GROUPS: ("people", "groups"),
    Section.DESTINATIONS: ("address",),
}


def parts_of(item: Item) -> set[str]:
    names = _FIELDS.get(item.section, ())
    return {_part(item, name, each) for name in names for each in _several(getattr(item.value, name))}


def narrowed(item: Item, is_kept: Callable[[str], bool]) -> Item:
    """Without its other parts. A destination goes with its address."""
    fields: dict[str, Any] = {}
    for name in _FIELDS.get(item.section, ()):
        old = getattr(item.value, name)
        kept = tuple(each for each in _several(old) if is_kept(_part(item, name, each)))
        fields[name] = kept if isinstance(old, tuple) else next(iter(kept), None)
    is_gone = item.section is Section.DESTINATIONS and fields["address"] is None
    return item._replace(value=None if is_gone else replace(item.value, **fields))


def _several(value: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value or ()


def _part(item: Item, field: str, text: str) -> str:
    return f"{field} {text if item.section is Section.GROUPS else endpoint_of(text)}"
