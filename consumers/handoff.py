"""Publishes work that has been committed. Whatever does not arrive, the `republish` job finds."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from ..bus.sending import Outgoing, Sender
from ..runtime.logs import log
from ..store import work
from ..store.database import DatabaseTrouble, Store

_ANSWER_SECONDS = 2
_NOTE_SECONDS = 1  # by then most work is finished, and its place need never be written


class Handoff:
    def __init__(self, store: Store, sender: Sender) -> None:
        self._store, self._sender = store, sender
        self._unnoted: list[tuple[int, int]] = []  # work ids and their places in the stream

    async def publish(self, released: Sequence[work.Released]) -> None:
        if not released:
            return
        answers = await self._sender.send([Outgoing(r.subject, r.work.encode()) for r in released], _ANSWER_SECONDS)
        self._unnoted += [(r.work.id, a.seq) for r, a in zip(released, answers, strict=True) if a.error is None]
        if errors := [answer.error.description for answer in answers if answer.error]:
            log.warning("work will be published later", messages=len(errors), cause=errors[0])

    async def run(self) -> None:
        """Runs until cancelled."""
        while True:
            await asyncio.sleep(_NOTE_SECONDS)
            await self.note()

    async def note(self) -> None:
        """Records where work stands in the stream, so that a backlog can be told from a loss."""
        if published := self._unnoted[:]:
            with suppress(DatabaseTrouble):
                async with self._store.session() as db:
                    await work.note_sequences(db, published)
                del self._unnoted[: len(published)]
