"""Erasures and exports: what is asked, what is answered, and what the journal has of them."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from .preferences import Whose


class NewErasure(Whose):
    confirm: bool = False  # that it cannot be undone


class ErasurePlan(Struct):
    """What can be counted at once. Mentions in other records are found as it goes."""

    tenant: str
    addresses: int  # present and former
    shared_addresses: int  # which others have too, and keep
    deliveries: int
    waiting: int  # of those
    inbox_messages: int
    items: list[str]  # of the catalogue, that it changes
    notes: list[str]


class Marks(Struct, frozen=True):
    """The keyed hashes by which a person, or an address, is known."""

    tenant: str
    person: bytes | None
    inbox: bytes | None
    addresses: list[bytes]
    region: str | None  # of phone numbers without a country code


class Erasure(Struct, frozen=True, tag=True):
    """As the journal has it."""

    id: str  # of its task
    marks: Marks
    proof: bytes  # that it was made with this database's hash key
    stored_at: datetime | None = None  # when NATS first stored it; the first copy itself cannot say


class HeldRecord(Struct, frozen=True):
    """One line of an export."""

    type: str
    at: datetime | None
    record: dict[str, Any]
