"""How many connections to PostgreSQL a process may open, by its roles."""

from collections.abc import Collection
from typing import NamedTuple

from ..schema.roles import WorkerRole
from .jobs.registry import JOBS

_LEAST = 2  # some work needs a second one to finish
_SCHEDULER_ALONE = 8


class Pools(NamedTuple):
    pipeline: int  # without one, the chores' serve
    aside: int  # for the lease and the frequent jobs
    chores: int
    recovery: int
    http: int  # only in the first process of a `tocsin run`


def pools_for(roles: Collection[WorkerRole]) -> Pools:
    has_pipeline, schedules = (
        WorkerRole.ROUTER in roles or WorkerRole.DISPATCHER in roles,
        WorkerRole.SCHEDULER in roles,
    )
    # A lease that covers sends must never wait for a connection, so beside a pipeline each job can have its own.
    for_jobs = sum(not job.is_chore for job in JOBS) + 3 if has_pipeline else _SCHEDULER_ALONE
    return Pools(
        pipeline=8 if has_pipeline else 0,
        aside=for_jobs if schedules else 1,
        chores=4 if schedules else _LEAST,
        recovery=_LEAST,
        http=6 if WorkerRole.API in roles else 1,
    )
