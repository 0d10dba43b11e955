"""One worker process: its connections, the loops of its roles, and an orderly stop."""

import asyncio
from collections.abc import AsyncIterator, Collection, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from functools import partial
from typing import Any, Self

from ..bus.announcing import Announcer
from ..bus.connection import connect
from ..bus.elections import watch_quorum
from ..bus.publisher import Publisher
from ..bus.pull import Puller
from ..bus.sending import Sender
from ..bus.streams import ASKING, CHECK_IN_READER, Streams, lane_consumer
from ..channels.provider import Provider
from ..channels.registry import build_provider
from ..domain.deliveries import Lane
from ..runtime.clock import Clock
from ..runtime.egress import EgressPolicy
from ..runtime.logs import describe, log
from ..runtime.tasks import end
from ..schema.config import Config
from ..schema.errors import Unavailable
from ..schema.roles import WorkerRole
from ..schema.settings import Settings
from ..store.database import Store
from ..store.gate import Gate
from .asks import Asks
from .check_ins import CheckInReader
from .context import Context
from .dispatcher.lane import LaneDispatcher
from .dispatcher.standing_by import stand_by
from .first_samples import start_at_zero
from .handoff import Handoff
from .jobs.registry import JOBS
from .lease import Lease
from .listening import record_uptime
from .pools import pools_for
from .profile import keep_profile
from .router import Router, event_consumers
from .scheduler import run_jobs
from .sentry import Sentry

_LEAST_PATIENCE = timedelta(seconds=5)
_LEAST_LOCK_WAIT, _LOCK_WAITS_IN_A_LEASE = timedelta(seconds=1), 30
_DRAIN_MARGIN = timedelta(seconds=10)


@asynccontextmanager
async def open_context(
    config: Config, settings: Settings, stopping: asyncio.Event, roles: Collection[WorkerRole] = tuple(WorkerRole)
) -> AsyncIterator[Context]:
    """Connects and migrates, or raises with the cause."""
    keys, nats, database_url = settings.require("keys"), settings.nats(), settings.require("database_url")
    clock, ack_wait = Clock(settings.clock_file), config.retry.ack_wait
    patience = max(ack_wait, _LEAST_PATIENCE)  # a frozen worker keeps its locks no longer than its messages
    gate, pools = Gate(), pools_for(roles)
    async with AsyncExitStack() as stack:
        if config.tracing.endpoint:
            from ..runtime.otlp import exporting  # the SDK is slow to import

            await stack.enter_async_context(exporting(config.tracing, EgressPolicy(config.egress)))
        gated = partial(Store.open, database_url, keys, patience=patience, gate=gate)
        chores = await stack.enter_async_context(gated(size=pools.chores, upgrade=True))
        store = await stack.enter_async_context(gated(size=pools.pipeline)) if pools.pipeline else chores
        aside = await stack.enter_async_context(gated(size=pools.aside))
        ungated = await stack.enter_async_context(
            Store.open(database_url, keys, size=pools.recovery, patience=patience)
        )
        connection = await connect(nats, _NatsErrors().log)
        stack.push_async_callback(connection.finish)
        streams = Streams(connection, config.streams, ack_wait)
        handoff, lease = Handoff(store, Sender(connection)), Lease(aside, clock, ack_wait)
        publisher = await stack.enter_async_context(Publisher(nats))
        announcer = Announcer(connection)
        context = Context(
            config, clock, store, aside, chores, streams, publisher, announcer, handoff, lease, stopping, gate, ungated
        )
        stack.callback(asyncio.create_task(record_uptime(context)).cancel)
        yield context


async def prepare_streams(context: Context) -> None:
    """So that a mistake stops the start-up, where the loops would only keep trying."""
    lanes = [lane_consumer(name, lane) for name in context.config.providers_with_lanes for lane in Lane]
    for consumer in (*(consumer for consumer, _ in await event_consumers(context)), *lanes, CHECK_IN_READER, ASKING):
        await context.streams.ensure_consumer(consumer)


class Worker:
    def __init__(self, context: Context, roles: Collection[WorkerRole], sentry: Sentry) -> None:
        self._context, self._roles, self._sentry = context, roles, sentry
        self._loops: list[Router | CheckInReader | Asks | LaneDispatcher] = []
        self._providers: list[Provider[Any, Any]] = []
        self._lacking: list[tuple[str, Puller]] = []

    @classmethod
    async def create(cls, context: Context, roles: Collection[WorkerRole]) -> Self:
        readers = await event_consumers(context)
        await (sentry := Sentry(context, readers)).check()
        worker = cls(context, roles, sentry)
        start_at_zero(context.config.providers_with_lanes)
        if WorkerRole.ROUTER in roles:
            worker._loops += [Router(context, consumer, read) for consumer, read in readers]
            worker._loops += [CheckInReader(context), Asks(context)]
        if WorkerRole.DISPATCHER in roles:
            for name in context.config.providers_with_lanes:
                worker._providers.append(provider := build_provider(context.config, name))
                worker._loops += (lanes := [LaneDispatcher(context, name, provider, lane) for lane in Lane])
                worker._lacking += [(name, lane.puller) for lane in lanes if lane.puller.stands_by]
        return worker

    def problems(self) -> list[str]:
        """Why it is not ready, if it is not."""
        context = self._context
        problems = [
            "the worker is stopping" if context.stopping.is_set() else None,
            context.streams.connection.problem,
            context.gate.shut_for,
            context.lease.problem,
            *context.troubles.current(),
            *(loop.puller.problem for loop in self._loops),
            *(provider.start_fault() for provider in self._providers),
            *context.config.plugins.problems,
        ]
        return list(dict.fromkeys(problem for problem in problems if problem))

    async def run(self) -> None:
        """Until `stopping` is set and the sends in flight are recorded, or until a loop fails."""
        context = self._context
        # A pooler's sessions must come round to the lease, and to a task that needs a second one to finish.
        lock_wait = max(context.config.retry.ack_wait / _LOCK_WAITS_IN_A_LEASE, _LEAST_LOCK_WAIT)
        for store in (context.store, context.aside, context.chores):
            await store.limit_lock_waits(lock_wait)
        async with asyncio.TaskGroup() as group:
            helpers = [context.lease.run(), context.handoff.run(), self._watch_connection(), self._sentry.run()]
            helpers += [watch_quorum(context.streams.connection), stand_by(context, self._lacking)]
            helpers.append(keep_profile(context, self._roles, self.problems))
            helpers += [loop.puller.keep_alive() for loop in self._loops]
            loops: list[Coroutine[Any, Any, None]] = [loop.run() for loop in self._loops]
            loops += [loop.puller.run(context.stopping) for loop in self._loops]
            loops.append(
                run_jobs(context, [job for job in JOBS if job.in_any_role or WorkerRole.SCHEDULER in self._roles])
            )
            helping, working = ([group.create_task(c) for c in part] for part in (helpers, loops))

            await context.stopping.wait()
            _, stuck = await asyncio.wait(working, timeout=self._drain_time().total_seconds())
            if stuck:
                log.warning("stopping with work unfinished; other workers will take it over")
            else:
                await context.handoff.note()
            await end([*helping, *stuck])
        await self._sentry.last_beat()
        await context.lease.end()
        for loop in self._loops:
            await loop.puller.give_back()
        for provider in self._providers:
            await provider.close()

    def _drain_time(self) -> timedelta:
        longest = max((provider.longest_attempt for provider in self._providers), default=timedelta())
        return longest + _DRAIN_MARGIN

    async def _watch_connection(self) -> None:
        await self._context.streams.connection.lost.wait()
        raise Unavailable("NATS closed the connection for good")


class _NatsErrors:
    """Logs the client's errors, but not every failure to reconnect."""

    def __init__(self) -> None:
        self._last = ""

    def log(self, error: Exception) -> None:
        if self._last != describe(error):
            self._last = describe(error)
            log.warning("trouble with NATS", cause=self._last)
