"""Tells an inhibition that is new, or has changed, of the sources that were already firing."""

from ...domain.noise import earlier_sources
from ...store import source_searches, tallies, timers
from ...store.states import Loader, lock_tenants
from ..context import Context

_EVENTS_AT_ONCE = 200  # the tenant's events wait meanwhile


async def find_firing_sources(context: Context, _limit: int) -> int:
    """One step of one search."""
    async with context.store.transaction() as db:
        if (search := await source_searches.take(db)) is None:
            return 0
        await lock_tenants(db, [search.tenant], [search.tenant])
        catalogue, now = (await context.catalogue.get(db)).catalogue, context.clock.now()
        tenant = catalogue.tenants.get(search.tenant)
        if search.is_superseded or tenant is None or not tenant.inhibitions:
            await source_searches.end(db, search)
            return 1
        since = now - max(each.at_most for each in tenant.inhibitions.values())
        firings = await source_searches.read_on(db, search, since, _EVENTS_AT_ONCE)
        loader = Loader(db, catalogue, now)
        await loader.start([event for event, _ in firings], lock=False)
        firings = earlier_sources.still_firing(loader.state, firings)
        await loader.load_tallies(earlier_sources.tallies_of(tenant, loader.state, firings))
        freed = earlier_sources.note(tenant, loader.state, firings, now)
        await loader.keep()
        await timers.wake_inhibited(db, [tallies.id_of(db.hasher, name) for name in freed], now)
    return 1
