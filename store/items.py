"""The rows of the catalogue: every version of every item, and each tenant's revisions."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from ..domain.items import MODELS, Change, Item
from ..domain.sections import Section
from ..schema.catalogue import RevisionReport
from ..schema.reports import Page
from ..schema.requests import Paging
from .database import Row, Session
from .pages import page_of, read_page
from .queries import columns
from .sealed import Column
from .vault import Keyring, Unopenable

T = TypeVar("T")


class Version(Struct, array_like=True):
    name: str
    declared: bool
    value: Raw


ITEM = Column("catalogue_items", Version)  # by item_row
AUTHOR = Column("tenant_revisions", str)  # by revision
_DECODERS = {section: msgspec.msgpack.Decoder(model | None).decode for section, model in MODELS.items()}
_AT_ONCE = 2000  # rows to a statement; between statements the worker's other loops get their turn


async def save(db: Session, changes: Sequence[Change], action: str, author: str, now: datetime) -> int:
    """Adds a revision and returns its number. Needs the transaction in which the catalogue was locked."""
    await db.run("lock_revisions")
    revision: int = await db.value("add_revision")
    for start in range(0, len(changes), _AT_ONCE):
        rows = [_row(db, change.after, revision) for change in changes[start : start + _AT_ONCE]]
        values = columns("tenant section key is_removed sealed", rows)
        await db.run("outdate_items", **values)
        await db.run("add_items", revision=revision, **values)

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for change in changes:
        counts[change.after.tenant][change.verb] += 1
    summaries = []
    for tenant, count in counts.items():
        sealed = AUTHOR.seal(db.keyring, author, tenant, b"%d" % revision)
        summaries.append((tenant, revision, now, action, count["added"], count["changed"], count["removed"], sealed))
    await db.run("add_tenant_revisions", rows=summaries)
    return revision


async def written_since(db: Session, revision: int) -> list[Item]:
    """The latest version of each, of every tenant, all as of one moment."""
    rows = await db.run("items_since", revision=revision)
    return await asyncio.to_thread(lambda: [_item(db, *row) for row in rows])


async def listed(db: Session, tenant: str, section: Section, paging: Paging) -> Page[Item]:
    rows, cursor = await read_page(db, "search_items", "key", paging, tenant=tenant, section=section)
    return page_of(rows, cursor, lambda row: _item(db, *row))


async def changes(db: Session, tenant: str, since: int, until: int, paging: Paging) -> Page[Change]:
    """An item that was changed and then changed back is left out, so a page can be short."""
    rows, cursor = await read_page(db, "search_changes", "section key", paging, tenant=tenant, since=since, until=until)
    found = await asyncio.to_thread(lambda: [change for row in rows if (change := _change(db, row)).is_real])
    return Page(found, cursor)


async def revisions(db: Session, tenant: str, paging: Paging) -> Page[RevisionReport]:
    rows, cursor = await read_page(db, "search_revisions", "revision", paging, tenant=tenant)
    return Page([_revision(db, row) for row in rows], cursor)


async def has_revision(db: Session, tenant: str, revision: int) -> bool:
    return 0 < revision < 2**31 and bool(await db.value("has_revision", tenant=tenant, revision=revision))


def item_of(tenant: str, section: str, revision: int, version: Version) -> Item:
    known = Section(section)
    return Item(tenant, known, version.name, _DECODERS[known](version.value), version.declared, revision)


def version_of(item: Item) -> Version:
    return Version(item.name, item.declared, Raw(msgspec.msgpack.encode(item.value)))


async def is_forgotten(db: Session, tenant: str, revision: int) -> bool:
    return bool(await db.value("is_revision_forgotten", tenant=tenant, revision=revision))


def key_of(db: Session, item: Item) -> bytes:
    return db.hasher.of("person", item.tenant, item.name) if item.section is Section.PEOPLE else item.name.encode()


def _row(db: Session, item: Item, revision: int) -> tuple[Any, ...]:
    tenant, section, key = item.tenant, item.section, key_of(db, item)
    sealed = ITEM.seal(db.keyring, version_of(item), tenant, item_row(section, key, revision))
    return tenant, section, key, item.value is None, sealed


def _item(db: Session, tenant: str, section: str, key: bytes, revision: int, sealed: bytes) -> Item:
    return opened(db.keyring, tenant, section, key, revision, sealed)


def opened(keyring: Keyring, tenant: str, section: str, key: bytes, revision: int, sealed: bytes) -> Item:
    return item_of(tenant, section, revision, _opened(keyring, ITEM, sealed, tenant, item_row(section, key, revision)))


def _revision(db: Session, row: Row) -> RevisionReport:
    tenant, revision, at, action, *counts, sealed = row
    try:
        author = AUTHOR.open(db.keyring, sealed, tenant, b"%d" % revision)
    except Unopenable as error:
        author = f"unknown, since {error}"
    return RevisionReport(revision, at, author, action, *counts)


def _change(db: Session, row: Row) -> Change:
    tenant, section, key, revision, sealed, old_revision, old_sealed = row
    before = _item(db, tenant, section, key, old_revision, old_sealed) if old_sealed else None
    return Change(before, _item(db, tenant, section, key, revision, sealed))


def _opened(keyring: Keyring, column: Column[T], sealed: bytes, tenant: str, row: bytes) -> T:
    try:
        return column.open(keyring, sealed, tenant, row)
    except Unopenable as error:
        raise Unopenable(f"the catalogue cannot be read: {error}") from None


def item_row(section: str, key: bytes, revision: int) -> bytes:
    return b"%s %d %s" % (section.encode(), revision, key)
