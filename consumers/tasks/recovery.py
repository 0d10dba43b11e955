"""Recovers a database that has gone back in time. No worker routes or sends anything else until it is done.

It goes through the lost time again on a clock of its own, so that events meet throttles, digests and expiry much as
they did. What the journal has of that time is done again in its turn. Whatever is then due may have been sent, and goes
by the policy for unknown outcomes.
"""

import asyncio
from bisect import bisect_left
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby

from msgspec import structs

from ...bus import ranges
from ...bus.streams import Consumer
from ...domain.broadcasts import RunStatus
from ...domain.incidents.review import policies_in_doubt
from ...domain.restores import Gap, Recovery
from ...domain.troubles import Trouble
from ...operations.own_events import report_troubles
from ...runtime.clock import StoppedClock
from ...schema.events import Envelope
from ...schema.tasks import TaskReport, TaskStatus, TaskType
from ...schema.validation import MAX_REPORTED
from ...store import audit, broadcasts, journal, restores, sign_ins, suppressions, tasks
from ...store.database import Session
from ..context import Context
from ..dispatcher.doubts import put_in_doubt
from ..jobs.digests import close_digests
from ..jobs.timers import fire_page_timers, fire_timers
from ..journal import catch_up
from ..redo.timed import Redo
from ..router import Router, event_consumers

_READ_AT_ONCE = 500
_TIMERS_AT_ONCE = 500
_WORK_AT_ONCE = 50
_SENDING_TASKS = {TaskType.REPLAY: "replays", TaskType.REDRIVE_DEAD_LETTERS: "redrives"}
_NOT_RESUMED = "the database was restored from a backup, and the rest may have been sent already"


async def recover(context: Context, db: Session, report: TaskReport, recovery: Recovery) -> timedelta | None:
    if not recovery.has_begun:
        await _prepare(context, db, report, recovery)
        recovery.has_begun = True
    elif any(gap.left for gap in recovery.gaps.values()):
        await _route_some(context, db, report, recovery)
        report.done = (report.total or 0) - sum(gap.left for gap in recovery.gaps.values())
    elif not recovery.is_routed:
        await _redo_the_rest(context, db, report, recovery)
        await _fire_timers(context, db, recovery.until)
        recovery.is_routed = True
    elif not await _doubt_some(context, db, report, recovery):
        await _tell(context, db, report)
        return None
    return timedelta()


async def _prepare(context: Context, db: Session, report: TaskReport, recovery: Recovery) -> None:
    """What must be so before any event of the gap is routed."""
    await catch_up(context, between=db.stay_busy)
    if (trimmed_to := await journal.trimmed_to(db)) and trimmed_to > recovery.since:
        report.count("lost", "journal")
        report.note(f"the journal ran short of space, and lacks some entries until {trimmed_to:%Y-%m-%dT%H:%M:%SZ}")
    await _name_unreachable(context, db, report)
    await restores.skip_lost_positions(db, context.clock.now())
    await sign_ins.end_all(db)  # a session may have been ended since, or a link used
    await _stop_bulk_sending(db, report, recovery.until, context.clock.now())


async def _name_unreachable(context: Context, db: Session, report: TaskReport) -> None:
    """The journal takes old addresses and members away, and has none of the new ones."""
    policies = await asyncio.to_thread(policies_in_doubt, (await context.catalogue.get(db)).catalogue)
    report.count("unreachable", "policies", len(policies))
    for tenant, name in policies[:MAX_REPORTED]:
        report.note(f"tenant {tenant}: the policy {name} has somebody whom it cannot page, or a step with nobody")


async def _stop_bulk_sending(db: Session, report: TaskReport, until: datetime, now: datetime) -> None:
    """These would go on from their places in the backup, and send all since then a second time."""
    for number in await restores.unfinished_broadcasts(db):
        run = await broadcasts.lock(db, number)
        if run.has_more and (run.send_at is None or run.send_at <= until):
            run.stop(RunStatus.FAILED, _NOT_RESUMED, now)
            await broadcasts.save(db, run, now)
            report.count("stopped", "broadcasts")
    for type, name in _SENDING_TASKS.items():
        for id in await restores.unfinished_tasks(db, type):
            task = await tasks.lock(db, id)
            task.report.status, task.report.problem = TaskStatus.FAILED, _NOT_RESUMED
            await tasks.save(db, task, now)
            report.count("stopped", name)


async def _route_some(context: Context, db: Session, report: TaskReport, recovery: Recovery) -> None:
    """The next messages of all the gaps, in the order in which they were stored. Routing one twice adds nothing."""
    readers = {consumer.key: (consumer, read) for consumer, read in await event_consumers(context)}
    recovery.gaps = {key: gap for key, gap in recovery.gaps.items() if key in readers}
    heads = {
        key: envelopes
        for key, gap in recovery.gaps.items()
        if gap.left and (envelopes := await _read(context, report, readers[key][0], gap, recovery.until))
    }
    horizon = min((envelopes[-1].stored_at for envelopes in heads.values()), default=None)
    redo = Redo(context, recovery.until, recovery.since)
    owed = await redo.owed(recovery.redone_to, context.clock.reading_at(horizon)) if horizon else []

    def place(envelope: Envelope) -> tuple[datetime, int]:
        """Its minute, and how many entries of the journal come before it."""
        at = envelope.stored_at
        return at.replace(second=0, microsecond=0), bisect_left(owed, (context.clock.reading_at(at), ""))

    turns, redone = [], 0
    for key, envelopes in heads.items():
        count = max((n for n, e in enumerate(envelopes, 1) if horizon and e.stored_at <= horizon), default=0)
        turns += [(key, before, list(together)) for (_, before), together in groupby(envelopes[:count], place)]
    for key, before, envelopes in sorted(turns, key=lambda turn: turn[2][0].stored_at):
        for recovery.redone_to, name in owed[redone:before]:
            await redo.do(name, is_last_try=False)
            await db.stay_busy()
        redone = before
        await _fire_timers(context, db, _move_clock(context, recovery, envelopes[0]))
        then = replace(context, clock=StoppedClock(_move_clock(context, recovery, envelopes[-1])))
        await Router(then, *readers[key]).route(envelopes)
        recovery.gaps[key].next = max(recovery.gaps[key].next, envelopes[-1].sequence + 1)
        report.count("gap", "routed again", len(envelopes))
    report.count_all(redo.counts)


async def _redo_the_rest(context: Context, db: Session, report: TaskReport, recovery: Recovery) -> None:
    """The journal's entries from after the last event, and those that found nothing in their turn."""
    redo = Redo(context, recovery.until, recovery.since)
    for _, name in await redo.owed():
        await redo.do(name, is_last_try=True)
        await db.stay_busy()
    report.count_all(redo.counts)
    await suppressions.name_addresses(db, recovery.since)


async def _read(context: Context, report: TaskReport, consumer: Consumer, gap: Gap, until: datetime) -> list[Envelope]:
    """Moves the gap past what is not the consumer's or is gone, and to its end if nothing is left."""
    streams, stream = context.streams, consumer.stream
    first = (await ranges.extent(streams, stream)).first
    if gap.since and (start := await streams.first_stored_from(stream, gap.since, first, gap.last + 1)) > first:
        gap.next = max(gap.next, start)
    if (gone := min(first - gap.next, gap.left)) > 0:
        report.count("lost", "messages", gone)
        report.note(f"{stream} no longer holds its messages {gap.next} to {gap.next + gone - 1}")
        gap.next += gone
    held = await ranges.read(streams, stream, gap.next, min(gap.left, _READ_AT_ONCE), consumer.subjects)
    envelopes = [e for e in held if gap.holds(e.sequence, context.clock.reading_at(e.stored_at), until)]
    if not envelopes:
        gap.next = gap.last + 1
    return [structs.replace(envelope, consumer=consumer.name) for envelope in envelopes]


def _move_clock(context: Context, recovery: Recovery, envelope: Envelope) -> datetime:
    recovery.clock = min(max(recovery.clock, context.clock.reading_at(envelope.stored_at)), recovery.until)
    return recovery.clock


async def _fire_timers(context: Context, db: Session, at: datetime) -> None:
    """Not those of fallbacks and escalations, which would take the sends that were lost for sends that failed."""
    then = replace(context, clock=StoppedClock(at))
    for fire in (fire_page_timers, fire_timers, close_digests):
        while await fire(then, _TIMERS_AT_ONCE):
            await db.stay_busy()
    await db.stay_busy()


async def _doubt_some(context: Context, db: Session, report: TaskReport, recovery: Recovery) -> bool:
    """False when none is left."""
    last, refs = await restores.work_after(db, recovery.last_work, _WORK_AT_ONCE)
    if last is None:
        return False
    report.count_all(
        await put_in_doubt(db, context.config, refs, (recovery.since, recovery.until), context.clock.now())
    )
    recovery.last_work = last
    return True


async def _tell(context: Context, db: Session, report: TaskReport) -> None:
    counts = {
        f"{group} {what}".replace(" ", "_"): str(n) for group, each in report.counts.items() for what, n in each.items()
    }
    trouble = Trouble("tocsin.database.restored", report.id, {"task": report.id, **report.about, **counts})
    await report_troubles(db, await context.catalogue.get(db), [trouble], now := context.clock.now())
    await audit.add(db, now, report.tenant, report.by, "database.recover", {"task": report.id, **report.about})
