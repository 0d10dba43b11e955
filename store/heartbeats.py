"""Where each heartbeat stands."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from ..domain.heartbeats import Miss, Watch
from .catalogue import Revision
from .database import Row, Session
from .queries import columns
from .sealed import Column
from .vault import Unopenable

MISS = Column("heartbeats", Miss)  # by name


async def follow(db: Session, revision: Revision, now: datetime) -> None:
    """Once for each revision of the catalogue that concerns them. Needs a transaction."""
    if await db.value("advance_heartbeats_revision", revision=revision.number):
        rows = [
            (tenant_name, name, f"{heartbeat.every} {heartbeat.leeway}")
            for tenant_name, tenant in revision.catalogue.tenants.items()
            for name, heartbeat in tenant.heartbeats.items()
        ]
        await db.run("lock_heartbeats")
        await db.run("follow_heartbeats", now=now, **columns("tenant name terms", rows))


async def check_in(db: Session, times: Mapping[tuple[str, str], datetime], now: datetime) -> None:
    """By tenant and name."""
    await db.run("check_in", now=now, **columns("tenant name at", [(*whose, at) for whose, at in times.items()]))


async def take_due(db: Session, now: datetime, limit: int) -> list[Watch]:
    return [_watch(db, row) for row in await db.run("take_due_heartbeats", now=now, limit=limit)]


async def named(db: Session, tenant: str, names: Sequence[str]) -> dict[str, Watch]:
    return {row["name"]: _watch(db, row) for row in await db.run("heartbeats_named", tenant=tenant, names=names)}


async def save(db: Session, watches: Iterable[Watch]) -> None:
    rows = [(w.tenant, w.name, w.checked_in_at, w.due_at, _sealed_miss(db, w)) for w in watches]
    await db.run("save_heartbeats", **columns("tenant name checked_in_at due_at miss", rows))


async def forget(db: Session, watches: Iterable[Watch]) -> None:
    if rows := [(watch.tenant, watch.name) for watch in watches]:
        await db.run("forget_heartbeats", **columns("tenant name", rows))


def _watch(db: Session, row: Row) -> Watch:
    tenant, name, watched_since, checked_in_at, due_at, sealed, _ = row
    try:
        miss = MISS.open(db.keyring, sealed, tenant, name.encode()) if sealed else None
    except Unopenable:  # it fires afresh, rather than hold up every other
        miss = None
    return Watch(tenant, name, watched_since, checked_in_at, due_at, miss)


def _sealed_miss(db: Session, watch: Watch) -> bytes | None:
    return MISS.seal(db.keyring, watch.miss, watch.tenant, watch.name.encode()) if watch.miss else None
