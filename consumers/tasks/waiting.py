"""Cancels, expires or renders again the waiting deliveries that an operator selected."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from ...domain import interventions
from ...domain.catalogue import Catalogue, Tenant
from ...domain.deliveries import Lane, Status
from ...domain.failover import Move, Waiting
from ...domain.failures import Obstacle
from ...domain.messages import Message
from ...domain.reasons import Reason
from ...domain.rewording import Reworder
from ...operations.endings import report_endings
from ...schema.tasks import TaskReport
from ...schema.waiting import Sweep
from ...store import contents, digests, journal_notes, links, pauses, queue, stored
from ...store.contents import Contents
from ...store.database import Session
from ...store.pages import Sight
from ...store.sending import Ref
from ...store.states import lock_tenants
from ...store.waiting import Locked
from ..context import Context

_ENDED_AT_ONCE = 500
_RENDERED_AT_ONCE = 100
_LEFT = "left alone"


async def cancel(context: Context, db: Session, report: TaskReport, sweep: Sweep) -> timedelta | None:
    return await _end(context, db, report, sweep, interventions.pull_back, with_items=True)


async def expire(context: Context, db: Session, report: TaskReport, sweep: Sweep) -> timedelta | None:
    return await _end(
        context, db, report, sweep, partial(interventions.expire, stale_before=sweep.until), with_items=False
    )


async def render(context: Context, db: Session, report: TaskReport, sweep: Sweep) -> timedelta | None:
    refs, locked, rest = await _next(context, db, report, sweep, _RENDERED_AT_ONCE, with_items=True)
    revision, old = await context.catalogue.get(db), await contents.read(db, refs)
    new: dict[Ref, Message] = {}
    for ref, result in (await _reworded(db, revision.catalogue, report.tenant, locked, old)).items():
        if isinstance(result, Message):
            new[ref] = result
            report.count("rendered", locked.waiting[ref.id].channel)
        else:
            report.count(_LEFT, str(result))
    if new and not sweep.asked.dry_run:
        await contents.replace(db, old, new, revision.number, context.clock.now())
        await pauses.look_again(db, report.tenant, {ref.received_at for ref in new}, only_by_revision=True)
    return rest


async def _next(
    context: Context, db: Session, report: TaskReport, sweep: Sweep, limit: int, *, with_items: bool
) -> tuple[list[Ref], Locked, timedelta | None]:
    """Locks the next that are selected and still open, and moves the sweep on."""
    await context.precedence.give_way()
    await lock_tenants(db, {report.tenant}, ())  # so no digest closes meanwhile
    refs, place = await queue.step(
        db, Sight(report.tenant), sweep.asked, sweep.after, sweep.until, limit, with_items=with_items
    )
    locked = await Locked.take(db, refs)
    statuses = {ref: locked.waiting[ref.id].status for ref in refs}
    open_ = [ref for ref in refs if not statuses[ref].final or (with_items and statuses[ref] is Status.DIGESTED)]
    chosen = [ref for ref in open_ if sweep.asked.pages or locked.waiting[ref.id].lane is not Lane.PAGE]
    report.done += len(open_)
    report.count(_LEFT, "page", len(open_) - len(chosen))
    sweep.after = place or sweep.after
    return chosen, locked, None if place is None else timedelta()


async def _end(
    context: Context,
    db: Session,
    report: TaskReport,
    sweep: Sweep,
    next_move: Callable[[Waiting, datetime], Move | None],
    *,
    with_items: bool,
) -> timedelta | None:
    refs, locked, rest = await _next(context, db, report, sweep, _ENDED_AT_ONCE, with_items=with_items)
    moves, now = {}, context.clock.now()
    for ref in refs:
        delivery = locked.waiting[ref.id]
        if (move := next_move(delivery, now)) is None:
            report.count(_LEFT, "scheduled" if delivery.status is Status.SCHEDULED else "released lately")
        else:
            moves[ref.id], status = move, move.transition.status
            report.count(status if status.final else "on its last try", delivery.channel)
    if moves and not sweep.asked.dry_run:
        items = [ref.id for ref in refs if locked.waiting[ref.id].status is Status.DIGESTED]
        await digests.take_out(db, items)
        await locked.move(moves, now, queue=False)
        await journal_notes.moves(db, report.tenant, moves, now)
        in_flight = [ref for ref in refs if ref.id in moves and not moves[ref.id].transition.status.final]
        await links.end_those_of(db, in_flight)  # if they fail, they expire like any other
        await queue.drop_spent_work(db, report.tenant, {ref.received_at for ref in refs})
        report_endings(Counter(), moves.values())
    return rest


async def _reworded(
    db: Session, catalogue: Catalogue, tenant_name: str, locked: Locked, old: dict[Ref, Contents]
) -> dict[Ref, Message | str]:
    """Each one's new message, or the code of why it keeps its old."""
    tenant = catalogue.tenants.get(tenant_name, Tenant())
    needed = ((ref.received_at, each.message.event) for ref, each in old.items() if each.message and each.template)
    events, _ = await stored.in_full(db, needed)
    reworders = {identity: Reworder(catalogue, tenant, event) for identity, event in events.items()}
    results: dict[Ref, Message | str] = {}
    for ref, each in old.items():
        delivery, reworder = locked.waiting[ref.id], reworders.get((tenant_name, each.kind, each.event_id))
        if delivery.status is Status.SENDING:
            results[ref] = "sending"
        elif each.template is None:
            results[ref] = "no_template"
        elif each.addressee is None:
            results[ref] = Reason.KEY_MISSING
        elif each.message is None or reworder is None:
            results[ref] = Obstacle.CONTENT_GONE
        else:
            is_direct = each.rule is None
            results[ref] = reworder.reword(
                delivery.channel, each.addressee, each.template, each.message, direct=is_direct
            )
    return results
