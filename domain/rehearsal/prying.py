"""Tells which items of a catalogue look into events. What a backtest counts for one of those gives content away."""

from collections.abc import Collection, Mapping
from dataclasses import fields, is_dataclass
from itertools import chain
from typing import Any

from ..items import Change, Item
from ..sections import Section
from ..stock import Stock
from .backtest import OF_THE_MOMENT

_WORDING = (Section.TEMPLATES, Section.SHARED_TEMPLATES, Section.LOCALES)  # can fail on some data and not on other
_ADDRESS_BOOK = (Section.PEOPLE, Section.GROUPS)  # never rendered, and there can be a million
_ABOUT_CONTENT = frozenset(("when", "labels", "matchers", "key", "resource", "group_by", "equal"))


def first_prying(stock: Stock, tenant: str, changes: Collection[Change]) -> Item | None:
    """Among what is proposed, and what the API wrote: a condition could be saved first, and backtested unchanged.

    What the API writes about the moment never meets an event from before it.
    """
    sections = (section for section in Section if section not in (*OF_THE_MOMENT, *_ADDRESS_BOOK))
    written = (item for section in sections for item in stock.shelf(tenant, section).every_item() if not item.declared)
    return next(filter(_pries, chain((change.after for change in changes), written)), None)


def _pries(item: Item) -> bool:
    return item.value is not None and (item.section in _WORDING or _reads_content(item.value))


def _reads_content(value: Any) -> bool:
    if isinstance(value, str):
        return "{{" in value or "{%" in value
    if isinstance(value, Mapping):
        return any(map(_reads_content, value.values()))
    if isinstance(value, tuple | list):
        return any(map(_reads_content, value))
    if not is_dataclass(value):
        return False
    parts = ((field.name, getattr(value, field.name)) for field in fields(value))
    return any(name in _ABOUT_CONTENT or _reads_content(part) for name, part in parts if part)
