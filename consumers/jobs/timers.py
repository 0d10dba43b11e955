"""Fires the timers that are due, including those that came due while nothing was running."""

from ...domain.decide import decide
from ...runtime import metrics
from ...store import work
from ...store.timers import DueTimers
from ..context import Context


async def fire_timers(context: Context, limit: int) -> int:
    now = context.clock.now()
    async with context.store.transaction() as db:
        due = await DueTimers.take(db, now, limit)
        if not due.timers:
            return 0
        catalogue = (await context.catalogue.get(db)).catalogue
        decisions = [decide(catalogue, due.state, timer, now) for timer in due.timers]
        released = await work.release(db, await due.commit(decisions, now), now)
    await context.handoff.publish(released)
    for decision in decisions:
        for transition, provider in decision.released.values():
            if transition.status.final:
                metrics.DELIVERIES.labels(provider, transition.status).inc()
    return len(due.timers)
