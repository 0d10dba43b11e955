"""What the journal holds beside erasures: changes whose loss in a restore would cause a wrong send, or give access."""

from datetime import datetime
from enum import StrEnum, auto

from msgspec import Struct

from ..domain.preferences import Choices
from .waiting import Selection

JOURNAL_PREFIX = "tocsin.journal."  # then a shelf, and an entry's name


class Shelf(StrEnum):
    """Which entries give way when space is short."""

    KEPT = auto()  # never
    WORDS = auto()  # what somebody has said
    ITEMS = auto()  # before those, since one rollback can make a great many
    SENDS = auto()  # first, since one replay can make a great many


class Credential(StrEnum):
    TOKEN = "token"
    GRANT = "grant"
    CALENDAR = "calendar"


class _Change(Struct, frozen=True, tag=True, array_like=True):
    """It holds no address, no content and no person's id, unless that is sealed."""


class Revoked(_Change, frozen=True):
    credential: Credential
    name: str  # its id, or for a grant a keyed hash of its caller


class Chosen(_Change, frozen=True):
    """The whole record of a person or an address."""

    subject: bytes
    choices: Choices


class Suppressed(_Change, frozen=True):
    endpoint: bytes
    channel: str
    reason: str
    event_id: str
    delivery_id: bytes


class Lifted(_Change, frozen=True):
    endpoint: bytes
    channel: str


class BroadcastCancelled(_Change, frozen=True):
    id: str


class Narrowed(_Change, frozen=True):
    """An item of the catalogue has lost addresses or members, or has been removed."""

    section: str
    key: bytes  # as the catalogue has it
    kept: list[bytes] | None  # keyed hashes of all that it has now; None if it is removed


class Controlled(_Change, frozen=True):
    """A silence or an override as it now is, without its author and comment."""

    section: str
    key: bytes
    sealed: bytes  # under TOCSIN_KEYS, since it can match on labels


class Paused(_Change, frozen=True):
    id: str
    which: Selection | None  # None once it has ended


class Trimmed(_Change, frozen=True):
    """Entries from as late as its own time have given way."""


class Answered(_Change, frozen=True):
    """A command to an incident. Its entry's people are whose it was, and then those whom it was reassigned to."""

    incident: str
    verb: str
    via: str
    events: int  # these two are of the incident as it was
    lead: str
    until: datetime | None
    policy: str | None
    others: list[dict[str, str]]  # the groups, schedules and destinations that it was reassigned to


class Decided(_Change, frozen=True):
    """An approval's verdict. Its entry's one person is whose it was."""

    incident: str
    status: str
    via: str
    reply_id: str


class Ended(_Change, frozen=True):
    """Waiting deliveries that an operator cancelled or expired."""

    ids: list[bytes]
    status: str
    reason: str | None


class Hastened(_Change, frozen=True):
    """Waiting deliveries that an operator had sent at once."""

    ids: list[bytes]


class Resend(Struct, frozen=True, array_like=True):
    id: bytes
    kind: str
    event_id: str
    scope: str | None
    channel: str
    lane: str
    provider: str | None
    rule: str | None
    action: str | None
    template: str | None
    follows: bytes | None
    replay: str | None
    due_at: datetime


class Resent(_Change, frozen=True):
    """Deliveries that a retry or a replay made."""

    deliveries: list[Resend]


class Redriven(_Change, frozen=True):
    letter: bytes


# These are in force as soon as the database has them.
Standing = Revoked | Chosen | Suppressed | Lifted | BroadcastCancelled | Narrowed | Controlled | Paused | Trimmed
# These can be about what a recovery has yet to route, so they wait for their turn.
Timed = Answered | Decided | Ended | Hastened | Resent | Redriven
Change = Standing | Timed


class Entry(Struct, frozen=True, tag=True):
    """It takes the place of any earlier entry with its name."""

    name: str
    shelf: Shelf
    tenant: str
    at: datetime
    people: list[bytes]  # keyed hashes, or empty for nobody; apart, so that an erasure can take them out
    change: bytes  # encrypted; empty if an erasure has taken it out
    proof: bytes = b""  # that it was made with this database's hash key
