"""What a worker keeps failing at, for `/readyz`, and the one way to keep trying."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ..runtime.logs import log
from ..store.database import DatabaseTrouble

T = TypeVar("T")

_FORGET_SECONDS = 12  # a step that has not failed for this long has been done by another worker


class Troubles:
    def __init__(self) -> None:
        self._failing: dict[str, tuple[str, float]] = {}

    def current(self) -> list[str]:
        since = time.monotonic() - _FORGET_SECONDS
        return [f"cannot {doing}: {cause}" for doing, (cause, at) in self._failing.items() if at > since]

    def note(self, doing: str, trouble: Exception) -> None:
        if f"cannot {doing}: {trouble}" not in self.current():
            log.warning(f"cannot {doing}", cause=str(trouble))
        self._failing[doing] = str(trouble), time.monotonic()

    def clear(self, doing: str) -> None:
        self._failing.pop(doing, None)

    async def persist(self, doing: str, step: Callable[[], Awaitable[T]]) -> T:
        """Repeats a step until PostgreSQL takes it, however long it is away. The step must be safe to repeat."""
        pause = 0.05
        while True:
            try:
                result = await step()
            except DatabaseTrouble as trouble:
                self.note(doing, trouble)
                await asyncio.sleep(pause)
                pause = min(pause * 4, 1)
            else:
                self.clear(doing)
                return result
