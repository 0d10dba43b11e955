"""What the loops of one worker process share."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from ..bus.streams import Streams
from ..runtime.clock import Clock
from ..runtime.logs import log
from ..schema.config import Config
from ..store.catalogue import Latest
from ..store.database import DatabaseTrouble, Store
from .handoff import Handoff
from .lease import Lease
from .precedence import Precedence

T = TypeVar("T")


@dataclass(frozen=True)
class Context:
    config: Config
    clock: Clock
    store: Store
    aside: Store  # connections for the jobs and the lease
    streams: Streams
    handoff: Handoff
    lease: Lease
    stopping: asyncio.Event
    catalogue: Latest = field(default_factory=Latest)
    precedence: Precedence = field(default_factory=Precedence)


async def persist(doing: str, step: Callable[[], Awaitable[T]]) -> T:
    """Repeats a step until PostgreSQL takes it, however long it is away. The step must be safe to repeat."""
    pause = 0.05
    while True:
        try:
            return await step()
        except DatabaseTrouble as trouble:
            if pause < 1:
                log.warning(f"cannot {doing} yet", cause=str(trouble))
            await asyncio.sleep(pause)
            pause = min(pause * 4, 1)
