"""What the noise controls remember from one event to the next."""

from datetime import datetime, timedelta
from typing import TypeVar

from msgspec import Struct

from ..events import Severity

TallyName = tuple[str, ...]  # the tenant, the control, and then whatever that tells its tallies apart by

_EXACT_COUNTS = 100  # beyond so many, neighbours merge, and can leave a window up to a hundredth of it late


class Tally(Struct, tag=True):
    expires_at: datetime  # when it is as good as new


class Meter(Tally):
    """Counts events within a sliding window."""

    counts: list[tuple[datetime, int]] = []
    level: int = 0
    # Events whose deliveries come due in several batches, each with when it was counted.
    holders: dict[tuple[str, str], datetime] = {}

    def slide(self, start: datetime) -> None:
        while self.counts and self.counts[0][0] <= start:
            self.level -= self.counts.pop(0)[1]
        while self.holders and self.holders[oldest := next(iter(self.holders))] <= start:
            del self.holders[oldest]

    def add(self, now: datetime, per: timedelta, holder: tuple[str, str] | None) -> None:
        counts = self.counts
        at = max(now, counts[-1][0]) if counts else now  # workers' clocks differ
        merges = counts and (
            at == counts[-1][0] or (len(counts) >= _EXACT_COUNTS and at - counts[-2][0] < per / _EXACT_COUNTS)
        )
        counts.append((at, counts.pop()[1] + 1 if merges else 1))
        self.level, self.expires_at = self.level + 1, at + per
        if holder:
            self.holders[holder] = at


class Storm(Meter):
    breaker: str = ""
    key: str = ""
    since: datetime | None = None
    calm_at: datetime | None = None
    events: int = 0  # since it began
    latest: tuple[str, str] = ("", "")  # an event's kind and id
    problems: set[str] = set()  # critical ones that it has let through


class OpenDigest(Tally):
    """It goes out when it expires."""

    first: tuple[str, ...] = ()  # names the delivery that opened it
    closes_at: datetime | None = None  # sooner, if quiet hours put it off
    items: int = 0
    size: int = 0


class Source(Struct, frozen=True, array_like=True):
    event_id: str
    fired_at: datetime


Rank = tuple[Severity, bool]  # of a source, with whether it is a target too


class Sources(Tally):
    """The alerts that are firing on one side of an inhibition."""

    firing: dict[Rank, dict[str, Source]] = {}  # by key, in the order in which they lapse

    def remove(self, key: str) -> Rank | None:
        return next((rank for rank, alike in self.firing.items() if alike.pop(key, None)), None)


class Whereabouts(Tally):
    """Where the events of one id are sources, for one that takes them back and does not know their key."""

    by_kind: dict[str, tuple[str | None, str, tuple[TallyName, ...]]] = {}  # its scope, its key, and the `Sources`

    @property
    def sources(self) -> set[TallyName]:
        return {name for _, _, names in self.by_kind.values() for name in names}


AnyTally = Meter | Storm | OpenDigest | Sources | Whereabouts
T = TypeVar("T", bound=AnyTally)


class Tallies:
    def __init__(self) -> None:
        self.known: dict[TallyName, AnyTally | None] = {}
        self.changed: set[TallyName] = set()

    def read(self, name: TallyName, kind: type[T], now: datetime) -> T:
        tally = self.known.get(name)
        if not isinstance(tally, kind) or tally.expires_at <= now:
            return kind(now)
        return tally

    def write(self, name: TallyName, tally: AnyTally) -> None:
        self.known[name] = tally
        self.changed.add(name)
