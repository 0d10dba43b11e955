"""Each tenant's incident changes, in one order."""

from collections import Counter
from contextlib import suppress
from datetime import datetime

import msgspec

from ..schema.feeds import INCIDENT_SUBJECTS, IncidentChange, IncidentChanges
from . import outbox
from .database import Row, Session
from .followers import CHANGES, FEED_OF
from .incidents import ENTRY, entry_row
from .outbox import Owed
from .pages import page_of
from .queries import columns
from .sealed import Column
from .vault import Unopenable

CHANGE = Column("incident_changes", IncidentChange)  # by position


async def add_fresh(db: Session, now: datetime, limit: int) -> int:
    """Gives the timelines' new entries their places, and puts them in the outbox. Needs a transaction."""
    if not await db.value("lock_feeds") or not (fresh := await db.run("take_fresh_entries", limit=limit)):
        return 0
    counts = Counter(row["tenant"] for row in fresh)
    ends = await db.run(
        "advance_feeds", channel=CHANGES, prefix=FEED_OF, **columns("tenant count", list(counts.items()))
    )
    positions = {tenant: end - counts[tenant] for tenant, end, _ in ends}
    rows, owed = [], []
    for row in fresh:
        positions[tenant := row["tenant"]] += 1
        change = _change(db, row, position := positions[tenant])
        rows.append((tenant, position, now, CHANGE.seal(db.keyring, change, tenant, b"%d" % position)))
        owed.append(Owed(tenant, f"{INCIDENT_SUBJECTS}.{tenant}.{change.what}", change.id, msgspec.json.encode(change)))
    await db.run("add_incident_changes", rows=rows)
    await outbox.add_all(db, owed)
    return len(fresh)


async def read(db: Session, tenant: str, after: int | None, limit: int) -> IncidentChanges:
    """With no position to come after, just the latest position."""
    end = await db.value("feed_position", tenant=tenant)
    if after is None or after >= end:
        return IncidentChanges([], end, missed=after not in (None, end))
    up_to = min(end, after + limit)
    rows = await db.run("incident_changes_after", tenant=tenant, after=after, up_to=up_to)
    if len(rows) < up_to - after:
        return IncidentChanges([], end, missed=True)
    page = page_of(rows, None, lambda row: CHANGE.open(db.keyring, row["sealed"], tenant, b"%d" % row["position"]))
    return IncidentChanges(page.items, up_to, more=up_to < end, missed=bool(page.unreadable))


async def forget(db: Session, before: datetime, limit: int) -> int:
    return len(await db.run("forget_incident_changes", before=before, limit=limit))


def _change(db: Session, row: Row, position: int) -> IncidentChange:
    """Its id is not made from its number, which after a restore can be another entry's."""
    plain = {name: value for name, value in row.items() if name != "sealed"}
    change = IncidentChange(f"{row['incident']}-{position}", position, **plain)
    with suppress(Unopenable):  # it is told with less, rather than hold up all that follow
        entry = ENTRY.open(db.keyring, row["sealed"], change.tenant, entry_row(change.incident, change.number))
        change.status, change.facts = entry.status, entry.facts
        if entry.by:
            change.person, change.via = entry.by.person, entry.by.via
    return change
