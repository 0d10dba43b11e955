"""Who says that an episode is firing. Replicas start and stop at their own times, so each has its own entry."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from msgspec import Struct

from .alerts import Signal

# For this long after a resolve, a firing from before it was only slow to arrive. After that, it never stopped.
LATE = timedelta(minutes=5)
# A webhook may not come again for hours, so it is doubted only for less than Alertmanager's wait for a new group.
OVERTAKEN = timedelta(seconds=20)
LAG = timedelta(minutes=1)  # by which a replica may start after another has already stopped

_MAX_FIRINGS = 64
_SOON = timedelta(seconds=1)
_SILENT = timedelta(seconds=5)  # a listener that has not reported for this long may be gone


class Listener(Struct, frozen=True):
    """A process, which could take alerts without a break from `up_since` to `up_until`."""

    id: int
    started_at: datetime
    up_since: datetime
    up_until: datetime
    place: str  # stands for its host and command, which a restart keeps
    reached: dict[str, datetime]  # when each sender first got through to it


class Firing(Struct, array_like=True):
    series: str
    replica: str
    started_at: datetime | None
    heard_at: datetime
    listener: int
    valid_until: datetime | None = None
    ended_at: datetime | None = None
    sender: str = ""
    origin: str = ""
    mapping: str = ""

    @classmethod
    def of(cls, signal: Signal, now: datetime, listener: int) -> "Firing":
        ending, whose = (signal.valid_until, signal.ended_at), (signal.sender, signal.origin, signal.mapping)
        return cls(signal.series, signal.replica, signal.started_at, now, listener, *ending, *whose)

    def is_same(self, other: "Firing") -> bool:
        return (self.series, self.replica, self.started_at) == (other.series, other.replica, other.started_at)

    def next_check(self, listeners: Collection[Listener], now: datetime) -> datetime | None:
        """When to look at it again. None if it has lapsed: its sender could have been heard, and was silent."""
        assert self.valid_until is not None
        chance, times = self.valid_until - self.heard_at, []
        for listener, since in self._witnesses(listeners):
            due = max(self.valid_until, since + chance)
            if listener.up_until >= due:
                return None
            if now - listener.up_until < _SILENT:
                times.append(due)
        return max(min(times, default=now + _SILENT), now + _SOON)

    def _witnesses(self, listeners: Collection[Listener]) -> Iterator[tuple[Listener, datetime]]:
        """The processes that its sender can reach, and since when. That one is running does not show it."""
        heard_by = next((each for each in listeners if each.id == self.listener), None)
        for each in listeners:
            is_restart = heard_by and each.place == heard_by.place and each.started_at > self.heard_at
            if heard_by is None or each is heard_by or is_restart:
                yield each, each.up_since
            elif self.sender in each.reached:
                yield each, max(each.up_since, each.reached[self.sender])


def live(firings: list[Firing]) -> list[Firing]:
    return [firing for firing in firings if firing.ended_at is None]


def deadline(firings: list[Firing]) -> datetime | None:
    """When the last of them runs out, if they all do."""
    times = [firing.valid_until for firing in live(firings)]
    return None if None in times else max(filter(None, times), default=None)


def with_firing(firings: list[Firing], new: Firing) -> list[Firing]:
    kept = [*(firing for firing in firings if not firing.is_same(new)), new]
    if len(kept) > _MAX_FIRINGS:
        kept.remove(next((firing for firing in kept[:-1] if firing.ended_at), kept[0]))
    return kept


def with_resolve(firings: list[Firing], resolve: Firing) -> list[Firing]:
    """One that names a firing ends that one. Otherwise it ends whatever its sender had started by then."""
    assert resolve.ended_at is not None
    is_known = resolve.started_at is not None and any(firing.is_same(resolve) for firing in firings)
    for firing in live(firings):
        is_senders = resolve.series in ("", firing.series) and resolve.replica in ("", firing.replica)
        is_earlier = not (firing.started_at and resolve.started_at) or firing.started_at < resolve.ended_at
        is_left_to_lapse = is_known and firing.valid_until is not None  # it may be a replica that looks the same
        if firing.is_same(resolve) or (is_senders and is_earlier and not is_left_to_lapse):
            firing.ended_at, firing.heard_at = resolve.ended_at, resolve.heard_at
    return firings if is_known else with_firing(firings, resolve)


def is_late(firings: list[Firing], new: Firing) -> bool:
    """Whether it is an echo of what has just been resolved."""
    if new.started_at is None:
        return False
    doubt = OVERTAKEN if new.valid_until is None else LATE
    ended = [f for f in firings if f.ended_at and f.series == new.series and new.heard_at - f.heard_at < doubt]
    if live(firings):
        return any(firing.is_same(new) for firing in ended)
    # Only one that will be sent again can be doubted so: if it is real, it is then told.
    may_lag = new.valid_until is not None and all(firing.replica != new.replica for firing in firings)
    return any(
        firing.is_same(new)
        or (firing.ended_at is not None and new.started_at < firing.ended_at)
        or (may_lag and new.heard_at - firing.heard_at < LAG)
        for firing in ended
    )


def is_fresh_start(firings: list[Firing], new: Firing) -> bool:
    """Whether it began so long after the last word of the others that their resolve must have been missed.

    Alertmanager, for one, sends none for an alert that is silenced.
    """
    return new.started_at is not None and all(
        firing.series == new.series
        and not firing.is_same(new)
        and new.started_at - (firing.valid_until or firing.heard_at) > LATE
        for firing in live(firings)
    )
