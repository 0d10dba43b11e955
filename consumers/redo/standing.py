"""The changes that are in force before anything is routed or sent."""

from collections.abc import Sequence
from datetime import datetime

from ...domain.broadcasts import RunStatus
from ...schema.journal import BroadcastCancelled, Change, Chosen, Entry, Lifted, Revoked, Suppressed
from ...store import audit, broadcast_pages, broadcasts, preferences, revocations, suppressions
from ...store.database import Session
from ...store.pages import Sight


async def put_in_force(db: Session, changes: Sequence[tuple[Entry, Change]], now: datetime) -> None:
    """No two are about the same thing. There can be a great many choices and suppressions, so those go together."""
    chosen = {preferences.Key(e.tenant, c.subject): c.choices for e, c in changes if isinstance(c, Chosen)}
    await preferences.save(db, chosen, now)
    await suppressions.repeat(db, [(e.tenant, c, e.at) for e, c in changes if isinstance(c, Suppressed | Lifted)])
    for entry, change in changes:
        await _put_alone(db, entry, change, now)


async def _put_alone(db: Session, entry: Entry, change: Change, now: datetime) -> None:
    tenant = entry.tenant
    match change:
        case Revoked():
            await revocations.repeat(db, tenant, change, entry.at)
            await audit.add(db, now, tenant, "journal", f"{change.credential}.revoke_again", {"id": change.name})
        case BroadcastCancelled():
            for known, _ in await broadcasts.called(db, Sight(tenant), change.id):
                if (run := await broadcasts.lock(db, known.number)).is_under_way:
                    run.stop(RunStatus.CANCELLED, "before the database was restored", entry.at)
                    await broadcast_pages.make_due(db, run, now)
                    await broadcasts.save(db, run, now)
