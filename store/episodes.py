"""Episodes of alerts."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

import msgspec

from ..domain.alerts import Facts
from ..domain.episodes import Episode, EpisodeChanges, EpisodeEnd
from ..domain.events import Phase
from ..domain.firings import Firing
from ..runtime.logs import log
from ..schema.episodes import EpisodeReport
from ..schema.reports import Page
from ..schema.requests import Paging, Search
from .database import Row, Session
from .pages import Sight, page_of, read_page
from .queries import columns
from .sealed import Column
from .vault import Unopenable

FACTS = Column("episodes", tuple[str, Facts, list[Facts]])  # the key, the latest and the earlier; by id
FIRINGS = Column("episodes.firings", list[Firing])  # by id

_SHOWN = [field.name for field in msgspec.structs.fields(EpisodeReport) if field.required]
_WAIT_FOR_KEY = timedelta(minutes=1)


async def lock_latest(db: Session, tenant: str, keys: Collection[str], origins: Collection[str]) -> list[Episode]:
    """Nobody else can open or change an episode of these keys until the transaction ends.

    It also takes the open ones that these origins have fired in, under whatever key.
    """
    hashes = [db.hasher.key(tenant, key) for key in keys]
    await db.run("lock_alert_keys", tenant=tenant, keys=hashes)
    sought = [db.hasher.key(tenant, origin) for origin in origins]
    return _readable(db, await db.run("lock_latest_episodes", keys=hashes, origins=sought))


async def take_due(db: Session, now: datetime, limit: int) -> list[Episode]:
    return _readable(db, await db.run("take_due_episodes", now=now, again_at=now + _WAIT_FOR_KEY, limit=limit))


async def save(db: Session, changes: EpisodeChanges) -> None:
    whole, heard = [], []
    origins: list[tuple[bytes, str, str]] = []
    for e in changes.touched.values():
        latest = e.heard_at, e.check_at, e.is_latest, FIRINGS.seal(db.keyring, e.firings, e.tenant, e.id.encode())
        if e.id in changes.changed:
            names = e.id, e.tenant, db.hasher.key(e.tenant, e.key), e.facts.kind, e.facts.scope
            standing = e.facts.severity, e.status, e.ending, e.events, e.opened_at, e.changed_at
            sealed = FACTS.seal(db.keyring, (e.key, e.facts, e.earlier), e.tenant, e.id.encode())
            whole.append((*names, *standing, sealed, *latest))
            origins += ((db.hasher.key(e.tenant, origin), e.id, e.tenant) for origin in e.origins)
        else:
            heard.append((e.id, *latest))
    if whole:
        await db.run("save_episodes", rows=whole)
        await db.run("save_episode_origins", episodes=list(changes.changed), rows=origins)
    if heard:
        await db.run("touch_episodes", **columns("id heard_at check_at is_latest sealed_firings", heard))


async def search(
    db: Session, sight: Sight, search: Search, paging: Paging, *, status: Phase | None = None, id: str | None = None
) -> Page[EpisodeReport]:
    filters: dict[str, Any] = {"kind": search.kind, "scope": search.scope, "status": status, "id": id}
    rows, cursor = await read_page(db, "search_episodes", "opened_at id", paging, **sight._asdict(), **filters)
    return page_of(rows, cursor, lambda row: _report(db, row, search.reveal))


def _report(db: Session, row: Row, reveal: bool) -> EpisodeReport:
    report = EpisodeReport(**{name: row[name] for name in _SHOWN})
    if reveal and row["sealed"] is None:
        report.key, report.resource, report.labels, report.data = None, None, {}, None
    elif reveal:
        report.key, facts, _ = FACTS.open(db.keyring, row["sealed"], report.tenant, report.id.encode())
        report.resource, report.labels, report.data = facts.resource, facts.labels, msgspec.Raw(facts.data)
    return report


def _readable(db: Session, rows: list[Row]) -> list[Episode]:
    """One whose key has been taken away must not keep its alert from firing anew, nor cost the others."""
    found = []
    for row in rows:
        try:
            found.append(_episode(db, row))
        except Unopenable as error:
            log.warning("an episode cannot be read", episode=row["id"], cause=str(error))
    return found


def _episode(db: Session, row: Row) -> Episode:
    id, tenant = row["id"], row["tenant"]
    key, facts, earlier = FACTS.open(db.keyring, row["sealed"], tenant, id.encode())
    return Episode(
        *(id, tenant, key, facts, Phase(row["status"]), row["opened_at"], row["changed_at"], row["heard_at"]),
        firings=FIRINGS.open(db.keyring, row["sealed_firings"], tenant, id.encode()),
        events=row["events"],
        ending=row["ending"] and EpisodeEnd(row["ending"]),
        check_at=row["check_at"],
        earlier=earlier,
    )
