"""Turns at jobs that one scheduler should run at a time."""

from datetime import datetime, timedelta

from .database import Session


async def take_turn(db: Session, job: str, every: timedelta, now: datetime) -> bool:
    return bool(await db.run("take_job_turn", job=job, now=now, due_since=now - every, far_ahead=now + every))
