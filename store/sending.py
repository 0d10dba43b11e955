"""Claims on deliveries, and their outcomes."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec import Struct

from ..domain.approvals import REPLY_KIND_PREFIX
from ..domain.circuits import Circuit
from ..domain.claims import Claim, Standing
from ..domain.deliveries import Addressee, Status, Transition
from ..domain.limits import Usage
from ..domain.messages import Message
from ..domain.outcomes import Outcome, storable_id
from ..domain.retry import History
from . import sealed
from .database import Session
from .queries import columns
from .vault import Keyring

_CIRCUIT_COLUMNS = ("circuit", "probes", "probe_at", "whole", "faulted", "reason")


class Ref(NamedTuple):
    """All that it takes to find a delivery."""

    tenant: str
    received_at: datetime
    id: bytes


class Claimed(Struct):
    """A delivery that is ours to send. Its content stays sealed until the provider is called."""

    id: bytes
    received_at: datetime
    channel: str
    endpoint: bytes
    sealed_addressee: bytes
    message_id: bytes
    sealed_message: bytes
    thread: str | None
    is_stale: bool  # the catalogue, or its recipient's choices, may have changed since it was decided
    is_called_off: bool
    queued_at: datetime | None  # if that was later than its event was routed

    def needs_second_look(self, keyring: Keyring) -> bool:
        return (
            self.is_stale or self.is_called_off or not keyring.has_keys_of(self.sealed_addressee, self.sealed_message)
        )

    def open(self, keyring: Keyring, tenant: str) -> tuple[Addressee, Message]:
        return (
            sealed.ADDRESSEE.open(keyring, self.sealed_addressee, tenant, self.id),
            sealed.MESSAGE.open(keyring, self.sealed_message, tenant, self.message_id),
        )


class Attempt(Struct, frozen=True):
    outcome: Outcome
    counted: bool
    finished_at: datetime


class DeliveryChange(Struct, frozen=True):
    ref: Ref
    transition: Transition
    claim: Claim | None = None  # that it ends
    attempt: Attempt | None = None


async def claim(
    db: Session, provider: str, claim: Claim, refs: Sequence[Ref], probes: Sequence[bytes], *, threads: bool = False
) -> dict[bytes, Claimed]:
    """Takes those that may be sent now. Those among `probes` may pass an open circuit."""
    asked = {"refs": refs, "probes": probes, "threads": threads}
    rows = await db.run("claim", provider=provider, worker=claim.worker, now=claim.at, **asked)
    claimed = [Claimed(*row) for row in rows]
    messages = {(each.received_at, each.message_id): each.sealed_message for each in claimed if each.sealed_message}
    for each in claimed:
        each.sealed_message = messages.get((each.received_at, each.message_id), each.sealed_message)
    return {each.id: each for each in claimed}


async def standings(db: Session, provider: str, refs: Sequence[Ref], now: datetime) -> dict[bytes, Standing]:
    """Of those that are still this provider's to send."""
    return {
        row["id"]: Standing(
            Status(row["status"]),
            row["due_at"],
            row["expires_at"],
            None if row["worker"] is None else Claim(row["worker"], row["changed_at"]),
            row["lease_until"],
            None if row["circuit"] is None else Circuit(*(row[name] for name in _CIRCUIT_COLUMNS)),
            row["ahead"],
            row["moves_at"],
            row["suppressed_for"],
            bool(row["in_doubt"]),
            row["pause"],
        )
        for row in await db.run("standings", provider=provider, now=now, refs=refs)
    }


async def histories(db: Session, refs: Sequence[Ref]) -> dict[bytes, History]:
    rows = await db.run("histories", refs=refs, reply_prefix=REPLY_KIND_PREFIX)
    return {id: History(*history) for id, *history in rows}


async def record(
    db: Session, provider: str, worker: int, changes: Sequence[DeliveryChange], now: datetime
) -> set[bytes]:
    """Returns the ids of the deliveries that did not move, because something newer had happened to them."""
    rows = [
        (
            *c.ref, (t := c.transition).status, t.reason, t.detail, t.due_at, t.expires_at,
            *((c.claim.worker, c.claim.at) if c.claim else (None, None)),
            *(_attempt_columns(c.attempt) if c.attempt else (None,) * 5),
        )
        for c in changes
    ]  # fmt: skip
    return set(await db.value("record", provider=provider, worker=worker, now=now, changes=rows))


def _attempt_columns(attempt: Attempt) -> tuple[object, ...]:
    outcome = attempt.outcome
    return outcome.result, outcome.detail, storable_id(outcome.external_id), attempt.counted, attempt.finished_at


async def keep_threads(db: Session, provider: str, threads: Sequence[tuple[bytes, str | None]]) -> None:
    """What each of these deliveries, still open, leaves for the next in its line."""
    rows = [(id, storable_id(thread)) for id, thread in threads]
    await db.run("keep_threads", provider=provider, **columns("id thread", rows))


async def renew_lease(db: Session, worker: int, until: datetime) -> None:
    await db.run("renew_lease", worker=worker, until=until)


async def end_lease(db: Session, worker: int) -> None:
    await db.run("end_lease", worker=worker)


async def forget_dead_workers(db: Session, now: datetime, limit: int) -> int:
    return len(await db.run("forget_dead_workers", now=now, limit=limit))


async def lock_usage(db: Session, provider: str, now: datetime) -> Usage:
    """A provider's usage, without what dead workers held. Needs a transaction."""
    stored = await db.value("lock_usage", provider=provider)
    if stored is None:
        return Usage(now)
    usage = msgspec.msgpack.decode(stored, type=Usage)
    alive = {row["id"] for row in await db.run("live_workers", now=now)}
    usage.demands = [demand for demand in usage.demands if demand.worker in alive]
    return usage


async def save_usage(db: Session, provider: str, usage: Usage) -> None:
    await db.run("save_usage", provider=provider, usage=msgspec.msgpack.encode(usage))
