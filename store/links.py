"""Links of fallback chains: some deliveries, and what to do if they do not arrive."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from ..domain.causes import Link
from . import sealed
from .database import Session
from .sending import Ref
from .timers import TimerKind
from .vault import Unopenable, split_ids


async def lock(db: Session, refs: Iterable[Ref]) -> tuple[dict[Ref, Link], list[Ref]]:
    """Those whose fallback has not been taken yet; and apart, any whose key is not in TOCSIN_KEYS."""
    links, unopenable = {}, []
    for row in await db.run("lock_links", refs=sorted(set(refs))):
        ref = Ref(row["tenant"], row["received_at"], row["id"])
        if row["event"] is None:  # its content is gone, so there is nothing to fall back with
            continue
        try:
            fallbacks = sealed.FALLBACK.open(db.keyring, row["sealed"], ref.tenant, ref.id)
            record = sealed.open_event(db.keyring, row["event"], ref.tenant, row["kind"], row["event_id"])
            links[ref] = Link(split_ids(row["deliveries"]), fallbacks, record.event, ref.received_at)
        except Unopenable:
            unopenable.append(ref)
    return links, unopenable


async def end(db: Session, refs: Sequence[Ref]) -> None:
    if refs:
        await db.run("end_links", refs=refs)


async def end_those_of(db: Session, deliveries: Sequence[Ref]) -> None:
    """No fallback will follow these deliveries, however they end."""
    if deliveries:
        await db.run("end_links_of", refs=deliveries)


async def look_again(db: Session, deliveries: Sequence[Ref], now: datetime) -> None:
    """Has the links of these deliveries looked at, if they have any."""
    await db.run("look_at_links", refs=deliveries, kind=TimerKind.LINK, now=now)
