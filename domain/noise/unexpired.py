"""An index of the silences or overrides that have not expired. Keeping it up costs as much as what has changed."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count
from typing import Generic, NamedTuple

from ..events import Event
from ..matching import Selector
from ..selector_index import SelectorIndex
from .spans import EVER, NEVER, T, placed

_SWEEP_AFTER = timedelta(minutes=10)
_OVERLAP = timedelta(minutes=1)  # one stays so long after its end, for a batch that began before it
_MOST = 0.75  # when so many have changed, it is quicker to start afresh


class Finding(NamedTuple):
    """Which lasts longest and when it leaves off, at any time from `since` to `until`."""

    longest: tuple[str, datetime] | None
    since: datetime
    until: datetime


@dataclass(slots=True)
class Alike(Generic[T]):
    """Those with one selector, by name."""

    number: int
    named: list[tuple[str, T]]
    finding: Finding | None = None  # one attribute, since a backtest's thread shares it and is at another time


@dataclass(frozen=True)
class _Edition(Generic[T]):
    """It lacks none that holds after `since`, and is to be swept at `until`."""

    index: SelectorIndex[Alike[T]] = field(default_factory=lambda: SelectorIndex(()))
    groups: dict[object, Alike[T]] = field(default_factory=dict)  # by their selector's identity
    ends: dict[str, tuple[datetime, object]] = field(default_factory=dict)  # by name, with that identity
    next_number: int = 0
    since: datetime = EVER
    until: datetime = NEVER

    def after(self, changes: Iterable[tuple[str, T | None]], now: datetime) -> "_Edition[T]":
        ends: dict[str, tuple[datetime, object]] = self.ends.copy()
        since, cutoff = self.since, now - _OVERLAP
        touched: dict[object, dict[str, T]] = {}

        def members(identity: object) -> dict[str, T]:
            if (named := touched.get(identity)) is None:
                named = touched[identity] = dict(self.groups[identity].named if identity in self.groups else ())
            return named

        for name, item in changes:
            if name in ends:
                del members(ends.pop(name)[1])[name]
            if item and (end := item.ends_at or NEVER) <= cutoff:
                since = max(since, end)
            elif item:
                ends[name] = end, item.match.identity
                members(ends[name][1])[name] = item

        groups, numbers = self.groups.copy(), count(self.next_number)
        entries: dict[int, tuple[Selector, Alike[T]] | None] = {}
        for identity, named in touched.items():
            if old := groups.pop(identity, None):
                entries[old.number] = None
            if named:
                new = groups[identity] = Alike(next(numbers), sorted(named.items()))
                entries[new.number] = new.named[0][1].match, new
        until = min([NEVER - _SWEEP_AFTER, *[end for end, _ in ends.values()]]) + _SWEEP_AFTER
        return _Edition(self.index.after(entries), groups, ends, next(numbers), since, until)


class Unexpired(Generic[T]):
    """It is brought up to date when it is needed."""

    def __init__(self, items: Mapping[str, T], tenant_zone: str) -> None:
        self._zone = tenant_zone
        self._items: Mapping[str, T] = items
        # With the names that have changed since. One attribute, since another thread may be following it.
        self._known: tuple[_Edition[T] | None, frozenset[str]] = None, frozenset()

    def follow(self, before: "Unexpired[T]", changed: Collection[str]) -> None:
        """Goes on from the index of the same zone's items as they were before these changed."""
        edition, stale = before._known
        if edition and len(stale := stale.union(changed)) <= len(self._items):
            self._known = edition, stale

    def find(self, event: Event, now: datetime) -> list[Alike[T]]:
        edition, stale = self._known
        if edition and now >= edition.until:
            stale |= {name for name, (end, _) in edition.ends.items() if end <= now}
        if edition is None or now < edition.since or (stale and len(stale) > _MOST * len(self._items)):
            edition = self._refresh(_Edition(), self._items, now)
        elif stale:
            edition = self._refresh(edition, stale, now)
        return edition.index.find(event)

    def _refresh(self, edition: _Edition[T], names: Iterable[str], now: datetime) -> _Edition[T]:
        written = ((name, self._items.get(name)) for name in names)
        edition = edition.after(((name, item and placed(item, self._zone)) for name, item in written), now)
        self._known = edition, frozenset()
        return edition
