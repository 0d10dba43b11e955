"""Closes the approvals that have expired, and those whose incident was resolved without a decision."""

from datetime import datetime
from functools import partial

from ...operations.approval_changes import Approvals
from ...store.catalogue import Revision
from ...store.database import Session
from ...store.entries import Entries
from ...store.timers import Timer, TimerKind
from ...store.vault import Unopenable
from ..context import Context
from ..timer_jobs import Fired, fire, wait_for_key


async def close_approvals(context: Context, limit: int) -> int:
    """One a transaction, since each locks its own tenant."""
    for done in range(limit):
        if not await fire(context, TimerKind.APPROVAL, 1, partial(_close, context)):
            return done
    return limit


async def _close(context: Context, db: Session, revision: Revision, due: list[Timer], now: datetime) -> Fired:
    for timer in due:
        approvals = Approvals(context.call_as("tocsin", timer.tenant), db, revision, timer.tenant)
        try:
            async with db.connection.transaction():
                await approvals.look_at(timer.ids.hex())
        except Unopenable:
            await wait_for_key(db, [timer], now)
    return Fired(Entries(db, revision.number, now))  # closing makes its own
