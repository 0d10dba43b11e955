"""Lets a page through a busy worker.

A page takes some thirty turns of the event loop, and each would wait behind a batch of ordinary sends.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from ..runtime.tasks import wait

_LONGEST_WAIT_SECONDS = 0.02  # so that a flood of pages slows the rest down and never stops it


class Precedence:
    def __init__(self) -> None:
        self._pages = 0
        self._clear = asyncio.Event()

    @contextmanager
    def taken(self, *, by_page: bool) -> Iterator[None]:
        """Around each step of a page's way."""
        if by_page:
            self._pages += 1
            self._clear.clear()
        try:
            yield
        finally:
            self._pages -= by_page
            if not self._pages:
                self._clear.set()

    async def give_way(self) -> None:
        """Before each long step of ordinary work."""
        if self._pages:
            await wait(self._clear, _LONGEST_WAIT_SECONDS)
