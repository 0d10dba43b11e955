"""Which jobs have something to do, and whose turn it is at those that one scheduler should run at a time."""

from datetime import datetime, timedelta
from enum import StrEnum, auto

from .database import Session
from .timers import TimerKind


class Pile(StrEnum):
    """Rows that wait for one job."""

    WORK = auto()
    RECEIPTS = auto()
    EPISODES = auto()
    NOTICES = auto()
    TASKS = auto()
    BROADCASTS = auto()
    TIMELINES = auto()
    OUTBOX = auto()
    OUTCOMES = auto()
    SEARCHES = auto()


async def calls(db: Session, now: datetime) -> set[str]:
    """Each `TimerKind` of which one is due, and each `Pile` that is not empty."""
    return {name for (name,) in await db.run("calls_for_jobs", kinds=list(TimerKind), now=now)}


async def take_turn(db: Session, job: str, every: timedelta, now: datetime) -> bool:
    return bool(await db.run("take_job_turn", job=job, now=now, due_since=now - every, far_ahead=now + every))
