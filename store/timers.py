"""Timers, and the deliveries that wait on them."""

from collections.abc import Sequence
from datetime import datetime

from ..domain.addresses import Channel
from ..domain.decide import Decision, Release, State, Waiting
from ..domain.deliveries import Lane
from . import work
from .database import Row, Session
from .queries import columns
from .vault import split_ids


class DueTimers:
    """Timers taken for one transaction, with their deliveries locked."""

    def __init__(self, db: Session, timers: list[Release], deliveries: dict[bytes, Row]) -> None:
        self._db, self._deliveries = db, deliveries
        self.timers = timers
        self.state = State(
            waiting={
                id: Waiting(Channel(row["channel"]), row["provider"], row["expires_at"], row["claimed"])
                for id, row in deliveries.items()
            }
        )

    @classmethod
    async def take(cls, db: Session, now: datetime, limit: int) -> "DueTimers":
        rows = await db.run("take_due_timers", now=now, limit=limit)
        timers = [Release(tenant, received_at, split_ids(ids)) for tenant, received_at, ids in rows]
        asked = [(timer.tenant, timer.received_at, id) for timer in timers for id in timer.deliveries]
        found = await db.run("lock_waiting_deliveries", refs=asked) if asked else []
        return cls(db, timers, {row["id"]: row for row in found})

    async def commit(self, decisions: Sequence[Decision], now: datetime) -> set[str]:
        """Writes one decision for each timer. Returns the shares that have new work."""
        changes, queue = [], work.Queue()
        for timer, decision in zip(self.timers, decisions, strict=True):
            for id, (next_, provider) in decision.released.items():
                changes.append((timer.received_at, id, provider, next_.status, next_.reason, next_.detail))
                if not next_.status.final:
                    row = self._deliveries[id]
                    route = timer.tenant, provider, Lane(row["lane"]), row["destination"], timer.received_at
                    queue.add(route, id, row["size"])
        names = "received_at id provider status reason detail"
        await self._db.run("release_deliveries", now=now, **columns(names, changes))
        return await queue.file(self._db, now)
