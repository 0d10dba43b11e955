"""An incident, as it is kept."""

from datetime import datetime
from enum import StrEnum, auto
from typing import Any

from msgspec import Struct

from .. import values
from ..addresses import Channel
from ..deliveries import Addressee, Transition
from ..events import Actor, Event, Severity
from ..noise.handling import Handling
from ..noise.tallies import TallyName
from .policies import Policy

Spot = tuple[Channel, int]  # with a checksum of an endpoint
_MAX_SUMMARY = 200  # characters, which leaves the button on a phone's first screen


class IncidentStatus(StrEnum):
    OPEN = auto()
    ACKNOWLEDGED = auto()
    RESOLVED = auto()


class Happening(StrEnum):
    OPENED = auto()
    REOPENED = auto()
    WORSENED = auto()
    JOINED = auto()
    LEFT = auto()
    NOTIFIED = auto()
    PAGED = auto()
    REACHED_NOBODY = auto()
    HELD = auto()
    EXHAUSTED = auto()
    ACKNOWLEDGED = auto()
    ACK_EXPIRED = auto()
    ESCALATED = auto()
    REASSIGNED = auto()
    SNOOZED = auto()
    WOKE = auto()
    STOPPED = auto()
    NOTED = auto()
    RESOLVED = auto()


class Entry(Struct, frozen=True):
    """One line of a timeline."""

    tenant: str
    incident: str
    number: int
    at: datetime
    what: Happening
    status: IncidentStatus  # afterwards
    by: Actor | None = None
    note: str | None = None  # which is content
    facts: dict[str, Any] = {}  # which are not


class Alarm(Struct, frozen=True):
    """When to look at an incident again."""

    at: datetime
    held_for: str | None = None  # these two if a hold may be over sooner
    tally: TallyName | None = None


class CallOff(Struct, frozen=True):
    """Ends what has not yet gone of what an incident sent before a serial number."""

    incident: str
    before: int
    pages_only: bool
    ending: Transition


class NoticeFate(StrEnum):
    TOLD = auto()  # or may have been
    WAITING = auto()
    LOST = auto()


class Notice(Struct, frozen=True):
    """A delivery that said an incident is firing. Of those with one endpoint and fate, the latest stands for all."""

    serial: int
    fate: NoticeFate
    channel: Channel
    addressee: Addressee
    rule: str | None
    gathered: tuple[str, Handling] | None = None  # why and how, if they were told only in a digest or a summary


class ContactTurn(Struct, frozen=True):
    """A place in somebody's order of contact, and its time."""

    at: datetime
    person: str
    channel: Channel
    template: str | None


class Escalation(Struct, omit_defaults=True):
    policy: Policy  # as it last was, in case it is removed
    declared: bool  # in the file
    rule: str | None = None
    due_at: datetime | None = None
    steps_run: int = 0
    waits: int = 0  # that have run out
    misses: int = 0  # steps in a row that reached nobody
    is_exhausted: bool = False
    serial: int = 0  # these two are of its latest step
    tried: dict[str, set[Spot]] = {}  # by person, or by "" for the rest
    pending: list[ContactTurn] = []  # the soonest first


class Incident(Struct, omit_defaults=True):
    id: str
    lead: Event  # the latest that was news, of the highest severity
    received_at: datetime  # of the lead
    opened_at: datetime
    changed_at: datetime
    source: str
    record: str | None
    must_acknowledge: bool = False
    is_group: bool = False
    status: IncidentStatus = IncidentStatus.OPEN
    urgent_since: datetime | None = None  # an ack that was made earlier is not about what it has become
    acknowledged_at: datetime | None = None  # for the first time
    acknowledged_by: Actor | None = None
    resolved_at: datetime | None = None
    resolved_by: Actor | None = None
    wakes_at: datetime | None = None  # from a snooze, or an ack that runs out
    is_snoozed: bool = False
    is_stopped: bool = False
    held_by: str | None = None
    muffled_until: datetime | None = None  # a group opened under this hold, and no member has joined from outside it

    events: int = 0
    firing: int = 0  # members
    keys: list[str] = []  # of the latest of those
    rules: dict[str, str | None] = {}  # that have applied, each with its template for what follows
    escalations: dict[str, Escalation] = {}  # by policy
    relieved: set[str] = set()  # policies that it was reassigned from
    alarm: Alarm | None = None
    entries: int = 0

    serial: int = 0  # counts the decisions about it, and orders its messages
    pages_from: int = 0  # earlier pages are called off
    told_from: int = 0  # and so is anything earlier than this

    @property
    def tenant(self) -> str:
        return self.lead.tenant

    @property
    def severity(self) -> Severity:
        return self.lead.severity

    @property
    def title(self) -> str:
        lead = self.lead
        return lead.phrasing.subject or lead.kind + (f": {lead.resource}" if lead.resource else "")

    @property
    def summary(self) -> str | None:
        """What an alert says is wrong. Its title has only the alert's name."""
        data = values.decode(self.lead.data) if self.source == "alert" and self.lead.data else None
        summary = data.get("summary") if isinstance(data, dict) else None
        if not isinstance(summary, str):
            return None
        return summary if len(summary) <= _MAX_SUMMARY else f"{summary[:_MAX_SUMMARY]}…"

    @property
    def is_exhausted(self) -> bool:
        return self.status is IncidentStatus.OPEN and any(e.is_exhausted for e in self.escalations.values())

    @property
    def steps_from(self) -> int:
        """The serial number of the earliest step that is still waiting for an answer."""
        return min((e.serial for e in self.escalations.values() if e.tried), default=self.serial + 1)

    @property
    def next_at(self) -> datetime | None:
        """When it next does something by itself."""
        times = [self.wakes_at]
        for escalation in self.escalations.values():
            times += (escalation.due_at, *(attempt.at for attempt in escalation.pending[:1]))
        return min(filter(None, times), default=None)
