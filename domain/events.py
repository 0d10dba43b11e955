"""What a service tells Tocsin."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple, Self

from msgspec import Struct

from .addresses import Channel

# A `time` further ahead than this is a broken clock, which must not outrank every later event of its key.
_MAX_CLOCK_ERROR = timedelta(days=1)


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"
    CRITICAL = "critical"

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        name = str(value).strip().lower()
        return cls.__members__.get(_SEVERITY_SYNONYMS.get(name, name).upper())

    def at_least(self, other: "Severity") -> bool:
        return _SEVERITY_RANK[self] >= _SEVERITY_RANK[other]


_SEVERITY_RANK = {severity: rank for rank, severity in enumerate(Severity)}
_SEVERITY_SYNONYMS = {
    **dict.fromkeys(("debug", "notice", "information", "informational"), "info"),
    "warn": "warning",
    "err": "error",
    **dict.fromkeys(("crit", "fatal", "alert", "emerg", "emergency"), "critical"),
}


class Recipient(Struct, frozen=True, omit_defaults=True):
    """One entry of a direct message's `to`, with either a template or literal content."""

    channel: Channel
    address: str | None = None
    person: str | None = None
    template: str | None = None
    subject: str | None = None
    body: str | None = None
    html: str | None = None


class Position(NamedTuple):
    """Orders the events that share a key."""

    time: datetime
    sequence: int


class Event(Struct, frozen=True, omit_defaults=True):
    tenant: str
    kind: str
    id: str
    time: datetime
    sequence: int  # in the stream it came from
    severity: Severity = Severity.INFO
    resolved: bool = False
    key: str | None = None
    scope: str | None = None
    resource: str | None = None
    labels: dict[str, str] = {}
    data: bytes = b"{}"  # JSON, exactly as the producer wrote it
    to: tuple[Recipient, ...] = ()
    send_at: datetime | None = None
    expires_at: datetime | None = None

    @property
    def status(self) -> str:
        return "resolved" if self.resolved else "firing"

    def position(self, now: datetime) -> Position:
        return Position(self.time if self.time < now + _MAX_CLOCK_ERROR else now, self.sequence)


class EventOutcome(StrEnum):
    """What became of one arrival of an event."""

    ROUTED = "routed"
    NO_RULE_MATCHED = "no_rule_matched"
    DUPLICATE = "duplicate"
    CONFLICT = "conflict"
    DEAD_LETTER = "dead_letter"
