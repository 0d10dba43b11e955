"""What a backtest is asked, and the lines that it answers with."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from ..domain.addresses import Channel
from ..domain.deliveries import Status
from ..domain.rehearsal.differences import Effect
from ..domain.sections import Section
from .catalogue import ChangeReport
from .requests import Body


class ProposedItem(Body):
    section: Section
    name: str
    value: dict[str, Any] | None  # as PUT takes it; null removes the item


class NewBacktest(Body):
    since: str = "7d"  # these two take a time, or how long ago
    until: str | None = None
    warm_up: str = "1d"  # or 0
    file: str | None = None  # a configuration file's text
    changes: Annotated[list[ProposedItem], Meta(max_length=1000)] = field(default_factory=list)  # on top of any file
    listing: Literal["differences", "deliveries"] | None = None
    reveal: bool = False


class Both(Struct):
    current: int
    proposed: int


class Addressed(Struct, omit_defaults=True, kw_only=True):
    channel: Channel
    person: str | None = None
    destination: str | None = None
    address_id: str | None = None  # of an address that is neither's
    address: str | None = None  # only if revealed


class RecipientReport(Addressed):
    """With no person, destination or address, it stands for all those that were too many to count apart."""

    messages: Both


class NightReport(Struct):
    person: str
    timezone: str
    pages: Both
    nights: Both  # with at least one page


class IdleRule(Struct):
    """A rule of the proposed configuration that no event matched."""

    name: str
    enabled: bool
    current_matches: int | None  # None if it is new


class EventCounts(Struct):
    decided: int = 0
    warm_up: int = 0
    gone: int = 0  # their content is no longer held, or its key is missing
    last_gone_at: datetime | None = None
    replayed: int = 0  # that were never routed, and that only a replay entered
    first_at: datetime | None = None  # these two of those that were decided
    last_at: datetime | None = None


class ProgressLine(Struct, tag="progress"):
    events: int
    at: datetime  # on the virtual clock
    share: float  # of the range, from 0 to 1


class DifferenceLine(Addressed, tag="difference"):
    change: Effect
    page: bool
    at: datetime  # under the current configuration, unless it is added
    kind: str
    event_id: str
    rule: str | None = None
    reason: str | None = None  # why the other configuration does not send it
    proposed_at: datetime | None = None  # if it is later or sooner


class DeliveryLine(Addressed, tag="delivery"):
    side: Literal["current", "proposed"]
    page: bool
    at: datetime
    kind: str
    event_id: str
    status: Status
    reason: str | None = None
    rule: str | None = None
    template: str | None = None
    action: str | None = None
    incident: str | None = None


class PageChanges(Struct):
    count: int = 0
    first: list[DifferenceLine] = []


class BacktestReport(Struct, tag="report"):
    """Each list is cut short, and `left_out` says by how many."""

    tenant: str
    since: datetime
    until: datetime
    changes: list[ChangeReport]
    events: EventCounts
    messages: Both  # pages included
    pages: Both
    channels: dict[Channel, Both]
    not_sent: dict[str, Both]  # by reason
    differences: int  # of any sort, pages or not
    page_changes: dict[Effect, PageChanges]
    recipients: list[RecipientReport]  # who get more or fewer, the greatest change first
    night_pages: list[NightReport]
    idle_rules: list[IdleRule]
    left_out: dict[str, int]
    warnings: list[str]


class FailureLine(Struct, tag="failure"):
    """In place of the report, once it is too late for a status."""

    detail: str


Line = ProgressLine | DifferenceLine | DeliveryLine | BacktestReport
