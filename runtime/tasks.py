"""Small helpers for loops that share an event loop, and run until they are told to stop."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

TURN_SECONDS = 0.005  # of work, before the process's other loops get a turn
_CANCEL_AGAIN_SECONDS = 1


async def wait(event: asyncio.Event, seconds: float) -> bool:
    """Waits for the event, but no longer than this. Returns whether it is set."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


async def in_turns(items: Iterable[T]) -> AsyncIterator[T]:
    """For work on each of many items, any of which may be large."""
    pause_at = time.monotonic() + TURN_SECONDS
    for item in items:
        if time.monotonic() > pause_at:
            await asyncio.sleep(0)
            pause_at = time.monotonic() + TURN_SECONDS
        yield item


async def end(tasks: Collection[asyncio.Task[Any]]) -> None:
    """Cancels them until they have ended.

    Before Python 3.12, `wait_for`, which nats-py uses, drops a cancellation that comes together with its result.
    """
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=_CANCEL_AGAIN_SECONDS)
