"""Sends the digests, and the summaries of storms, that are due."""

from datetime import datetime, timedelta

from ...domain.catalogue import Catalogue
from ...domain.causes import Closing
from ...domain.decide import decide
from ...domain.readers import why_unknown
from ...domain.state import State
from ...runtime.tasks import in_turns
from ...schema.events import Envelope
from ...store import digests, routing, timers
from ...store.catalogue import Revision
from ...store.database import Session
from ...store.entries import Entries
from ...store.states import Loader, lock_tenants
from ...store.timers import Timer, TimerKind
from ..context import Context
from ..timer_jobs import Fired, fire, wait_for_key

_LOOK_AGAIN = timedelta(minutes=1)  # at one that is paused


async def close_digests(context: Context, limit: int) -> int:
    return await fire(context, TimerKind.DIGEST, limit, _close)


async def _close(db: Session, revision: Revision, due: list[Timer], now: datetime) -> Fired:
    due, rest = await digests.portion(db, due)
    due, paused = await digests.part_paused(db, due)
    await timers.add(db, [*rest, *(timer._replace(due_at=now + _LOOK_AGAIN) for timer in paused)])
    tenants = {timer.tenant for timer in due}
    await lock_tenants(db, tenants, tenants)
    closings, unopenable = await digests.read(db, due)
    loader, entries = Loader(db, revision.catalogue, now), Entries(db, revision.number, now)
    items = [(item.event.tenant, item.delivery) for closing in closings for item in closing.items]
    await loader.start([delivery.event for _, delivery in items if delivery.event.key], lock=False)
    await loader.load_choices((tenant, d.channel, d.addressee) for tenant, d in items)
    unopenable |= {each.id for each in closings if _lacks_choices(revision.catalogue, loader.state, each)}
    closings = [closing for closing in closings if closing.id not in unopenable]
    await wait_for_key(db, await digests.close(db, due, now, but=unopenable), now)

    identities = {}
    async for closing in in_turns(closings):
        decision = decide(revision.catalogue, loader.state, closing, now)
        for item in closing.items:
            if item.id in decision.revised:
                entries.revise(item.event.tenant, item.received_at, {item.id: decision.revised[item.id]})
        if (event := decision.event) is not None:
            identities[event.identity] = b""
            entries.add_decision(Envelope("", b"", {}, "", "", event.position.sequence, now), event, decision)
    await routing.remember(db, identities, now)
    await entries.flush()
    return Fired(entries, has_more=bool(rest))


def _lacks_choices(catalogue: Catalogue, state: State, closing: Closing) -> bool:
    readers = ((item.event.tenant, item.delivery.channel, item.delivery.addressee) for item in closing.items)
    return any(why_unknown(catalogue, state.unreadable_choices, *reader) for reader in readers)
