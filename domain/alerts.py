"""What monitoring tools tell Tocsin, whichever shape it came in."""

import hashlib
from datetime import datetime
from enum import StrEnum, auto
from typing import Any

import msgspec
from msgspec import Struct

from . import values
from .events import Phase, Severity


class Format(StrEnum):
    PROMETHEUS = auto()  # what Prometheus sends to an Alertmanager
    ALERTMANAGER = auto()
    GRAFANA = auto()
    PAGERDUTY = auto()
    OPSGENIE = auto()


class Alert(Struct, frozen=True):
    """As it was sent."""

    format: Format
    status: Phase | None  # None if `ends_at` tells
    labels: dict[str, str] = {}
    data: dict[str, Any] = {}
    key: str | None = None  # a pager's client names its alert; the others are known by their labels
    episode: str | None = None  # or it gives the id that it was told
    started_at: datetime | None = None
    ends_at: datetime | None = None
    host: str = ""  # of the Prometheus that sent it


class Facts(Struct, frozen=True):
    """What a firing carries, and its acknowledge and resolve too, so that the same rules match them all."""

    kind: str
    severity: Severity
    scope: str | None
    resource: str | None
    labels: dict[str, str]
    data: bytes  # JSON

    def event(self, id: str, key: str, status: Phase, time: datetime) -> bytes:
        fields = msgspec.structs.asdict(self) | {"data": msgspec.Raw(self.data)}
        return values.encode({"id": id, "key": self.event_key(key), "status": status, "time": time, **fields})

    def event_key(self, key: str) -> str:
        """Order is kept by key across a tenant, and one scope's resolve must not overtake another's firing."""
        return key if self.scope is None else f"{self.scope}/{key}"


class Signal(Struct, frozen=True):
    """An alert, in Tocsin's terms."""

    key: str
    status: Phase
    facts: Facts | None = None  # a pager's acknowledge or resolve has none
    series: str = ""  # a digest of its labels, the same from every replica
    replica: str = ""
    started_at: datetime | None = None  # by the sender's clock
    ended_at: datetime | None = None  # likewise
    valid_until: datetime | None = None  # if it lasts only while it is sent again
    episode: str | None = None  # the only one that it may be about
    sender: str = ""  # stands for its token and replica
    origin: str = ""  # stands for its labels as they were sent, whatever the mapping; a pager's key needs none
    mapping: str = ""  # stands for the settings that gave it its key, scope, series and replica


def digest(value: Any) -> str:
    return hashlib.blake2b(values.encode_sorted(value), digest_size=16).hexdigest()
