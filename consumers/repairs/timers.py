"""Finds fallbacks, digests, incidents and approvals that have lost their timer. One too many does no harm."""

from collections.abc import Sequence
from contextlib import suppress

from ...domain import fallback
from ...domain.routes import routes_of
from ...schema.errors import Unavailable
from ...schema.reconciliation import Fault
from ...store import approvals, links, repairs, timers
from ...store.reconciliations import Cursor
from ...store.sending import Ref
from ...store.timers import Timer, TimerKind
from ...store.waiting import Locked
from .sweep import Sweep

_AT_ONCE = 200


async def time_fallbacks(sweep: Sweep, refs: Sequence[Ref]) -> None:
    """Of these deliveries. A link needs no timer until its chain is to go on, and one that is stale gets none."""
    db, now, catalogue = sweep.db, sweep.now, sweep.config.catalogue()
    ended_since = now - catalogue.expire_after
    if not (untimed := await repairs.links_without_timers(db, refs, ended_since)):
        return
    found, _ = await links.lock(db, untimed)
    suspects = {
        ref: link for ref, link in found.items() if untimed[ref] or any(f.at and f.at <= now for f in link.fallbacks)
    }
    locked = await Locked.take(db, (ref._replace(id=id) for ref, link in suspects.items() for id in link.deliveries))
    lost = []
    for ref in suspects.keys() & await repairs.links_without_timers(db, refs, ended_since):  # now that none can change
        waiting = [locked.waiting[id] for id in found[ref].deliveries if id in locked.waiting]
        if fallback.verdict(routes_of(catalogue), found[ref].fallbacks, waiting, now) is not fallback.LinkVerdict.STAY:
            lost.append(Timer(now, TimerKind.LINK, *ref))
    await timers.add(db, lost)
    sweep.found[Fault.FALLBACK_TIMER] += len(lost)


async def time_digests(sweep: Sweep, cursor: Cursor) -> Cursor | None:
    digests = await repairs.digests(sweep.db, cursor.id, _AT_ONCE)
    lost = [digest for digest in digests if not digest.has_timer and sweep.tenant in (None, digest.tenant)]
    await timers.add(
        sweep.db, [Timer(d.due_at or sweep.now, TimerKind.DIGEST, d.tenant, d.received_at, d.id) for d in lost]
    )
    sweep.found[Fault.DIGEST_TIMER] += len(lost)
    return Cursor(id=digests[-1].id) if len(digests) == _AT_ONCE else None


async def time_incidents(sweep: Sweep, cursor: Cursor) -> Cursor | None:
    """The timer stands for the lost one and fires at once. The incident then sets its next, with any hold on it."""
    db, new = sweep.db, []
    incidents = await repairs.incidents(db, sweep.tenant, (cursor.at, cursor.id.decode()), _AT_ONCE)
    for id, tenant, _, alarm, approval_lacks_timer in incidents:
        if alarm:
            new.append(Timer(min(alarm.at, sweep.now), TimerKind.INCIDENT, tenant, alarm.at, bytes.fromhex(id)))
            sweep.found[Fault.INCIDENT_TIMER] += 1
        with suppress(Unavailable):  # its key is missing
            if approval_lacks_timer and (approval := await approvals.of_incident(db, tenant, id, lock=False)):
                new.append(approvals.timer_of(approval))
                sweep.found[Fault.APPROVAL_TIMER] += 1
    await timers.add(db, new)
    return Cursor(incidents[-1].opened_at, incidents[-1].id.encode()) if len(incidents) == _AT_ONCE else None
