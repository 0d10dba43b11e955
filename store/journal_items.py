"""What the journal is told of the catalogue: what has been taken out of it, and operators' silences and overrides.

Whole items stay out, since they hold addresses and secrets, and one import can be larger than the journal.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from ..domain.editing import OPERATORS_OWN
from ..domain.item_parts import narrowed, parts_of
from ..domain.items import Change, Item
from ..schema.journal import Controlled, Narrowed
from . import items, journal
from .database import Session
from .queries import columns
from .sealed import Column

_CONTROL = Column("journal", items.Version)  # by key
_AT_ONCE = 2000
_MOST_PARTS, _MOST_BYTES = 20_000, 400_000  # so that an entry fits NATS's usual limit of 1 MiB


async def note(db: Session, changes: Sequence[Change], now: datetime) -> None:
    """Each item's entry is kept true from then on, or a recovery would take out what has since been put back."""
    for named in _in_batches(db, changes):
        known = await journal.times(db, named)
        said = {name: _said(db, each.after) for name, each in named.items() if name in known or _matters(each)}
        await journal.note(db, ((named[name].after.tenant, change) for name, change in said.items() if change), now)
        await journal.empty(db, [name for name, change in said.items() if change is None])


async def note_erasure(db: Session, changes: Sequence[Change], now: datetime) -> None:
    """What their entries said goes even while nothing new is noted, as when the erasure itself is from the journal."""
    for named in _in_batches(db, changes):
        await journal.empty(db, named)
    await note(db, changes, now)


async def latest(db: Session, said: Sequence[tuple[str, Narrowed | Controlled]]) -> list[Item | None]:
    """The item that each is about, if it is in force."""
    asked = [(tenant, change.section, change.key) for tenant, change in said]
    rows = await db.run("latest_items", **columns("tenant section key", asked))
    found = {tuple(row)[:3]: items.opened(db.keyring, *row) for row in rows}
    return [found.get(each) for each in asked]


def as_it_became(db: Session, tenant: str, change: Narrowed | Controlled, old: Item | None) -> Item | None:
    """As far as the entry tells. Raises Unopenable."""
    if isinstance(change, Controlled):
        return items.item_of(tenant, change.section, 0, _CONTROL.open(db.keyring, change.sealed, tenant, change.key))
    if old is None or change.kept is None:
        return old and old._replace(value=None)
    kept = set(change.kept)
    return narrowed(old, lambda part: _hash(db, old, part) in kept)


def _in_batches(db: Session, changes: Sequence[Change]) -> Iterator[dict[str, Change]]:
    """By the names of their entries."""
    for start in range(0, len(changes), _AT_ONCE):
        yield {_name(db, change.after): change for change in changes[start : start + _AT_ONCE]}


def _matters(change: Change) -> bool:
    """The file needs no help with its own items, but may take one over and then let it go."""
    before, after = change
    if _is_control(after):
        return True
    if before is None or before.value is None or before.declared:
        return False
    return after.value is None or after.declared or not parts_of(before) <= parts_of(after)


def _said(db: Session, item: Item) -> Narrowed | Controlled | None:
    """None if it is too large."""
    key = items.key_of(db, item)
    if item.value is None:
        return Narrowed(item.section, key, None)
    if _is_control(item):
        bare = item._replace(value=replace(item.value, author=None, comment=None))
        sealed = _CONTROL.seal(db.keyring, items.version_of(bare), item.tenant, key)
        return Controlled(item.section, key, sealed) if len(sealed) <= _MOST_BYTES else None
    if len(parts := parts_of(item)) > _MOST_PARTS:
        return None
    return Narrowed(item.section, key, [_hash(db, item, part) for part in parts])


def _is_control(item: Item) -> bool:
    return item.section in OPERATORS_OWN and item.value is not None and not item.declared


def _name(db: Session, item: Item) -> str:
    return journal.name_of_item(db.hasher, item.tenant, item.section, items.key_of(db, item))


def _hash(db: Session, item: Item, part: str) -> bytes:
    return db.hasher.of("journal part", item.tenant, item.section, item.name, part)
