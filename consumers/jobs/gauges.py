"""Measures what no single worker knows. It only reads, and every scheduler reports the same figures."""

from ...bus.streams import EVENTS, WORK
from ...runtime import metrics
from ...store import circuits, work
from ..context import Context


async def measure_backlog(context: Context, _limit: int) -> int:
    async with context.store.session() as db:
        backlog, open_circuits = await work.backlog(db), await circuits.count(db)
    now = context.clock.now()
    for gauge in (metrics.BACKLOG, metrics.OLDEST, metrics.OPEN_CIRCUITS):
        gauge.clear()
    for provider, lane, state, size, oldest in backlog:
        metrics.BACKLOG.labels(provider, lane, state).set(size)
        metrics.OLDEST.labels(provider, lane, state).set((now - oldest).total_seconds())
    for provider, lane, count in open_circuits:
        metrics.OPEN_CIRCUITS.labels(provider, lane).set(count)

    metrics.UNROUTED.set(await context.streams.unrouted())
    for stream in (EVENTS, WORK):
        metrics.STREAM_FILL.labels(stream).set(await context.streams.fill(stream))
    return 0
