"""An erasure goes through every place that can hold something of theirs, in turn."""

from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from functools import partial

from ...operations.erasures import Progress, record
from ...schema.tasks import TaskReport
from ...store import inbox, timers
from ...store.database import Session
from ...store.erasure import deliveries, holders, sweep, tombstones
from ...store.states import lock_tenants
from ...store.timers import Timer, TimerKind
from ...store.vault import Unopenable
from ..context import Context

_DELIVERIES = 100  # in a step, while the tenant's events wait
_INBOX_ITEMS = 1000
_FOR_A_SEND = timedelta(milliseconds=250)

# It gives how long to rest before it goes on, or None at its end.
Stage = Callable[[Session, TaskReport, Progress, datetime], Awaitable[timedelta | None]]


async def take_step(context: Context, db: Session, report: TaskReport, progress: Progress) -> timedelta | None:
    await context.precedence.give_way()
    rest = await _STAGES[progress.stage](db, report, progress, context.clock.now())
    if rest is None:
        progress.stage, progress.place = progress.stage + 1, None
    report.done, report.total = progress.stage, len(_STAGES)
    if progress.stage == len(_STAGES):
        if not progress.passed_over:
            return None
        progress.stage, progress.passed_over, progress.insists = 0, False, True
    return rest or timedelta()


async def _deliveries(db: Session, report: TaskReport, progress: Progress, now: datetime) -> timedelta | None:
    reach = progress.reach
    await lock_tenants(db, [report.tenant], [report.tenant])
    refs, place = await deliveries.next_batch(db, reach, progress.place, _DELIVERIES)
    if not refs:
        return None
    try:
        async with db.connection.transaction():
            record(report, erased := await deliveries.erase(db, reach.marks, refs, now))
        if erased.in_flight:
            return _FOR_A_SEND
    except Unopenable as trouble:
        _pass_over(progress, trouble)
    progress.place = place
    return timedelta()


async def _inbox(db: Session, report: TaskReport, progress: Progress, _now: datetime) -> timedelta | None:
    if (owner := progress.reach.marks.inbox) is None:
        return None
    await inbox.lock(db, [inbox.Owner(owner, report.tenant)])
    if count := len(await db.run("erase_inbox_items", inbox=owner, limit=_INBOX_ITEMS)):
        report.count("erased", "inbox_messages", count)
    if count == _INBOX_ITEMS:
        return timedelta()
    await db.run("erase_inbox_shelves", inbox=owner)
    return None


async def _mentions(
    name: str, holder: sweep.Holder, db: Session, report: TaskReport, progress: Progress, now: datetime
) -> timedelta | None:
    tenant, scrub = report.tenant, tombstones.scrubber_of(db.hasher, progress.reach.marks)
    batch = await sweep.find(db, holder, progress.reach, scrub, progress.place)
    if batch.trouble:
        _pass_over(progress, batch.trouble)
    if batch.mentions:
        await lock_tenants(db, [tenant] if holder.is_state else [], [tenant])
        await db.run("allow_erasing")
        await sweep.erase(db, holder, tenant, scrub, [row for row, _ in batch.mentions])
        if holder.table == "incidents":  # one that is open may have been waiting for them
            ids = [bytes.fromhex(incident.id) for _, incident in batch.mentions if incident.resolved_at is None]
            await timers.add(db, [Timer(now, TimerKind.INCIDENT, tenant, now, id) for id in ids])
    report.count("read", "records", batch.read)
    report.count("mentions", name, len(batch.mentions))
    progress.place = batch.place
    return timedelta() if batch.place else None


def _pass_over(progress: Progress, trouble: Unopenable) -> None:
    """All that can be erased is, before it waits for a key."""
    if progress.insists:
        raise trouble
    progress.passed_over = True


_STAGES: list[Stage] = [
    *(partial(_mentions, *each) for each in holders.SOURCES.items()),
    _deliveries,
    _inbox,
    *(partial(_mentions, *each) for each in holders.RECORDS.items()),
]
