"""What each `sealed` column holds, and which row it is bound to."""

from datetime import datetime
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from ..domain.deliveries import Addressee, Fallback
from ..domain.events import Event
from ..domain.messages import Message
from ..domain.noise.handling import Handling
from ..domain.noise.tallies import AnyTally
from ..domain.state import KeyRecord
from ..schema.events import Envelope
from .vault import Keyring

T = TypeVar("T")

_encode = msgspec.msgpack.Encoder().encode


class EventRecord(Struct, frozen=True):
    event: Event
    notes: list[str]


class AuditEntry(Struct, frozen=True):
    caller: str
    detail: dict[str, Any]


class Column(Generic[T]):
    """Each place that holds one needs a line in `sealed_columns.py`."""

    def __init__(self, table: str, content: type[T]) -> None:
        self._table = table.encode()
        self._decode = msgspec.msgpack.Decoder(content).decode

    def seal(self, keyring: Keyring, value: T, tenant: str, row: bytes) -> bytes:
        return keyring.seal(_encode(value), binding(self._table, tenant, row))

    def open(self, keyring: Keyring, envelope: bytes, tenant: str, row: bytes) -> T:
        return self._decode(keyring.open(envelope, binding(self._table, tenant, row)))


def binding(label: bytes, tenant: str, row: bytes) -> bytes:
    return b"%s %s %s" % (label, tenant.encode(), row)


def event_row(kind: str, event_id: str) -> bytes:
    return f"{kind} {event_id}".encode()


def open_event(keyring: Keyring, envelope: bytes, tenant: str, kind: str, event_id: str) -> EventRecord:
    return EVENT.open(keyring, envelope, tenant, event_row(kind, event_id))


def audit_row(at: datetime, action: str) -> bytes:
    return f"{at.timestamp()} {action}".encode()


def letter_row(stream: str, sequence: int) -> bytes:
    return f"{stream} {sequence}".encode()


EVENT = Column("events", EventRecord)  # by event_row
MESSAGE = Column("messages", Message)  # by id
ADDRESSEE = Column("deliveries", Addressee)  # by id
FALLBACK = Column("links", tuple[Fallback, ...])  # by id
KEY = Column("keys", KeyRecord)  # by key
HANDLING = Column("handling", Handling)  # by the delivery's id
TALLY: Column[AnyTally] = Column("tallies", AnyTally)  # type: ignore[arg-type]  # by id
DEAD_LETTER = Column("dead_letters", Envelope)  # by letter_row
AUDIT = Column("audit", AuditEntry)  # by audit_row
