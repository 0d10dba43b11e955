"""The scheduler: runs each job in a task of its own, so that none can stall another."""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

from ..runtime import metrics
from ..runtime.logs import describe, log
from ..runtime.tasks import wait
from ..schema.errors import Unavailable
from ..store.jobs import calls, take_turn
from .context import Context
from .jobs.registry import Job
from .passes import make_pass

_LOOK_SECONDS = 0.05


async def run_jobs(context: Context, jobs: Collection[Job]) -> None:
    prompt, chores = replace(context, store=context.aside), replace(context, store=context.chores)
    bells: dict[str, asyncio.Event] = {cause: asyncio.Event() for job in jobs if (cause := job.timers or job.pile)}
    loops = (_repeat(chores if job.is_chore else prompt, job, bells.get(job.timers or job.pile or "")) for job in jobs)
    await asyncio.gather(_ring(prompt, bells), *loops)


async def _ring(context: Context, bells: Mapping[str, asyncio.Event]) -> None:
    """One look for all jobs that wait for timers or rows. If it fails, each tries for itself and reports why."""
    while bells:
        due: Collection[str] = bells
        if not (is_last := await wait(context.stopping, _LOOK_SECONDS)):
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(5), context.store.session() as db:
                    due = bells.keys() & await calls(db, context.clock.now())
        for cause in due:
            bells[cause].set()
        if is_last:
            return


async def _repeat(context: Context, job: Job, bell: asyncio.Event | None) -> None:
    more, last_trouble = False, None
    while not context.stopping.is_set():
        if _must_wait(context, job):
            await wait(context.stopping, _LOOK_SECONDS)
            continue
        try:
            async with asyncio.timeout(job.timeout.total_seconds()):
                if more or await _is_our_turn(context, job):
                    more = await make_pass(context, job, job.limit) >= job.limit
                    metrics.JOB_PASSES.labels(job.name, "ok").inc()
            last_trouble = None
        except Exception as error:
            metrics.JOB_PASSES.labels(job.name, "failed").inc()
            if last_trouble != describe(error):
                expected = isinstance(error, Unavailable | TimeoutError)
                log.warning("a job failed", job=job.name, cause=describe(error), exc_info=None if expected else error)
            more, last_trouble = False, describe(error)
        if bell is None or more or last_trouble or context.stopping.is_set():
            await wait(context.stopping, 0 if more else job.every.total_seconds())
        else:
            bell.clear()
            if job.pile:
                await wait(context.stopping, job.every.total_seconds())
            await bell.wait()


def _must_wait(context: Context, job: Job) -> bool:
    """Behind a shut gate it would fail, and rest for a whole period. Cut off, it would take work from the others."""
    return bool(context.gate.shut_for) or (context.streams.connection.lacks_quorum and not job.when_cut_off)


async def _is_our_turn(context: Context, job: Job) -> bool:
    if not job.exclusive:
        return True
    async with context.store.session() as db:
        return await take_turn(db, job.name, job.every, context.clock.now())
