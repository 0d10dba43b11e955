"""Incidents, their timelines, and what has become of the messages that they sent."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

from ..domain.addresses import Channel
from ..domain.events import code_of
from ..domain.incidents.records import Entry, Incident, Notice, NoticeFate
from . import sealed
from .database import Session
from .queries import columns
from .sealed import Column
from .vault import Hasher, Unopenable

INCIDENT = Column("incidents", Incident)  # by id
ENTRY = Column("timelines", Entry)  # by entry_row


def entry_row(incident: str, number: int) -> bytes:
    return f"{incident} {number}".encode()


def record_hash(hasher: Hasher, tenant: str, record: str) -> bytes:
    return hasher.of("record", tenant, record)


async def load(db: Session, ids: Collection[str], *, lock: bool) -> tuple[dict[str, Incident], list[str]]:
    """By id; and apart, any whose key is not in TOCSIN_KEYS."""
    found, unopenable = {}, []
    for id, tenant, content in (
        await db.run("lock_incidents" if lock else "read_incidents", ids=list(ids)) if ids else ()
    ):
        try:
            found[id] = INCIDENT.open(db.keyring, content, tenant, id.encode())
        except Unopenable:
            unopenable.append(id)
    return found, unopenable


async def notices(db: Session, since: Mapping[str, int], *, lock: bool) -> dict[str, list[Notice]]:
    """Of each of these incidents, from a serial number on."""
    if not since:
        return {}
    if lock:
        await db.run("lock_unsent_notices", ids=list(since))
    found: dict[str, list[Notice]] = {id: [] for id in since}
    rows = await db.run("notices_of_incidents", **columns("id since", list(since.items())))
    for incident, serial, fate, channel, rule, tenant, id, content, reason, handling in rows:
        with suppress(Unopenable):  # the rest can still be told
            addressee = sealed.ADDRESSEE.open(db.keyring, content, tenant, id)
            gathered = (reason, sealed.HANDLING.open(db.keyring, handling, tenant, id)) if handling else None
            if not addressee.erased:
                found[incident].append(Notice(serial, NoticeFate(fate), Channel(channel), addressee, rule, gathered))
    return found


async def keep(db: Session, incidents: Iterable[Incident]) -> None:
    rows = [
        (
            i.id, i.tenant, code_of(i.id), i.status, i.severity, i.lead.kind, i.lead.scope, i.source,
            record_hash(db.hasher, i.tenant, i.record) if i.record else None, i.opened_at, i.changed_at,
            i.pages_from, i.told_from, INCIDENT.seal(db.keyring, i, i.tenant, i.id.encode()), i.lead.id, i.received_at,
        )
        for i in incidents
    ]  # fmt: skip
    if rows:
        await db.run("keep_incidents", rows=rows)


async def add_entries(db: Session, entries: Sequence[Entry]) -> None:
    rows = [
        (
            e.incident,
            e.number,
            e.tenant,
            e.at,
            e.what,
            ENTRY.seal(db.keyring, e, e.tenant, entry_row(e.incident, e.number)),
        )
        for e in entries
    ]
    if rows:
        await db.run("add_timeline", rows=rows)


async def doubt_keys(db: Session, incident: Incident, now: datetime) -> None:
    """Of all that is still firing in it."""
    if incident.keys or incident.is_group:
        keys = [db.hasher.key(incident.tenant, key) for key in incident.keys]
        await db.run("doubt_keys", tenant=incident.tenant, incident=incident.id, now=now, keys=keys)


async def take_doubted(db: Session, tenant: str, keys: Iterable[str]) -> set[str]:
    hashed = {db.hasher.key(tenant, key): key for key in keys}
    return {hashed[row[0]] for row in await db.run("take_doubted_keys", keys=list(hashed))} if hashed else set()


async def forget_doubts(db: Session, before: datetime, limit: int) -> int:
    return len(await db.run("forget_doubted_keys", before=before, limit=limit))
