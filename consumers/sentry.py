"""Notices a database that has gone back in time, and keeps the worker off it until it is recovered.

About once a second, some worker counts the pulse up in PostgreSQL and then copies it to NATS. A crash at any point
leaves NATS level or behind, so NATS can be ahead only of a database that has lost commits. A loss of less than a beat
shows in the routers' consumers, as a message that was acked and is not in the ledger.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from ..bus import pulse, ranges
from ..bus.streams import ROUTER, Consumer
from ..domain.access import SYSTEM_TENANT
from ..domain.events import Event
from ..domain.restores import Beat, ConsumerPosition, Recovery, gap_of, lost_until
from ..operations.batch import Reader, read_arrival
from ..runtime.logs import describe, log
from ..runtime.tasks import wait
from ..schema.errors import Unavailable
from ..schema.tasks import TaskType
from ..store import restores, routing, tasks
from ..store.database import Session
from ..store.restores import Pulse
from .context import Context
from .jobs.journal import copy_to_journal
from .journal import AT_ONCE
from .tasks.steps import take_step

_EVERY = timedelta(seconds=1)
_AFTER_TROUBLE_SECONDS = 0.25
_LAST_BEAT_SECONDS = 2
_TAIL = 500  # of the acked messages, the latest are those that a database loses
_REVISIONS_LOST = (
    "the catalogue had later revisions: their removals, silences and overrides are done again, as `catalogue.recover`;"
    " write again whatever else they added or changed, new addresses first"
)


class Sentry:
    def __init__(self, context: Context, readers: Sequence[tuple[Consumer, Reader]]) -> None:
        ungated = context.ungated
        self._context = replace(context, store=ungated, aside=ungated, chores=ungated)
        self._gate, self._readers = context.gate, readers
        self._sources = ungated.hasher.of("sources", repr(context.config.sources))
        self._recovery: str | None = None
        self._trouble: str | None = None

    async def run(self) -> None:
        """Runs until cancelled."""
        while True:
            await wait(self._gate.needs_check, 0 if self._recovery else _EVERY.total_seconds())
            self._gate.needs_check.clear()
            try:
                await self.check()
                if self._recovery:
                    await self._recover(self._recovery)
                self._trouble = None
            except Exception as error:  # the gate stays as it is, and a recovery is never given up
                expected = isinstance(error, Unavailable)
                if self._trouble != (cause := str(error) if expected else describe(error)):
                    doing = "recover" if self._recovery else "check"
                    log.warning(f"cannot {doing} the database", cause=cause, exc_info=None if expected else error)
                self._trouble = cause
                await asyncio.sleep(_AFTER_TROUBLE_SECONDS)
                self._gate.needs_check.set()

    async def last_beat(self) -> None:
        """After the last send, so that any backup from before it is known to be behind, and the journal is whole."""
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_LAST_BEAT_SECONDS):
                await self.check(must_beat=True)
                while not self._recovery and await copy_to_journal(self._context, AT_ONCE) == AT_ONCE:
                    pass

    async def check(self, *, must_beat: bool = False) -> None:
        streams, gate = self._context.streams, self._gate
        if not streams.connection.is_connected:
            raise Unavailable("NATS is not connected")
        async with self._context.store.session() as db:
            gate.seen = incarnation = await restores.incarnation(db)
            is_new = incarnation != gate.checked
            while not await self._beat(db, is_new=is_new, must_beat=must_beat or is_new):
                pass
            gate.checked, gate.is_recovering = incarnation, self._recovery is not None

    async def _beat(self, db: Session, *, is_new: bool, must_beat: bool) -> bool:
        """False if it must look again, since it has begun a recovery or another worker's beat came between."""
        streams, installation = self._context.streams, (await restores.pulse(db)).installation
        witnessed = await pulse.witnessed(streams, installation)
        own, now = await restores.pulse(db), self._context.clock.now()  # after NATS's, or it could seem behind
        self._recovery, counted = own.recovery, witnessed.count if witnessed else 0
        is_behind = own.number < counted
        if not (is_behind or must_beat) and own.beat and abs(now - own.beat.at) < _EVERY:
            return True
        places = {consumer.key: await pulse.position(streams, consumer) for consumer, _ in self._readers}
        positions = {key: at for key, at in places.items() if at}
        beat = Beat(max(own.number, counted) + 1, now, positions, self._sources, own.revision)
        if is_behind or (is_new and own.beat and await self._lacks_what_was_acked(db, own.beat, beat)):
            self._gate.is_recovering = True
            await self._begin_recovery(db, own, witnessed, beat)
            return False
        if not await restores.count_pulse(db, own, beat):
            return not must_beat
        await pulse.witness(streams, installation, beat)
        return True

    async def _lacks_what_was_acked(self, db: Session, known: Beat, current: Beat) -> bool:
        for consumer, read in self._readers:
            before, position = known.positions.get(consumer.key), current.positions.get(consumer.key)
            reads_alike = consumer is ROUTER or known.sources == current.sources
            if not (before and position and reads_alike and before.created_at == position.created_at):
                continue
            if await self._lacks(db, consumer, read, max(before.acked, position.acked - _TAIL), position):
                return True
        return False

    async def _lacks(
        self, db: Session, consumer: Consumer, read: Reader, after: int, position: ConsumerPosition
    ) -> bool:
        while after < position.acked:
            held = await ranges.read(
                self._context.streams, consumer.stream, after + 1, position.acked - after, consumer.subjects
            )
            if not held:
                break
            after = held[-1].sequence
            acked = [e for e in held if e.sequence <= position.acked and e.stored_at >= (position.since or e.stored_at)]
            dead = await restores.dead_among(db, consumer.stream, acked)
            events = [read_arrival(read, envelope).event for envelope in acked if envelope.sequence not in dead]
            # One that is neither readable nor a dead letter proves nothing: an operator may have discarded it.
            identities = {event.identity for event in events if isinstance(event, Event)}
            if identities - (await routing.originals(db, list(identities))).keys():
                return True
        return False

    async def _begin_recovery(self, db: Session, own: Pulse, witnessed: Beat | None, beat: Beat) -> None:
        until = lost_until(witnessed if own.number >= 0 else None, beat.at)
        since = min(own.beat.at, until) if own.beat else until
        backed_up, last_seen = (each.positions if each else {} for each in (own.beat, witnessed))
        gaps = {key: gap_of(now, backed_up.get(key), last_seen.get(key)) for key, now in beat.positions.items()}
        report = tasks.new_report(TaskType.RECOVERY, SYSTEM_TENANT, "tocsin", beat.at, since=since, until=until)
        report.can_cancel, report.total = False, sum(gap.left for gap in gaps.values())
        for key, before in backed_up.items():
            if key not in beat.positions or beat.positions[key].created_at != before.created_at:
                report.note(
                    f"{key}: the stream or source of the backup's time is gone, with any events that it took later"
                )
                report.count("lost", "streams")
        if witnessed and (later := witnessed.revision - await restores.revision_at(db, witnessed.at)) > 0:
            report.count("lost", "catalogue revisions", later)
            report.note(_REVISIONS_LOST)
        async with db.connection.transaction():
            if await restores.count_pulse(db, own, beat):
                await tasks.add(db, report, Recovery(since, until, gaps, since))
                log.error("the database has gone back in time", task=report.id, **report.about)

    async def _recover(self, id: str) -> None:
        """One step. Other workers wait for the task's lock, and take any that is left."""
        async with self._context.store.transaction() as db:
            if (task := await tasks.lock(db, id)).due_at is not None:
                await take_step(self._context, db, task)
