"""Reads the ledger for people. Content is opened only when `reveal` says so. A listing needs a transaction."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from msgspec import UNSET

from ..domain.deliveries import Lane
from ..domain.events import EventOutcome
from ..domain.templating import plain
from ..schema.reports import (
    ArrivalReport,
    AttemptEntry,
    AttemptReport,
    DeadLetterReport,
    DeliveryReport,
    EventReport,
    Page,
    ReceiptReport,
    Story,
    SuppressionReport,
)
from ..schema.requests import Paging, Search
from . import sealed
from .database import Row, Session
from .pages import Sight, read_page
from .vault import Unopenable


class Query(NamedTuple):
    sight: Sight
    search: Search
    endpoints: list[bytes] | None  # that its address can mean
    owner: bytes | None = None  # its person

    @property
    def values(self) -> dict[str, Any]:
        named = self.search.letter_id if self.search.delivery_id is None else self.search.delivery_id
        id = None if named is None else id_bytes(named)
        trace = None if self.search.trace_id is None else id_bytes(self.search.trace_id)
        hashed = {"endpoints": self.endpoints, "owner": self.owner}
        return {**vars(self.search), **self.sight._asdict(), **hashed, "id": id, "trace": trace}


def id_bytes(id: str) -> bytes:
    """What is no id finds nothing."""
    return bytes.fromhex(id) if re.fullmatch("[0-9a-fA-F]{32}", id) else b""


async def events(db: Session, query: Query, paging: Paging) -> Page[EventReport]:
    rows, cursor = await read_page(db, "search_events", "received_at sequence stored_at stream", paging, **query.values)
    return Page([EventReport(*row) for row in rows], cursor)


async def deliveries(db: Session, query: Query, paging: Paging) -> Page[DeliveryReport]:
    rows, cursor = await read_page(db, "search_deliveries", "received_at id", paging, **query.values)
    messages: dict[bytes, bytes] = {}
    if query.search.reveal:
        asked = list({(row["tenant"], row["received_at"], row["message_id"]) for row in rows})
        messages = {row["id"]: row["sealed"] for row in await db.run("messages_of", refs=asked)}
    return Page([_delivery(db, row, messages, reveal=query.search.reveal) for row in rows], cursor)


async def attempts(db: Session, query: Query, paging: Paging) -> Page[AttemptEntry]:
    order = "received_at delivery_id started_at result"
    rows, cursor = await read_page(db, "search_attempts", order, paging, **query.values)
    named = ({name: row[name] for name in AttemptEntry.__struct_fields__} for row in rows)
    return Page([AttemptEntry(**row | {"delivery_id": row["delivery_id"].hex()}) for row in named], cursor)


async def dead_letters(db: Session, query: Query, paging: Paging) -> Page[DeadLetterReport]:
    order = "stored_at sequence stream consumer"
    rows, cursor = await read_page(db, "search_dead_letters", order, paging, **query.values)
    return Page([_dead_letter(db, row, reveal=query.search.reveal) for row in rows], cursor)


async def suppressions(db: Session, query: Query, paging: Paging) -> Page[SuppressionReport]:
    rows, cursor = await read_page(db, "search_suppressions", "since delivery_id", paging, **query.values)
    return Page([_suppression(db, row, reveal=query.search.reveal) for row in rows], cursor)


async def stories(db: Session, query: Query) -> list[Story]:
    """One for each event with this id, holding its arrivals and the reasoning."""
    found: dict[tuple[str, str], Story] = {}
    for row in await db.run("arrivals", **query.values):
        tenant, kind, event_id = row["tenant"], row["kind"], row["event_id"]
        if row["outcome"] not in (EventOutcome.DUPLICATE, EventOutcome.CONFLICT):
            content = row["sealed"]
            try:
                notes = sealed.open_event(db.keyring, content, tenant, kind, event_id).notes if content else []
            except Unopenable as error:
                notes = [f"the reasoning cannot be read: {error}"]
            found[tenant, kind] = Story(
                tenant,
                kind,
                event_id,
                row["outcome"],
                row["severity"],
                row["revision"],
                row["scope"],
                notes=notes,
                content_gone=not content,
            )
        arrival = ArrivalReport(row["outcome"], row["stream"], row["sequence"], row["stored_at"])
        if (tenant, kind) in found:  # a conflicting repeat can be in another scope than its original
            found[tenant, kind].arrivals.append(arrival)
    return list(found.values())


async def add_histories(db: Session, reports: Sequence[DeliveryReport]) -> None:
    """To the deliveries of one event."""
    asked = {
        "tenant": reports[0].tenant,
        "received_at": reports[0].received_at,
        "ids": [bytes.fromhex(report.id) for report in reports],
    }
    attempts, receipts = defaultdict(list), defaultdict(list)
    for id, *fields in await db.run("attempts_of", **asked):
        attempts[id.hex()].append(AttemptReport(*fields))
    for id, *fields in await db.run("receipts_of", **asked):
        receipts[id.hex()].append(ReceiptReport(*fields))
    for report in reports:
        report.history, report.receipts = attempts[report.id], receipts[report.id]


def _suppression(db: Session, row: Row, *, reveal: bool) -> SuppressionReport:
    endpoint, tenant, channel, reason, since, event_id, delivery_id, content = row
    report = SuppressionReport(endpoint.hex(), tenant, channel, reason, since, event_id, delivery_id.hex(), None)
    with _as_far_as_readable(report):
        addressee = sealed.ADDRESSEE.open(db.keyring, content, tenant, delivery_id)
        report.person, report.address = addressee.person, addressee.address if reveal else UNSET
    return report


def _delivery(db: Session, row: Row, messages: dict[bytes, bytes], *, reveal: bool) -> DeliveryReport:
    own = {"id": row["id"].hex(), "person": None, "page": row["lane"] == Lane.PAGE}
    own["attempts"], own["external_id"] = row["tried"]
    report = DeliveryReport(**{name: row[name] for name in _DELIVERY_COLUMNS}, **own)
    report.attempts += report.attempts_gone
    with _as_far_as_readable(report):
        addressee = sealed.ADDRESSEE.open(db.keyring, row["sealed"], row["tenant"], row["id"])
        report.person = addressee.person
        if reveal:
            report.address, report.subject, report.body = addressee.address, None, None
        if reveal and row["message_id"] in messages:
            message = sealed.MESSAGE.open(db.keyring, messages[row["message_id"]], row["tenant"], row["message_id"])
            report.subject, report.body = plain(message.content.subject), plain(message.content.body)
    return report


def _dead_letter(db: Session, row: Row, *, reveal: bool) -> DeadLetterReport:
    report = DeadLetterReport(row["id"].hex(), *(row[name] for name in _DEAD_LETTER_COLUMNS))
    report.content_gone = row["sealed"] is None
    if reveal and report.content_gone:
        report.subject = report.body = None
    elif reveal:
        place = sealed.letter_row(row["stream"], row["sequence"])
        with _as_far_as_readable(report):
            envelope = sealed.DEAD_LETTER.open(db.keyring, row["sealed"], row["tenant"], place)
            report.subject, report.body = envelope.subject, envelope.body.decode(errors="backslashreplace")
    return report


@contextmanager
def _as_far_as_readable(report: DeliveryReport | DeadLetterReport | SuppressionReport) -> Iterator[None]:
    try:
        yield
    except Unopenable as error:
        report.unreadable = str(error)


_DELIVERY_COLUMNS = (
    *("tenant", "kind", "event_id", "channel", "status", "reason", "detail", "paused_by", "provider", "rule"),
    *("scope", "template", "pause", "instead_of", "received_at", "changed_at", "due_at", "expires_at"),
    *("held_for", "released_at", "digest", "incident", "follows", "replay", "trace_id"),
    *("attempts_gone", "content_gone"),
)
_DEAD_LETTER_COLUMNS = ("tenant", "kind", "event_id", "reason", "detail", "stream", "consumer", "sequence", "stored_at")
