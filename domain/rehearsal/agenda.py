"""A rehearsal's timers."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from heapq import heapify, heappop, heappush
from itertools import count
from typing import NamedTuple

from ..events import Position
from ..noise.tallies import TallyName
from .parcels import Chain, OpenDigest, Parcel


class Summons(NamedTuple):
    """To look at an incident."""

    incident: str
    alarm_at: datetime | None = None  # unless it is for a page that came to nothing


Subject = list[Parcel] | OpenDigest | Chain | Summons  # the parcels are of one event, and are scheduled or queued


@dataclass(slots=True, eq=False)
class Timer:
    subject: Subject
    held_for: str | None = None  # these two are for finding a hold that may be over sooner
    tally: TallyName | None = None
    is_spent: bool = False


class Agenda:
    def __init__(self) -> None:
        self._heap: list[tuple[datetime, Position, int, Timer]] = []
        self._by_tally: dict[TallyName, dict[Timer, None]] = {}
        self._numbers = count()

    def add(self, at: datetime, timer: Timer) -> None:
        """Holds that end together are released in the order of their events."""
        place = timer.subject[0].event.position if isinstance(timer.subject, list) else Position(at, 0)
        heappush(self._heap, (at, place, next(self._numbers), timer))
        if timer.tally:
            self._by_tally.setdefault(timer.tally, {})[timer] = None

    def take_due(self, until: datetime) -> tuple[datetime, Subject] | None:
        while self._heap and self._heap[0][0] <= until:
            at, _, _, timer = heappop(self._heap)
            if not timer.is_spent:
                timer.is_spent = True
                return at, timer.subject
        return None

    def wake_inhibited(self, tallies: Collection[TallyName], now: datetime) -> None:
        self._wake([timer for tally in tallies for timer in self._by_tally.pop(tally, ())], now)

    def wake_held_for(self, reasons: Collection[str], now: datetime) -> None:
        self._wake([timer for *_, timer in self._heap if timer.held_for in reasons], now)

    def keep(self, is_needed: Callable[[Subject], bool]) -> None:
        self._heap = [entry for entry in self._heap if not entry[-1].is_spent and is_needed(entry[-1].subject)]
        heapify(self._heap)
        self._by_tally = {}
        for *_, timer in self._heap:
            if timer.tally:
                self._by_tally.setdefault(timer.tally, {})[timer] = None

    def __len__(self) -> int:
        return len(self._heap)

    def _wake(self, timers: list[Timer], now: datetime) -> None:
        for timer in timers:
            if not timer.is_spent:
                timer.is_spent = True
                self.add(now, Timer(timer.subject))
