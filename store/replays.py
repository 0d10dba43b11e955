"""What the ledger knows of events that are read again."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from ..domain.deliveries import Delivery, Status
from ..domain.events import Event
from ..domain.preferences import Subject
from ..domain.replay import Known, Marks, Replayed
from ..schema.events import Envelope
from . import preferences, sealed
from .database import Session
from .delivery_rows import delivery_id
from .queries import columns
from .vault import Hasher

_MOST_SOUGHT, _OTHERS_NEARBY = 100_000, 10_000  # events
_PUT_BACK = "its content was past its retention, and a replay read it from the stream again"


_STATUSES = {status.value: status for status in Status}


class Received(NamedTuple):
    at: datetime
    outcome: str | None  # None if the message is a repeat, and not the one that brought the event
    has_content: bool


async def lock_followers(db: Session, tenants: Collection[str]) -> None:
    """A retry or a replay holds this from before it reads what has been sent again. It comes before any other lock."""
    await db.run("lock_followers", tenants=sorted(tenants))


async def forgotten_to(db: Session, tenant: str, stream: str) -> datetime | None:
    """What the stream stored until then may have been in the ledger, and have had its time."""
    stored_at: datetime | None = await db.value("forgotten_to", tenant=tenant, stream=stream)
    return stored_at


async def received(db: Session, tenant: str, read: Sequence[tuple[Envelope, Event]]) -> list[Received | None]:
    """For each of these messages of one stream. None if the ledger does not have its event."""
    found: list[Received | None] = [None] * len(read)
    if read:
        asked = columns("event_id kind sequence stored_at", [(e.id, e.kind, m.sequence, m.stored_at) for m, e in read])
        for number, *known in await db.run("first_arrivals", tenant=tenant, stream=read[0][0].stream, **asked):
            found[number - 1] = Received(*known)
    return found


async def deliveries(
    db: Session, tenant: str, events: Iterable[tuple[datetime, Event]]
) -> dict[tuple[str, str], list[Known]]:
    """By their event's kind and id. Each event comes with when it was received."""
    ids: dict[datetime, dict[str, None]] = defaultdict(dict)
    for received_at, event in events:
        ids[received_at][event.id] = None
    found = defaultdict(list)
    asked = columns("received_at event_ids", [(at, msgspec.json.encode(each).decode()) for at, each in ids.items()])
    for kind, event_id, status, *fields in await db.run("deliveries_to_replay", tenant=tenant, **asked) if ids else ():
        found[kind, event_id].append(Known(_STATUSES[status], *fields))
    return found


async def put_back_content(db: Session, stream: str, events: Sequence[tuple[Replayed, Event]]) -> None:
    """Each comes as it is to be kept. Retention takes it again once its new deliveries have had their time."""
    rows = []
    for cause, event in events:
        record, row = sealed.EventRecord(event, [_PUT_BACK]), sealed.event_row(event.kind, event.id)
        content = sealed.EVENT.seal(db.keyring, record, event.tenant, row)
        rows.append((cause.received_at, event.position.sequence, cause.stored_at, content))
    if rows:
        await db.run("put_back_content", stream=stream, **columns("received_at sequence stored_at sealed", rows))


async def count_queued(db: Session, tenant: str, deliveries: Sequence[tuple[datetime, bytes]]) -> int:
    count: int = await db.value("count_queued", refs=[(tenant, *each) for each in deliveries]) if deliveries else 0
    return count


async def first_stored(
    db: Session, tenant: str, stream: str, since: datetime, is_left_out: Callable[[str], bool]
) -> datetime | None:
    """When the stream stored the first event that the ledger has from it since then, but for some kinds."""
    kinds: list[str] = []
    while rows := await db.run("first_stored_in_ledger", tenant=tenant, stream=stream, since=since, but_kinds=kinds):
        stored_at: datetime = rows[0]["stored_at"]
        if not is_left_out(kind := rows[0]["kind"]):
            return stored_at
        kinds.append(kind)
    return None


async def sorts_of(
    db: Session, stream: str, stream_since: datetime, sequences: range, received_by: datetime
) -> list[tuple[str, str]] | None:
    """The tenants and kinds of these messages, if all are found among the last events to be received by then."""
    if len(sequences) > _MOST_SOUGHT:
        return None
    which = {"stream": stream, "stream_since": stream_since, "start": sequences.start, "end": sequences.stop}
    rows = await db.run("sorts_of_sequences", received_by=received_by, limit=len(sequences) + _OTHERS_NEARBY, **which)
    return [(tenant, kind) for tenant, kind, _ in rows] if sum(row[2] for row in rows) == len(sequences) else None


def marks_of(hasher: Hasher, event: Event, delivery: Delivery) -> Marks:
    id, person = delivery_id(hasher, event.tenant, event.kind, event.id, delivery.identity), delivery.addressee.owner
    owner = preferences.hash_of(hasher, Subject(event.tenant, person, True)) if person else None
    return Marks(id, hasher.endpoint(delivery.endpoint), owner)
