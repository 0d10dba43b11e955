"""Episodes' events that JetStream does not have yet."""

from collections.abc import Collection
from datetime import datetime

from ..domain.episodes import OwedEvent
from ..runtime.logs import log
from .database import Row, Session
from .queries import columns
from .sealed import Column
from .vault import Unopenable

NOTICE = Column("notices", OwedEvent)  # by id

Owed = dict[int, OwedEvent]  # by number, in the order in which they were decided


async def add(db: Session, notices: list[OwedEvent], due_at: datetime) -> None:
    """From `due_at`, a job publishes any that are still here."""
    rows = [
        (n.id, n.tenant, db.hasher.key(n.tenant, n.key), NOTICE.seal(db.keyring, n, n.tenant, n.id.encode()))
        for n in notices
    ]
    if rows:
        await db.run("add_notices", due_at=due_at, **columns("id tenant key sealed", rows))


async def of_keys(db: Session, tenant: str, keys: Collection[str]) -> Owed:
    return _opened(db, await db.run("notices_of_keys", keys=[db.hasher.key(tenant, key) for key in keys]))


async def take_due(db: Session, now: datetime, again_at: datetime, limit: int) -> Owed:
    return _opened(db, await db.run("take_due_notices", now=now, again_at=again_at, limit=limit))


async def forget(db: Session, numbers: list[int]) -> None:
    await db.run("forget_notices", numbers=numbers)


def _opened(db: Session, rows: list[Row]) -> Owed:
    owed = {}
    for number, id, tenant, sealed in sorted(map(tuple, rows)):
        try:
            owed[number] = NOTICE.open(db.keyring, sealed, tenant, id.encode())
        except Unopenable as error:
            log.warning("an alert's event waits for its key", event_id=id, cause=str(error))
    return owed
