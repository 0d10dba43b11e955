"""The catalogue in force."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from ..domain.catalogue import Catalogue
from ..domain.deliveries import ERASED
from ..domain.sections import Section
from ..domain.stock import Stock
from ..runtime.batcher import Batcher
from ..schema.errors import Unavailable
from . import items
from .database import Session, Store
from .vault import Unopenable


class Revision(NamedTuple):
    number: int
    stamp: UUID
    stock: Stock
    catalogue: Catalogue


@dataclass(frozen=True)
class CatalogueGap:
    """The tenants whose catalogue has changed since the last revision that can be read."""

    cause: str = ""
    tenants: frozenset[str] = frozenset()
    is_for_all: bool = False

    def __contains__(self, tenant: str) -> bool:
        return self.is_for_all or tenant in self.tenants


_NO_GAP = CatalogueGap()


class Latest:
    """Keeps the latest revision in memory. When there is a newer one, it loads only what has changed."""

    def __init__(self, *, keeps_owners: bool = True) -> None:
        self._empty = Stock(keeps_owners=keeps_owners)
        self._revision: Revision | None = None
        self._readers: Batcher[Store, Revision] = Batcher(self._read)
        self._loading = asyncio.Lock()
        self._writers: dict[str | None, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def current(self, store: Store) -> Revision:
        """Like `get`, but all who ask at once share one round trip."""
        return await self._readers.submit(store)

    async def tenant_names(self, store: Store) -> Collection[str]:
        """Many commands need no more of the catalogue than this, and a large one takes a second to load."""
        if self._revision is None:
            async with store.session() as db:
                if names := [name for (name,) in await db.run("tenant_names")]:
                    return names
        return (await self.current(store)).catalogue.tenants

    async def _read(self, stores: list[Store]) -> Revision:
        async with stores[0].session() as db:
            return await self.get(db)

    async def get(self, db: Session) -> Revision:
        if (revision := await self._find(db)) is None:
            raise Unavailable("the database has no catalogue yet: `tocsin run` saves one")
        return revision

    async def readable(self, db: Session) -> tuple[Revision, CatalogueGap]:
        """For the pipeline, which goes on for the other tenants when a newer revision's key is missing."""
        try:
            return await self.get(db), _NO_GAP
        except Unopenable as error:
            if (known := self._revision) is None or await _has_gone_back(db, known):
                raise
            changed = await db.run("changed_since", revision=known.number)
            is_for_all = any(section == Section.SHARED_TEMPLATES for _, section in changed)
            return known, CatalogueGap(str(error), frozenset(tenant for tenant, _ in changed), is_for_all)

    @asynccontextmanager
    async def editing(self, store: Store, tenant: str | None) -> AsyncIterator[tuple[Session, int, Stock]]:
        """A transaction in which nobody else changes this tenant's items, or with None anybody's."""
        # Writers queue here first, where they hold none of the pool's connections.
        async with self._writers[tenant], store.transaction() as db:
            await db.run("lock_catalogue" if tenant is None else "lock_tenants_catalogue", tenant=tenant)
            revision = await self._find(db)
            yield (db, revision.number, revision.stock) if revision else (db, 0, self._empty)

    async def _find(self, db: Session) -> Revision | None:
        if not (latest := await db.run("latest_revision")):
            return None
        if self._revision is None or self._revision.stamp != latest[0]["stamp"]:
            async with self._loading:
                self._revision = await _caught_up(db, self._revision, self._empty)
        return self._revision


async def _has_gone_back(db: Session, known: Revision) -> bool:
    """In time, as a restored database has."""
    return bool(known.stamp != await db.value("revision_stamp", revision=known.number))


async def _caught_up(db: Session, known: Revision | None, empty: Stock) -> Revision:
    if known and await _has_gone_back(db, known):
        known = None
    written = await items.written_since(db, known.number if known else 0)
    if known and not written:
        return known
    if known and any(item.name == ERASED for item in written):  # it no longer says whom to remove
        return await _caught_up(db, None, empty)
    stock, number = await asyncio.to_thread((known.stock if known else empty).after, written), written[-1].revision
    return Revision(number, await db.value("revision_stamp", revision=number), stock, stock.catalogue())


async def source_start(db: Session, source: str, stream: str, now: datetime) -> datetime:
    """When a source was first attached to its stream: now, unless it has been before."""
    started_at: datetime = await db.value("source_start", source=source, stream=stream, now=now)
    return started_at
