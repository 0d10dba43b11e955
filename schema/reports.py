"""What Tocsin reports from its ledger. `--json` prints these, so their fields are a contract."""

from datetime import datetime

from msgspec import UNSET, Struct, UnsetType

Revealed = str | None | UnsetType  # private, and left out unless it is asked for


class AttemptReport(Struct):
    provider: str
    result: str
    detail: str
    started_at: datetime
    finished_at: datetime


class DeliveryReport(Struct):
    id: str
    tenant: str
    kind: str
    event_id: str
    channel: str
    status: str
    reason: str | None
    detail: str | None
    paused_by: str | None  # the reason of an open circuit that it waits on
    provider: str | None
    rule: str | None
    template: str | None
    person: str | None
    page: bool
    attempts: int
    received_at: datetime
    changed_at: datetime
    due_at: datetime
    expires_at: datetime | None
    history: list[AttemptReport] | UnsetType = UNSET
    address: Revealed = UNSET
    subject: Revealed = UNSET
    body: Revealed = UNSET


class DeadLetterReport(Struct):
    tenant: str
    kind: str | None
    event_id: str | None
    reason: str
    detail: str
    stream: str
    consumer: str
    sequence: int
    stored_at: datetime
    subject: Revealed = UNSET
    body: Revealed = UNSET


class ArrivalReport(Struct):
    outcome: str
    stream: str
    sequence: int
    stored_at: datetime


class Story(Struct):
    """Everything that happened to one event."""

    tenant: str
    kind: str | None
    event_id: str
    outcome: str
    severity: str | None = None
    revision: int | None = None  # of the catalogue that decided it
    arrivals: list[ArrivalReport] = []
    notes: list[str] = []
    deliveries: list[DeliveryReport] = []
    dead_letters: list[DeadLetterReport] = []
