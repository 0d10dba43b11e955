"""What there can be to decide about, apart from a new event; and what comes of it."""

from datetime import datetime
from enum import StrEnum, auto

from msgspec import Struct

from .deliveries import Delivery, Fallback, Recall
from .events import Actor, Event, EventOutcome
from .failover import Move
from .incidents.policies import Target
from .incidents.records import Alarm, CallOff, Entry
from .noise.tallies import TallyName
from .withdrawals import Withdrawal


class Release(Struct, frozen=True):
    """These deliveries have lost their provider."""

    deliveries: list[bytes]


class Stall(Struct, frozen=True):
    """These deliveries are getting nowhere with their provider."""

    deliveries: list[bytes]


class Link(Struct, frozen=True):
    """The fallbacks of these deliveries may be due."""

    deliveries: list[bytes]
    fallbacks: tuple[Fallback, ...]
    event: Event
    received_at: datetime


class Due(Struct, frozen=True):
    """These deliveries of one event have waited for their time, or have been held long enough."""

    deliveries: dict[bytes, Delivery]
    event: Event  # as their messages have it
    received_at: datetime


class DigestItem(Struct, frozen=True):
    id: bytes
    received_at: datetime
    delivery: Delivery
    event: Event


class Closing(Struct, frozen=True):
    """A digest is due."""

    id: str
    items: list[DigestItem]  # the oldest first; of a storm, only the latest
    count: int


class Look(Struct, frozen=True):
    """Something may be due in an incident, or one of its pages has come to nothing."""

    incident: str


class Verb(StrEnum):
    ACKNOWLEDGE = auto()
    RESOLVE = auto()
    ESCALATE = auto()
    REASSIGN = auto()
    SNOOZE = auto()
    STOP = auto()
    NOTE = auto()


class Command(Struct, frozen=True):
    """What somebody wants done about an incident."""

    incident: str
    verb: Verb
    by: Actor
    note: str | None = None
    made_at: datetime | None = None  # if it may have been long on its way, and is not about what has happened since
    until: datetime | None = None  # of a snooze
    targets: tuple[Target, ...] = ()  # it is reassigned to these, or to a policy
    policy: str | None = None
    template: str | None = None  # that tells of a resolve
    data: bytes | None = None  # for that template, in place of the lead's


class Decision(Struct):
    outcome: EventOutcome = EventOutcome.ROUTED
    deliveries: list[Delivery] = []  # new ones
    revised: dict[bytes, Delivery] = {}  # that were scheduled, or in a digest
    moves: dict[bytes, Move] = {}  # of earlier ones that are under way
    recalls: list[Recall] = []
    withdrawal: Withdrawal | None = None  # to remember, for an event that is still to come
    freed: list[TallyName] = []  # what these held is to be looked at again
    notes: list[str] = []  # the reasoning, for `explain`
    again_at: datetime | None = None  # when to look at a link again
    event: Event | None = None  # to be stored: one that stands for a digest, or its own less the erased
    timeline: list[Entry] = []  # these three are of incidents
    alarms: list[tuple[str, Alarm]] = []
    call_offs: list[CallOff] = []
