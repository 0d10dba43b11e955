"""Timers. One that is taken comes back if its transaction fails."""

from collections.abc import Collection, Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from ..domain.deliveries import Lane
from ..domain.noise.holds import RESTS_ON
from .database import Session
from .queries import columns
from .sending import Ref
from .vault import split_ids


class TimerKind(StrEnum):
    RELEASE = "release"  # these two name deliveries
    RELEASE_PAGE = "release page"
    LINK = "link"  # names links of fallback chains
    DIGEST = "digest"  # names a digest, and then the tally that it is open in
    INCIDENT = "incident"  # names one; its `received_at` is the time that it was set for
    EXHAUSTED = "exhausted"  # names an incident to report
    LOST_PAGE = "lost page"  # names a page that came to nothing
    APPROVAL = "approval"  # names its incident

    @classmethod
    def releasing(cls, lane: Lane) -> "TimerKind":
        return cls.RELEASE_PAGE if lane is Lane.PAGE else cls.RELEASE


class Timer(NamedTuple):
    due_at: datetime
    kind: TimerKind
    tenant: str
    received_at: datetime
    ids: bytes  # end to end
    weight: int = 1  # its part of a job's pass
    held_for: str | None = None  # these three are for finding a hold that may be over sooner
    revision: int | None = None
    tally: bytes | None = None

    @property
    def refs(self) -> list[Ref]:
        return [Ref(self.tenant, self.received_at, id) for id in split_ids(self.ids)]


async def add(db: Session, timers: Sequence[Timer]) -> None:
    if timers:
        await db.run("add_timers", **columns(" ".join(Timer._fields), timers))


async def take_due(db: Session, kind: TimerKind, now: datetime, limit: int) -> list[Timer]:
    """The oldest, until their weights reach the limit."""
    return [Timer(*row) for row in await db.run("take_due_timers", kind=kind, now=now, limit=limit)]


async def put_off_oldest(db: Session, kind: TimerKind, now: datetime, until: datetime) -> int:
    return len(await db.run("put_off_oldest_timer", kind=kind, now=now, until=until))


def weight_of(timers: Collection[Timer], limit: int) -> int:
    return min(sum(timer.weight for timer in timers), limit)


async def wake_inhibited(db: Session, tallies: Collection[bytes], now: datetime) -> None:
    if tallies:
        await db.run("wake_inhibited", tallies=list(tallies), now=now)


async def wake_outdated_holds(db: Session, now: datetime, limit: int) -> int:
    """Those that were decided before a change to what they rest on."""
    bases = [(reason, section) for reason, sections in RESTS_ON.items() for section in sections]
    return len(await db.run("wake_outdated_holds", now=now, limit=limit, **columns("reason section", bases)))
