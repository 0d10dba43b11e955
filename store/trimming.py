"""Trims the ledger, a slice at a time. Everything here needs a transaction.

An event goes or stays with all that came of it, and its age runs from when the last of that was in use. A slice
remembers the age of the oldest that it spared, so nothing is looked at again before it can be due.
"""

from collections import Counter
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from ..domain.catalogue import Catalogue
from ..domain.erasure.scrubbing import without_content
from ..domain.firings import LATE
from ..domain.retention import Period, Retention
from . import incidents, members
from .database import Session
from .queries import columns

PERIODS = (Period.CONTENT, Period.DETAIL, Period.LEDGER)

_PATIENCE = "500ms"
_END_OF_TIME = datetime.max  # noqa: DTZ901 - this is what asyncpg sends and reads as infinity


class Removal(NamedTuple):
    stream: str
    sequence: int
    stored_at: datetime


async def allow(db: Session, patience: str = _PATIENCE) -> None:
    """Lets this transaction delete from the tables that are append-only."""
    await db.run("allow_purging", patience=patience)


async def count_due(db: Session, retention: Retention, now: datetime) -> int:
    """Slices, once for each period."""
    return int(await db.value("due_slices", **{period.value: retention.cutoff(period, now) for period in PERIODS}))


async def trim_next(db: Session, period: Period, before: datetime, now: datetime) -> Counter[str] | None:
    """Returns what went, by table, or None if no slice is due."""
    if (start := await db.value(f"take_slice_for_{period}", before=before)) is None:
        return None
    since, gone = await _trim(db, PERIODS if period is Period.LEDGER else (period,), start, before, None)
    await db.run("note_trimmed", start=start, period=period, since=now if since == _END_OF_TIME else since)
    if period is Period.LEDGER:
        await db.run("forget_empty_slice", start=start)
    return gone


async def take_to_wipe(db: Session, now: datetime) -> tuple[datetime, list[tuple[str, str]]] | None:
    """A slice that is due a look for ephemeral content, and the tenants and kinds that it has."""
    rows = await db.run("take_slice_to_wipe", now=now)
    return (rows[0]["starts_at"], rows[0]["kinds"]) if rows else None


async def wipe(db: Session, start: datetime, kinds: Collection[tuple[str, str]]) -> bool:
    """The content of the finished events of these tenants and kinds. Returns whether any others are left."""
    since, _ = await _trim(db, (Period.CONTENT,), start, _END_OF_TIME, [f"{tenant} {kind}" for tenant, kind in kinds])
    return since is not None


async def wipe_sources(db: Session, catalogue: Catalogue, now: datetime, limit: int) -> int:
    """Ended broadcasts and episodes of ephemeral kinds. An episode's content stays while it can stop a late firing."""
    tenants, wiped = [name for name, tenant in catalogue.tenants.items() if tenant.ephemeral], 0
    for tenant, kind in await db.run("kinds_of_ended_sources", tenants=tenants) if tenants else ():
        if wiped < limit and catalogue.is_ephemeral(tenant, kind):
            wiped += await db.value(
                "wipe_ended_sources", tenant=tenant, kind=kind, resolved_before=now - LATE, limit=limit
            )
    return min(wiped, limit)


async def wipe_at(db: Session, start: datetime, at: datetime | None) -> None:
    await db.run("wipe_slice_at", start=start, at=at)


async def take_removals(db: Session, limit: int) -> list[Removal]:
    """They are gone once the transaction commits."""
    return [Removal(*row) for row in await db.run("take_stream_removals", limit=limit)]


async def _trim(
    db: Session, periods: Collection[Period], start: datetime, before: datetime, sorts: list[str] | None
) -> tuple[datetime | None, Counter[str]]:
    which: dict[str, Any] = {"start": start, "before": before, "sorts": sorts}
    await db.run("lock_finished_deliveries", **which)
    since, gone = None, Counter[str]()
    for period in periods:
        [row] = await db.run(f"trim_{period}", **which)
        counts = dict(row)
        since = counts.pop("since")
        await _empty_leads(db, counts.pop("incidents_led", ()), keep_titles=sorts is None)
        gone.update(counts)
    return since, gone


async def _empty_leads(db: Session, ids: Collection[str], *, keep_titles: bool) -> None:
    """An incident has a copy of its lead event. One may have reopened since they were chosen."""
    changed, (found, _) = [], await incidents.load(db, ids, lock=True)
    await members.forget(db, [id for id, old in found.items() if old.is_group and old.resolved_at])
    for id, old in found.items():
        if old.resolved_at and (new := without_content(old, keep_title=keep_titles)) != old:
            changed.append((id, incidents.INCIDENT.seal(db.keyring, new, new.tenant, id.encode())))
    if changed:
        await db.run("reseal_incidents", **columns("id sealed", changed))
