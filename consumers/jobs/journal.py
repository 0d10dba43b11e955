"""Copies entries to the journal, notices any that the database lacks, and keeps the journal within its space."""

import asyncio
from datetime import timedelta

from ...bus import journal as stream
from ...bus.streams import JOURNAL, TRIM_ABOVE
from ...schema.journal import Shelf
from ...store import journal
from ..context import Context
from ..journal import catch_up
from ..redo.timed import Redo

_OLD = timedelta(days=30)
_GIVE_WAY = [(shelf, age) for age in (_OLD, timedelta()) for shelf in (Shelf.SENDS, Shelf.ITEMS, Shelf.WORDS)]


async def copy_to_journal(context: Context, limit: int) -> int:
    """After their commit, so that nothing that they record has to wait for NATS."""
    async with context.store.session() as db:
        entries = await journal.to_copy(db, limit)
    sequences = await asyncio.gather(*(stream.copy(context.streams, entry) for entry in entries))
    if copies := dict(zip(sequences, entries, strict=True)):
        async with context.store.session() as db:
            await journal.note_copies(db, copies)
    return len(copies)


async def follow_journal(context: Context, _limit: int) -> int:
    """For an erasure whose request failed half-way, or a loss too short to cause a recovery."""
    await catch_up(context, is_routine=True)
    redo = Redo(context, context.clock.now())
    for _, name in await redo.owed():
        await redo.do(name, is_last_try=True)
    return 0


async def trim_journal(context: Context, limit: int) -> int:
    """Only when space is short, since nobody knows how old a backup may be restored."""
    trimmed = 0
    for shelf, age in _GIVE_WAY:
        if trimmed >= limit or await context.streams.fill(JOURNAL) <= TRIM_ABOVE:
            break
        async with context.store.session() as db:
            oldest = await journal.oldest(db, shelf, context.clock.now() - age, limit - trimmed)
        if oldest:
            await stream.trim(context.streams, shelf, last := oldest[-1][0])
            async with context.store.transaction() as db:
                await journal.trim(db, shelf, last, max(at for _, at in oldest))
            trimmed += len(oldest)
    return trimmed
