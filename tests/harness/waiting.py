import asyncio
import inspect
import time

from tocsin.testing.waiting import PATIENCE


async def eventually(check, what="the condition", timeout=PATIENCE):
    """Returns `check()` once it is true. For state in other processes, which sends us no event to wait on."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while True:
        result = check()
        if result := (await result if inspect.isawaitable(result) else result):
            return result
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        await asyncio.sleep(pause)
        pause = min(pause * 1.3, 0.2)
