"""Searches of the ledger for what was firing when a tenant's inhibitions changed."""

from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from ..domain.events import Phase
from ..domain.noise.earlier_sources import Earlier
from . import sealed
from .database import Session
from .vault import Unopenable

_PLACE = ("received_at", "sequence", "stored_at", "stream")
_BYTES_AT_ONCE = 256 * 1024


class SourceSearch(NamedTuple):
    tenant: str
    revision: int
    place: dict[str, Any]
    is_superseded: bool


async def take(db: Session) -> SourceSearch | None:
    for tenant, revision, *place, is_superseded in await db.run("take_source_search"):
        return SourceSearch(tenant, revision, dict(zip(_PLACE, place, strict=True)), is_superseded)
    return None


async def read_on(db: Session, search: SourceSearch, since: datetime, limit: int) -> list[Earlier]:
    """The firings with a key among the next events. The search ends when there are no more."""
    tenant, firings = search.tenant, []
    rows = await db.run("events_before", tenant=tenant, since=since, limit=limit, bytes=_BYTES_AT_ONCE, **search.place)
    if not rows:
        await end(db, search)
        return []
    await db.run("advance_source_search", tenant=tenant, revision=search.revision, **{c: rows[-1][c] for c in _PLACE})
    for row in (row for row in rows if row["sealed"]):
        with suppress(Unopenable):
            event = sealed.open_event(db.keyring, row["sealed"], tenant, row["kind"], row["event_id"]).event
            if event.key and event.status is Phase.FIRING and not event.is_emptied:
                firings.append(Earlier(event, row["received_at"]))
    return firings


async def end(db: Session, search: SourceSearch) -> None:
    await db.run("end_source_search", tenant=search.tenant, revision=search.revision)
