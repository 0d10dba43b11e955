"""The changes that are in force before anything is routed or sent."""

from collections.abc import Sequence
from datetime import datetime

from ...domain.broadcasts import RunStatus
from ...schema.journal import (
    BroadcastCancelled,
    Change,
    Chosen,
    Controlled,
    Entry,
    Lifted,
    Narrowed,
    Paused,
    Revoked,
    Suppressed,
)
from ...store import audit, broadcast_pages, broadcasts, pauses, preferences, restores, revocations, suppressions
from ...store.database import Session
from ...store.pages import Sight
from ..context import Context
from .catalogue import change_again


async def put_in_force(context: Context, db: Session, changes: Sequence[tuple[Entry, Change]]) -> None:
    """No two are about the same thing. There can be a great many of the first sorts, so those go together."""
    now = context.clock.now()
    await change_again(context, db, [(e.tenant, c) for e, c in changes if isinstance(c, Narrowed | Controlled)])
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
        case Paused(id, None):
            await pauses.end(db, tenant, id, now)
        case Paused(id, which) if which:
            # A lost revision's number will be another's, and what that one worded is lost with it.
            if which.revision is None or which.revision <= await restores.revision_at(db, entry.at):
                await pauses.add(db, id, tenant, which, "journal", entry.at)
        case BroadcastCancelled():
            for known, _ in await broadcasts.called(db, Sight(tenant), change.id):
                if (run := await broadcasts.lock(db, known.number)).is_under_way:
                    run.stop(RunStatus.CANCELLED, "before the database was restored", entry.at)
                    await broadcast_pages.make_due(db, run, now)
                    await broadcasts.save(db, run, now)
