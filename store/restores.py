"""The pulse, and what a recovery has to look through and put right."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import msgspec

from ..domain.deliveries import Addressee
from ..domain.events import Event
from ..domain.outcomes import RESTORED
from ..domain.restores import Beat
from ..schema.events import Envelope
from ..schema.journal import Entry, Resend
from ..schema.tasks import TaskType
from . import contents, routing, sealed
from .database import Session
from .gate import Incarnation
from .queries import columns
from .sending import Ref
from .vault import split_ids

_REDRIVEN = "it was redriven before the database was restored, so what comes of it may have been sent"


class Pulse(NamedTuple):
    installation: UUID
    number: int  # below zero if an operator says that the database was restored
    beat: Beat | None
    recovery: str | None  # the task of the oldest that is unfinished
    revision: int  # the catalogue's latest


async def incarnation(db: Session) -> Incarnation:
    return tuple((await db.run("incarnation"))[0])


async def pulse(db: Session) -> Pulse:
    [(installation, count, beat, *rest)] = await db.run("pulse")
    return Pulse(installation, count, beat and msgspec.json.decode(beat, type=Beat), *rest)


async def count_pulse(db: Session, before: Pulse, beat: Beat) -> bool:
    """False if another worker was first."""
    return bool(await db.run("count_pulse", before=before.number, count=beat.count, beat=msgspec.json.encode(beat)))


async def revision_at(db: Session, at: datetime) -> int:
    """The catalogue's latest by then. Those made since a restore have the numbers of the lost ones."""
    revision: int = await db.value("revision_at", at=at)
    return revision


async def skip_lost_positions(db: Session, now: datetime) -> None:
    """To the time in microseconds, which no feed or inbox outruns, however often one backup is restored.

    JavaScript's numbers hold that exactly until the year 2255.
    """
    await db.run("lift_position_floor", now=now)


async def dead_among(db: Session, stream: str, envelopes: Sequence[Envelope]) -> set[int]:
    """The sequences of those that are dead letters."""
    places = columns("stored_at sequence", [(envelope.stored_at, envelope.sequence) for envelope in envelopes])
    return {sequence for (sequence,) in await db.run("known_dead_letters", stream=stream, **places)}


async def work_after(db: Session, after: int, limit: int) -> tuple[int | None, list[Ref]]:
    """The id of the last row that it read, or None at the end; and the deliveries that the rows name."""
    rows = await db.run("work_after", after=after, limit=limit)
    refs = {Ref(tenant, received_at, id) for _, tenant, received_at, ids in rows for id in split_ids(ids)}
    return rows[-1]["id"] if rows else None, list(refs)


async def unfinished_broadcasts(db: Session) -> list[int]:
    return [number for (number,) in await db.run("unfinished_broadcasts")]


async def unfinished_tasks(db: Session, type: TaskType) -> list[str]:
    return [id for (id,) in await db.run("unfinished_tasks", type=type)]


async def open_of_incident(db: Session, incident: str) -> list[Ref]:
    return [Ref(*row) for row in await db.run("open_deliveries_of_incident", incident=incident)]


async def open_of_events(db: Session, tenant: str, received_at: datetime, ids: Sequence[str]) -> list[Ref]:
    rows = await db.run("open_deliveries_received", tenant=tenant, received_at=received_at, event_ids=ids)
    return [Ref(*row) for row in rows]


async def letters_among(db: Session, ids: Sequence[bytes]) -> set[bytes]:
    return {id for (id,) in await db.run("dead_letters_among", ids=ids)}


async def warn_of_redrive(db: Session, letter: bytes) -> bool:
    """False if there is no such dead letter."""
    return bool(await db.run("warn_of_dead_letter", id=letter, warning=_REDRIVEN))


async def add_resends_in_doubt(
    db: Session, tenant: str, resends: Sequence[Resend], at: datetime
) -> tuple[int, list[Resend]]:
    """Enters them as `unknown`, so that no retry or replay takes them for owed.

    Returns how many were new, and those whose events are not in the ledger.
    """
    found = await routing.originals(db, list({(tenant, each.kind, each.event_id) for each in resends}))
    placed, lacking, rows = [], [], []
    for each in resends:
        if known := found.get((tenant, each.kind, each.event_id)):
            placed.append((known.received_at, each))  # a recovery changes this time
        else:
            lacking.append(each)
    earlier = await contents.read(db, [Ref(tenant, when, each.follows) for when, each in placed if each.follows])
    for received_at, each in placed:
        followed = earlier.get(Ref(tenant, received_at, each.follows or b""))
        to = sealed.ADDRESSEE.seal(db.keyring, (followed and followed.addressee) or Addressee(), tenant, each.id)
        rows.append((received_at, to, *msgspec.structs.astuple(each)))
    made = columns(" ".join(("received_at", "sealed", *Resend.__struct_fields__)), rows)
    ending = {"reason": RESTORED.reason, "detail": RESTORED.detail}
    count: int = await db.value("add_resends_in_doubt", tenant=tenant, at=at, **ending, **made)
    return count, lacking


async def await_events(db: Session, entry: Entry, resends: Sequence[Resend]) -> None:
    if rows := [(each.kind, each.event_id, msgspec.json.encode(each).decode()) for each in resends]:
        await db.run("await_resends", entry=entry.name, tenant=entry.tenant, **columns("kind event_id resend", rows))


async def add_awaited_resends(db: Session, tenant: str, events: Sequence[Event], at: datetime) -> None:
    """For events that a replay has just entered in the ledger, as one that was lost may have done before."""
    named = columns("kind event_id", [(event.kind, event.id) for event in events])
    if rows := await db.run("take_awaited_resends", tenant=tenant, **named):
        await add_resends_in_doubt(db, tenant, [msgspec.json.decode(text, type=Resend) for (text,) in rows], at)
