"""Operators' pauses. The claim passes over what one selects, and the dispatcher then files that as held work."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

from msgspec import structs

from ..schema.journal import Paused
from ..schema.reports import Page
from ..schema.requests import Paging
from ..schema.waiting import PauseReport, Selection
from . import journal
from .database import Session
from .pages import read_page
from .sending import Ref


def id_of(db: Session, tenant: str, which: Selection) -> str:
    """The same selection is the same pause, so that one resume ends it however often it was asked for."""
    return db.hasher.of("pause", tenant, *map(repr, structs.astuple(which))).hex()[:16]


async def add(db: Session, id: str, tenant: str, which: Selection, caller: str, now: datetime) -> bool:
    """False if it is in force already."""
    if added := await db.run("add_pause", id=id, tenant=tenant, caller=caller, now=now, **structs.asdict(which)):
        await journal.note(db, [(tenant, Paused(id, which))], now)
    return bool(added)


async def search(db: Session, tenant: str | None, paging: Paging, id: str | None = None) -> Page[PauseReport]:
    rows, cursor = await read_page(db, "search_pauses", "since id", paging, tenant=tenant, id=id)
    return Page([PauseReport(*row) for row in rows], cursor)


async def end(db: Session, tenant: str | None, id: str, now: datetime) -> str | None:
    """Also frees the work that it held. Returns its tenant, if it was in force."""
    owner: str | None = await db.value("end_pause", tenant=tenant, id=id)
    if owner:
        await journal.note(db, [(owner, Paused(id, None))], now)
    return owner


async def let_through(db: Session, deliveries: Sequence[Ref]) -> None:
    """Past the pauses that are in force now. They need work that no pause holds."""
    if deliveries:
        await db.run("let_through", refs=deliveries)


async def make_way_for(db: Session, pages: Sequence[bytes]) -> None:
    """These are not paused, and must not wait behind earlier events of their keys that are."""
    ahead = [Ref(*row) for row in await db.run("paused_ahead_of", ids=pages)] if pages else []
    await let_through(db, ahead)
    times = defaultdict(set)
    for ref in ahead:
        times[ref.tenant].add(ref.received_at)
    for tenant, theirs in times.items():
        await look_again(db, tenant, theirs)


async def look_again(db: Session, tenant: str, times: Collection[datetime], *, only_by_revision: bool = False) -> None:
    """Sends the paused work of these times of arrival through its dispatcher, which holds what is still paused."""
    await db.run("free_paused_work", tenant=tenant, times=list(times), only_by_revision=only_by_revision)
