"""What a database that has gone back in time is missing."""

from datetime import datetime, timedelta

from msgspec import Struct

_LAST_BREATH = timedelta(seconds=10)  # for how long workers may have gone on after the last beat


class ConsumerPosition(Struct, frozen=True):
    """Of a consumer that feeds a router."""

    created_at: datetime  # of its stream, which uses its sequences again if it is made anew
    acked: int  # every message up to here is in the ledger
    delivered: int
    since: datetime | None = None  # it takes nothing that was stored earlier


class Beat(Struct, frozen=True):
    """One count of the pulse. The database has it first, and then NATS."""

    count: int
    at: datetime
    positions: dict[str, ConsumerPosition]  # by stream and consumer
    sources: bytes  # a keyed hash of their settings
    revision: int = 0  # the catalogue's latest


class Gap(Struct):
    """The messages of one consumer that were routed, or may have been, after the backup."""

    next: int
    acked: int
    last: int
    since: datetime | None

    @property
    def left(self) -> int:
        return max(self.last + 1 - self.next, 0)

    def holds(self, sequence: int, stored_at: datetime, until: datetime) -> bool:
        """A router that outlives its database is still handed messages, and can have done nothing with them."""
        return sequence <= self.acked or (sequence <= self.last and stored_at <= until)


def lost_until(witnessed: Beat | None, now: datetime) -> datetime:
    """The latest that the database that was lost can have sent anything."""
    return min(witnessed.at + _LAST_BREATH, now) if witnessed else now


def gap_of(current: ConsumerPosition, backed_up: ConsumerPosition | None, witnessed: ConsumerPosition | None) -> Gap:
    """The witnessed position counts too, since the consumer may have been made anew."""
    ends = [each for each in (current, witnessed) if each and each.created_at == current.created_at]
    start = backed_up.acked if backed_up and backed_up.created_at == current.created_at else 0
    since = min(filter(None, (each.since for each in ends)), default=None)
    return Gap(start + 1, max(each.acked for each in ends), max(each.delivered for each in ends), since)


class Recovery(Struct):
    since: datetime  # between these two times, what happened is not in the database
    until: datetime
    gaps: dict[str, Gap]
    clock: datetime  # how far that time has been gone through again
    has_begun: bool = False
    is_routed: bool = False
    redone_to: datetime | None = None  # the journal's entries until then have had their turn
    last_work: int = 0  # whose deliveries have been put in doubt
