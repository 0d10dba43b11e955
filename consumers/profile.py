"""Tells the database what this worker is, and how it is doing."""

import asyncio
import os
import socket
from collections.abc import Callable, Collection
from contextlib import suppress

from ..domain.health import Profile
from ..runtime.version import VERSION
from ..schema.roles import WorkerRole
from ..store import health
from ..store.database import DatabaseTrouble
from .context import Context

_UNREADY_SECONDS = 0.25  # so that a start-up or a recovery shows soon


async def keep_profile(context: Context, roles: Collection[WorkerRole], problems: Callable[[], list[str]]) -> None:
    """Runs until cancelled."""
    taken: list[str] = [role for role in WorkerRole if role in roles]
    about = socket.gethostname(), os.getpid(), VERSION, taken, context.store.keyring.ids, context.clock.now()
    sending = context.config.usable_providers if WorkerRole.DISPATCHER in roles else []
    plugged_in = [name for name in sending if context.config.account(name).plugin]
    while True:
        profile = Profile(*about, problems(), plugged_in)
        with suppress(DatabaseTrouble):  # the lease reports that
            # Past the gate, or it would seem dead just while it recovers the database.
            async with (context.ungated if context.gate.shut_for else context.chores).session() as db:
                await health.note_profile(db, context.lease.worker, profile, context.clock.now())
        may_pass = profile.problems != context.config.plugins.problems
        await asyncio.sleep(_UNREADY_SECONDS if may_pass else health.PROFILE_EVERY.total_seconds())
