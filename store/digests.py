"""Takes the items of digests that are due."""

from collections.abc import Collection
from datetime import datetime
from itertools import accumulate

from ..domain.causes import Closing, DigestItem
from ..domain.deliveries import Status
from ..domain.digests import SUMMARY_ITEMS
from . import stored
from .database import Session
from .sending import Ref
from .timers import Timer
from .vault import ID_BYTES

_ITEMS_AT_ONCE = 2000  # a tenant's events, pages too, wait while its digests are closed


async def portion(db: Session, due: Collection[Timer]) -> tuple[list[Timer], list[Timer]]:
    """The oldest, until their items are enough for one transaction; and the rest."""
    sizes = dict(map(tuple, await db.run("digest_sizes", digests=[timer.ids[:ID_BYTES] for timer in due])))
    in_order = sorted(due, key=lambda timer: timer.due_at)
    totals = accumulate(sizes[timer.ids[:ID_BYTES]] for timer in in_order)
    end = 1 + sum(total < _ITEMS_AT_ONCE for total in totals)
    return in_order[:end], in_order[end:]


async def part_paused(db: Session, due: Collection[Timer]) -> tuple[list[Timer], list[Timer]]:
    """Those that can go; and those with an item that a pause selects, which might not select the digest itself."""
    paused = {id for (id,) in await db.run("paused_digests", digests=[timer.ids[:ID_BYTES] for timer in due])}
    return [t for t in due if t.ids[:ID_BYTES] not in paused], [t for t in due if t.ids[:ID_BYTES] in paused]


async def read(db: Session, due: Collection[Timer]) -> tuple[list[Closing], set[str]]:
    """Needs their tenants' exclusive locks. Gives apart the id of any with an item whose key is not in TOCSIN_KEYS."""
    rows = await db.run("digest_items", digests=list({t.ids[:ID_BYTES] for t in due}), summary_items=SUMMARY_ITEMS)
    found, _ = await stored.deliveries(db, [Ref(*row[2:]) for row in rows], Status.DIGESTED)
    templated = ((ref, d) for ref, d in found.items() if d.handling.digest and d.handling.digest.template)
    events, closed = await stored.in_full(db, ((ref.received_at, d.event) for ref, d in templated))

    closings: dict[str, Closing] = {}
    unopenable = set()
    for digest, count, *fields in rows:
        id, delivery = digest.hex(), found.get(ref := Ref(*fields))
        if delivery is None or delivery.event.identity in closed:
            unopenable.add(id)
        else:
            item = DigestItem(ref.id, ref.received_at, delivery, events.get(delivery.event.identity, delivery.event))
            closings.setdefault(id, Closing(id, [], count)).items.append(item)
    return [closing for id, closing in closings.items() if id not in unopenable], unopenable


async def take_out(db: Session, deliveries: Collection[bytes]) -> None:
    if deliveries:
        await db.run("take_out_of_digests", ids=list(deliveries))


async def close(db: Session, due: Collection[Timer], now: datetime, *, but: Collection[str]) -> list[Timer]:
    """Returns the timers of those that it leaves."""
    timers = {timer.ids[:ID_BYTES]: timer for timer in due}
    left = [timers.pop(bytes.fromhex(id)) for id in but]
    await db.run("close_digests", digests=list(timers), lines=[t.ids[ID_BYTES:] for t in timers.values()], now=now)
    return left
