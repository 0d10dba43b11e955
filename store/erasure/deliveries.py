"""The deliveries of a person or an address, and the messages and events behind them. All are found by an index."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec import Struct, structs

from ...domain.deliveries import ERASED, NOBODY, NOT_TO_THE_ERASED, Ending, Status
from ...domain.erasure.scrubbing import emptied
from ...domain.replay import TEST_COPY
from ...schema.erasures import Marks
from .. import links, recalls, sealed
from ..database import Row, Session
from ..queries import columns
from ..sending import Ref
from .tombstones import scrubber_of

EventRef = tuple[datetime, str, str]  # when it was received, its kind and its id
Place = list[Any] | None


class Reach(Struct, frozen=True):
    """Whose records, and up to when. What came later is new information."""

    marks: Marks
    until: datetime = datetime(9999, 1, 1, tzinfo=UTC)
    revision: int = 2**31 - 1  # of the catalogue, the first without them


class Erased(NamedTuple):
    counts: Counter[str]
    endings: list[Ending]
    in_flight: int  # which stay as they are until their outcome is in


async def endpoints(db: Session, marks: Marks) -> list[bytes]:
    """In order. Besides their own addresses, these are their inbox and any that they share."""
    owned = await db.run("endpoints_of_owner", person=marks.person) if marks.person else []
    return sorted({*marks.addresses, *(row["endpoint"] for row in owned)})


async def count(db: Session, marks: Marks) -> tuple[int, int]:
    """How many they have, and how many of those are waiting."""
    rows = [(await db.run("count_deliveries_at_endpoint", **_at(marks, e)))[0] for e in await endpoints(db, marks)]
    return sum(row[0] for row in rows), sum(row[1] for row in rows)


async def at(db: Session, reach: Reach, endpoint: bytes, before: Sequence[Any] | None, limit: int) -> list[Ref]:
    """The newest first, from before a time of arrival and an id. Needs a transaction."""
    received_at, id = before or (None, None)
    bounds = {"until": reach.until, "revision": reach.revision, "before_received_at": received_at, "before_id": id}
    await db.run("plan_each_search")
    rows = await db.run("deliveries_at_endpoint", **_at(reach.marks, endpoint), **bounds, limit=limit)
    return [Ref(reach.marks.tenant, *row) for row in rows]


async def next_batch(db: Session, reach: Reach, place: Place, limit: int) -> tuple[list[Ref], Place]:
    """A place is an endpoint and the last of the deliveries there that is done. After the last batch there is none."""
    last, before = place or (b"", None)
    for endpoint in (each for each in await endpoints(db, reach.marks) if each >= last):
        if refs := await at(db, reach, endpoint, before if endpoint == last else None, limit):
            return refs, [endpoint, refs[-1][1:]]
    return [], None


async def erase(db: Session, marks: Marks, refs: Sequence[Ref], now: datetime) -> Erased:
    """Needs the tenant's exclusive lock."""
    await db.run("plan_as_usual")  # after the search that found them
    tenant, rows = marks.tenant, await db.run("lock_deliveries_to_erase", refs=refs)
    handed_on = [row for row in rows if row["fallbacks"] and _leads_to_others(db, marks, row)]
    # No fallback follows what is cancelled.
    status = dict.fromkeys((row["id"] for row in handed_on), Status.SUPPRESSED)
    why = NOT_TO_THE_ERASED.reason, NOT_TO_THE_ERASED.detail
    calls = [(row["received_at"], row["id"], status.get(row["id"], Status.CANCELLED), *why, False) for row in rows]
    endings = [ending for ending in await recalls.end(db, calls, now) if ending[1].final]

    gone = [row for row in rows if row["status"] != Status.SENDING]
    blanks = [(r["received_at"], r["id"], sealed.ADDRESSEE.seal(db.keyring, NOBODY, tenant, r["id"])) for r in gone]
    await db.run("erase_deliveries", **columns("received_at id sealed", blanks))

    others = await others_of(db, marks, {event_of(row) for row in gone}, but_at=())
    unused = _named(tenant, gone, "message_id") - _named(tenant, others, "message_id")
    messages = await db.run("erase_messages", refs=sorted(unused))
    await links.end(db, sorted(_named(tenant, gone, "link") - _named(tenant, [*others, *handed_on], "link")))
    needed = {event_of(row) for row in (*handed_on, *(row for row in others if row["is_waiting"] or row["link"]))}
    events = await _empty_events(db, marks, {event_of(row) for row in gone} - needed)
    counts = Counter(deliveries=len(gone), cancelled=len(endings), messages=len(messages), events=events)
    return Erased(counts, endings, len(rows) - len(gone))


async def others_of(db: Session, marks: Marks, events: Collection[EventRef], but_at: Collection[bytes]) -> list[Row]:
    """What these events' recipients have, but for test copies, the erased, and theirs at some endpoints."""
    asked = columns("received_at event_id", [(received_at, id) for received_at, _, id in events])
    rows = await db.run(
        "still_in_use", tenant=marks.tenant, person=marks.person, but_at=list(but_at), test_copy=TEST_COPY, **asked
    )
    return [row for row in rows if event_of(row) in events]


async def records_of(db: Session, tenant: str, events: Collection[EventRef]) -> list[tuple[Row, sealed.EventRecord]]:
    asked = columns("received_at event_id", [(received_at, id) for received_at, _, id in events])
    return [
        (row, sealed.open_event(db.keyring, row["sealed"], tenant, row["kind"], row["event_id"]))
        for row in await db.run("records_of_events", tenant=tenant, **asked)
        if event_of(row) in events
    ]


async def _empty_events(db: Session, marks: Marks, events: Collection[EventRef]) -> int:
    changed = []
    for row, old in await records_of(db, marks.tenant, events):
        if (new := structs.replace(old, event=emptied(old.event))) != old:
            content = sealed.EVENT.seal(db.keyring, new, marks.tenant, sealed.event_row(row["kind"], row["event_id"]))
            changed.append((row["received_at"], row["sequence"], row["stored_at"], row["stream"], content))
    await db.run("reseal_erased_events", **columns("received_at sequence stored_at stream sealed", changed))
    return len(changed)


def _leads_to_others(db: Session, marks: Marks, row: Row) -> bool:
    fallbacks = scrubber_of(db.hasher, marks)(
        sealed.FALLBACK.open(db.keyring, row["fallbacks"], marks.tenant, row["link"])
    )
    return any(ERASED not in action.whom.values() for fallback in fallbacks for action in fallback.chain)


def _at(marks: Marks, endpoint: bytes) -> dict[str, Any]:
    return {
        "tenant": marks.tenant,
        "person": marks.person,
        "endpoint": endpoint,
        "is_theirs": endpoint in marks.addresses,
    }


def event_of(row: Row) -> EventRef:
    return row["received_at"], row["kind"], row["event_id"]


def _named(tenant: str, rows: Collection[Row], column: str) -> set[Ref]:
    return {Ref(tenant, row["received_at"], row[column]) for row in rows if row[column]}
