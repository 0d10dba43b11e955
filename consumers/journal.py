"""Keeps the database and the journal in NATS in step, whichever of them has lost something."""

from collections.abc import Awaitable, Callable
from itertools import groupby

from ..bus import journal as stream
from ..bus import ranges
from ..bus.streams import JOURNAL
from ..operations.erasures import changes_to, enact
from ..runtime.logs import log
from ..schema.erasures import Erasure
from ..schema.journal import Entry
from ..store import journal
from ..store.erasure import tombstones
from .context import Context
from .redo.standing import put_in_force

AT_ONCE = 200
_NOTE = "the journal had this erasure and the database did not, as after a restore"


async def catch_up(
    context: Context, *, is_routine: bool = False, between: Callable[[], Awaitable[None]] | None = None
) -> None:
    """When it returns, every erasure has its tombstone and its task, and the catalogue is without the erased.
    The standing entries are in force, and the timed ones are owed.

    If it `is_routine`, no restore is suspected. Any number may run at once.
    """
    async with context.store.session() as db:
        [(created_at, read_up_to)] = await db.run("journal_place")
    extent = await ranges.extent(context.streams, JOURNAL)  # after the place, which another worker can move past it
    is_same = created_at == extent.created_at and read_up_to <= extent.last
    if is_same and read_up_to == extent.last:
        return
    if not is_same:  # its stream has been made anew
        async with context.store.session() as db:
            await db.run("note_journal_is_empty")
    place, seen, hasher = read_up_to if is_same else 0, set[str](), context.store.hasher
    while place < extent.last and (read := await stream.read(context.streams, place, AT_ONCE)):
        for _, alike in groupby(read.items(), lambda pair: type(pair[1])):
            run = dict(alike)
            await _take(context, {n: e for n, e in run.items() if isinstance(e, Entry) and journal.is_ours(hasher, e)})
            for erasure in (e for e in run.values() if isinstance(e, Erasure) and tombstones.is_ours(hasher, e)):
                await _erase_again(context, erasure, is_routine=is_routine)
                seen.add(erasure.id)
            if between:
                await between()
        place = max(read)
    if not is_same:
        await _write_erasures(context, seen)
    async with context.store.session() as db:
        was = {"was_created_at": created_at, "was_read_up_to": read_up_to}
        await db.run("move_journal_place", created_at=extent.created_at, read_up_to=max(place, extent.last), **was)


async def _take(context: Context, copies: dict[int, Entry]) -> None:
    if copies:
        async with context.store.transaction() as db:
            await journal.stop_noting(db)
            await put_in_force(context, db, await journal.take_lacking(db, copies))


async def _erase_again(context: Context, erasure: Erasure, *, is_routine: bool) -> None:
    """Even where the file declared them, since the file in a backup is an old one."""
    async with context.store.session() as db:
        if await tombstones.known(db, [erasure.id]):
            return
    call = context.call_as("journal", tenant := erasure.marks.tenant)
    async with context.catalogue.editing(context.store, tenant) as (db, _, stock):
        if await tombstones.known(db, [erasure.id]):  # it was being committed
            return
        if not is_routine:  # the opt-outs that it left come later in the journal, and these would take their place
            await journal.stop_noting(db)
        await enact(call, db, erasure, await changes_to(db, stock, erasure.marks), [_NOTE], "people.erase_again")
    log.warning("an erasure is being done again", tenant=tenant, task=erasure.id)


async def _write_erasures(context: Context, but: set[str]) -> None:
    last = ""
    while True:
        async with context.store.session() as db:
            if not (erasures := await tombstones.after(db, last, AT_ONCE)):
                return
        for erasure in erasures:
            if erasure.id not in but:
                await stream.write(context.streams, erasure)
        last = erasures[-1].id
