"""The router: reads events, decides, commits a batch at a time, publishes the work, and only then acks."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime

from nats.aio.msg import Msg

from ..bus.pull import Puller, envelope_of
from ..bus.streams import ROUTER, Consumer, source_consumer
from ..domain.catalogue import Catalogue
from ..domain.events import Event
from ..domain.retry import QUICK_PAUSES
from ..operations.batch import Arrival, Batch, Reader, internal_fault, read_arrival
from ..runtime.tasks import in_turns, wait
from ..schema.cloud_events import read_any_event
from ..schema.errors import Unavailable
from ..schema.events import Envelope, Unreadable
from ..schema.own_heartbeat import BEATS_SUBJECT
from ..store import partitions, work
from ..store.catalogue import source_start
from ..store.entries import Entries
from .context import Context

_BATCH = 500
_BATCH_BYTES = 1024 * 1024  # a page is committed with the whole of its batch
_HELD_BYTES = 16 * 1024 * 1024
_MAX_BACKOFF_SECONDS = 10


async def event_consumers(context: Context) -> list[tuple[Consumer, Reader]]:
    consumers: list[tuple[Consumer, Reader]] = [(ROUTER, read_any_event)]
    for name, source in context.config.sources.items():
        async with context.store.session() as db:
            # The system's time, not our clock's: NATS compares it with when it stored each message.
            attached_at = await source_start(db, name, source.stream_name(name), datetime.now(UTC))
        consumers.append((source_consumer(name, source, attached_at), source.read_event))
    return consumers


class Router:
    def __init__(self, context: Context, consumer: Consumer, read: Reader) -> None:
        self._context, self._read = context, read
        self.puller = Puller(context.streams, consumer, 2 * _BATCH, _HELD_BYTES)
        self._month: datetime | None = None  # whose partitions are known to exist
        heartbeat = context.config.heartbeat if consumer is ROUTER else None
        self._for_beats = heartbeat.catalogue(context.config.catalogue()) if heartbeat else None

    async def run(self) -> None:
        while (messages := await self.puller.take(_BATCH, _BATCH_BYTES)) and not self._context.stopping.is_set():
            await self._handle(messages)

    async def _handle(self, messages: list[Msg]) -> None:
        arrivals = [read_arrival(self._read, envelope_of(message)) async for message in in_turns(messages)]
        has_page = any(isinstance(event, Event) and event.is_page for _, event in arrivals)
        for pause in (*QUICK_PAUSES, None):
            try:
                with self._context.precedence.taken(by_page=has_page):
                    left = await self._route(arrivals)
            except Unavailable as trouble:
                self._context.troubles.note("route", trouble)
                if pause is not None:
                    await asyncio.sleep(pause.total_seconds())
            else:
                self._context.troubles.clear("route")
                if not left:
                    await self.puller.ack(messages)
                    return
                await self.puller.ack([m for m in messages if m.metadata.sequence.stream not in left])
                messages = [m for m in messages if m.metadata.sequence.stream in left]
                break
        for message in messages:
            await self.puller.nak(message, min(2 ** min(message.metadata.num_delivered - 1, 8), _MAX_BACKOFF_SECONDS))
        # The rest of the backlog is better off undelivered than unacked.
        while self._context.lease.problem and not await wait(self._context.stopping, 0.2):
            pass

    async def route(self, envelopes: Sequence[Envelope]) -> None:
        """Messages that its consumer has been handed before, and will not be again."""
        if await self._route([read_arrival(self._read, envelope) for envelope in envelopes]):
            raise Unavailable("a tenant's catalogue cannot be decrypted; add its key to TOCSIN_KEYS")

    async def _route(self, arrivals: Sequence[Arrival]) -> set[int]:
        """Returns the sequences that it leaves for later, since their tenants' catalogue cannot be read.

        If something in the batch breaks the commit, halves it until that one message stands alone.
        """
        try:
            return await self._commit(arrivals)
        except Unavailable:
            raise
        except Exception as error:
            if half := len(arrivals) // 2:
                return await self._route(arrivals[:half]) | await self._route(arrivals[half:])
            [(envelope, event)] = arrivals
            fault = Unreadable(internal_fault(error), event.tenant, event.kind, event.id)
            return await self._commit([Arrival(envelope, fault)])

    async def _commit(self, arrivals: Sequence[Arrival]) -> set[int]:
        context, now = self._context, self._context.clock.now()
        if self._month != partitions.month_of(now):
            async with context.store.transaction() as db:
                await partitions.create_missing(db, now)
            self._month = partitions.month_of(now)

        left = set[int]()
        if self._for_beats and (beats := [each for each in arrivals if each.envelope.subject == BEATS_SUBJECT]):
            left |= await self._commit_by(self._for_beats, beats, now)
            arrivals = [each for each in arrivals if each.envelope.subject != BEATS_SUBJECT]
        if arrivals:
            left |= await self._commit_by(None, arrivals, now)
        return left

    async def _commit_by(self, catalogue: Catalogue | None, arrivals: Sequence[Arrival], now: datetime) -> set[int]:
        """With no catalogue, by the one in force."""
        context = self._context
        async with context.store.transaction() as db:
            revision, gap = await context.catalogue.readable(db)
            left = {e.sequence for e, event in arrivals if (event.tenant or "") in gap} if gap.cause else set()
            if gap.cause and left:
                context.troubles.note("route some tenants' events", Unavailable(gap.cause))
                arrivals = [each for each in arrivals if each.envelope.sequence not in left]
            batch = Batch(db, catalogue or revision.catalogue, Entries(db, revision.number, now), now)
            await batch.route(arrivals)
            released = await work.release(db, batch.entries.shares, now)
        await context.handoff.publish(released)
        batch.report()
        return left
