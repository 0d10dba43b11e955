"""Open circuits, which all workers share."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from ..domain.circuits import Trip
from ..domain.deliveries import Lane
from .database import Session
from .queries import columns
from .sending import Ref


class Fault(NamedTuple):
    provider: str
    lane: str
    reason: str
    since: datetime
    whole: bool  # of the provider, and not of one host or address


async def trip(db: Session, provider: str, lane: Lane, trips: Iterable[Trip], now: datetime) -> list[str]:
    """Opens circuits, or makes open ones wait longer. Returns the reasons of those that were closed."""
    latest = {trip.target: trip for trip in sorted(trips, key=lambda trip: trip.probe_at)}
    rows = [(trip.target, trip.reason, trip.probe_at, trip.faulted) for trip in latest.values()]
    opened = await db.run(
        "open_circuits", provider=provider, lane=lane, now=now, **columns("target reason probe_at faulted", rows)
    )
    return [row["reason"] for row in opened if row["is_new"]]


async def take_probe(db: Session, circuit: int, now: datetime, deadline: datetime) -> bool:
    return bool(await db.run("take_probe", id=circuit, now=now, deadline=deadline))


async def give_back_probe(db: Session, circuit: int, now: datetime, deadline: datetime) -> None:
    """For one that was taken until that deadline, and will not be sent."""
    await db.run("give_back_probe", id=circuit, now=now, deadline=deadline)


async def probe_now(db: Session, deliveries: Sequence[Ref], now: datetime) -> None:
    """Makes the circuits that hold these back due a probe."""
    await db.run("probe_now", refs=deliveries, now=now)


async def fail_probe(db: Session, circuit: int, probe_at: datetime, *, faulted: bool) -> None:
    await db.run("fail_probe", id=circuit, probe_at=probe_at, faulted=faulted)


async def close(db: Session, circuit: int) -> bool:
    """Also frees the work that it held."""
    return bool(await db.run("close_circuit", id=circuit))


async def close_refusals(db: Session, provider: str) -> bool:
    """Closes those that say that the provider's own credentials are bad, or that its host may not be dialled."""
    return bool(await db.run("close_refusals", provider=provider, target=db.hasher.whole_provider))


async def free_stalled(db: Session, providers: Collection[str]) -> None:
    """Sends the work that their faults hold through their dispatchers again, which may now find it a way out."""
    await db.run("free_stalled_work", providers=list(providers))


async def faults(db: Session) -> list[Fault]:
    """The oldest first."""
    return [Fault(*row) for row in await db.run("provider_circuits", whole=db.hasher.whole_provider)]


async def forget_idle(db: Session, idle_since: datetime, limit: int) -> int:
    return len(await db.run("forget_idle_circuits", idle_since=idle_since, limit=limit))


async def count(db: Session) -> list[tuple[str, str, int]]:
    return [(provider, lane, open_) for provider, lane, open_ in await db.run("count_circuits")]
