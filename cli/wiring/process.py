"""What every worker process does, the first one and the others alike."""

import asyncio
import resource
import signal
from contextlib import suppress
from dataclasses import dataclass

from prometheus_client import Metric

from ...consumers.worker import Worker
from ...runtime.metrics import REGISTRY
from ...schema.config import Config
from ...schema.roles import WorkerRole
from ...schema.settings import Settings
from .garbage import collect_seldom


@dataclass(frozen=True)
class Plan:
    config: Config
    settings: Settings
    roles: frozenset[WorkerRole]


@dataclass(frozen=True)
class Report:
    problems: list[str]
    metrics: list[Metric]

    @classmethod
    def of(cls, worker: Worker) -> "Report":
        return cls(worker.problems(), list(REGISTRY.collect()))


def prepare_process() -> asyncio.Event:
    """Returns the event that SIGTERM and SIGINT set."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # every send in flight is a socket
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))
    collect_seldom()

    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    return stopping
