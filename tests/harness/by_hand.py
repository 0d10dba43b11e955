"""A database and a catalogue with no process running, on which a test routes events and makes the jobs' passes."""

import asyncio
from contextlib import asynccontextmanager
from unittest.mock import AsyncMock

from tocsin.consumers.context import Context
from tocsin.operations.configuration import Fingerprints, apply_catalogue
from tocsin.store.database import Store
from tocsin.testing.samples import checked


@asynccontextmanager
async def scheduler_context(stack, config, keys=None):
    """Work is handed to nobody, so deliveries stay queued."""
    async with Store.open(stack.database_url, keys or stack.env["TOCSIN_KEYS"], size=2, upgrade=True) as store:
        read = checked(config)[0]
        context = Context(
            read, stack.clock, store, store, store, None, None, None, AsyncMock(), None, asyncio.Event(), None, store
        )
        await load(context, config)
        yield context


async def load(context, config):
    await apply_catalogue(context.call_as("test", None), checked(config)[0], Fingerprints("t", {}), 0, starting=False)
