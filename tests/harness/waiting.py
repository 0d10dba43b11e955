import asyncio
import inspect
import time

PATIENCE = 45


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


class Log(list):
    """A list that can be waited on."""

    def __init__(self):
        super().__init__()
        self._grown = asyncio.Event()

    def append(self, item):
        super().append(item)
        self._grown.set()

    async def until(self, check, timeout=PATIENCE):
        async with asyncio.timeout(timeout):
            while not check():
                self._grown.clear()
                await self._grown.wait()
        return list(self)

    async def reaches(self, count, timeout=PATIENCE):
        return await self.until(lambda: len(self) >= count, timeout)
