"""Small helpers for loops that run until they are told to stop."""

import asyncio
from contextlib import suppress


async def wait(event: asyncio.Event, seconds: float) -> bool:
    """Waits for the event, but no longer than this. Returns whether it is set."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
