"""The database's side of the journal: entries on their way to NATS, and those that have come back from there."""

import hmac
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import takewhile

from msgspec import msgpack, structs

from ..domain.sections import Section
from ..schema.journal import (
    Answered,
    Change,
    Chosen,
    Controlled,
    Entry,
    Lifted,
    Narrowed,
    Paused,
    Redriven,
    Resent,
    Revoked,
    Shelf,
    Suppressed,
    Timed,
    Trimmed,
)
from .database import Row, Session
from .queries import columns
from .vault import Hasher

_TRIMMED = "trimmed"
_SHELVES = {
    **dict.fromkeys((Revoked, Trimmed), Shelf.KEPT),
    **dict.fromkeys((Narrowed, Controlled), Shelf.ITEMS),  # one shelf, since either takes the other's place
    **dict.fromkeys((Resent, Redriven), Shelf.SENDS),
}

_decode = msgpack.Decoder(Change).decode


async def note(db: Session, changes: Iterable[tuple[str, Change]], now: datetime, people: Sequence[bytes] = ()) -> None:
    """In the transaction that makes them. Each comes with its tenant."""
    rows = []
    for tenant, change in changes:
        name, shelf = _name_of(db.hasher, tenant, change), _SHELVES.get(type(change), Shelf.WORDS)
        rows.append((tenant, name, shelf, db.hasher.journal_cipher.encrypt(msgpack.encode(change), [name.encode()])))
    if rows:
        await db.run("add_to_journal", at=now, people=people, **columns("tenant name shelf change", rows))


async def stop_noting(db: Session) -> None:
    """Until the transaction ends, since what it does is from the journal."""
    await db.run("stop_adding_to_journal")


async def erase(db: Session, tenant: str, person: bytes) -> None:
    """Empties their own entries and takes them out of the others. Those then replace their copies."""
    own = _name_of_choices(db.hasher, tenant, person), name_of_item(db.hasher, tenant, Section.PEOPLE, person)
    await empty(db, own)
    await db.run("erase_from_journal", tenant=tenant, person=person)


async def empty(db: Session, names: Collection[str]) -> None:
    if names:
        await db.run("empty_in_journal", names=list(names))


async def to_copy(db: Session, limit: int) -> list[Entry]:
    entries = map(_entry, await db.run("journal_to_copy", limit=limit))
    return [structs.replace(entry, proof=_proof(db.hasher, entry)) for entry in entries]


async def note_copies(db: Session, copies: Mapping[int, Entry]) -> None:
    """By their sequences in NATS."""
    latest = {entry.name: (entry.name, entry.at, sequence) for sequence, entry in copies.items()}
    await db.run("note_in_journal", **columns("name at sequence", list(latest.values())))


def is_ours(hasher: Hasher, entry: Entry) -> bool:
    """Being able to publish to NATS is no right to lock anybody out, or to answer for them."""
    return hmac.compare_digest(entry.proof, _proof(hasher, entry))


async def take_lacking(db: Session, copies: Mapping[int, Entry]) -> list[tuple[Entry, Change]]:
    """Stores those that the database lacks. Returns the standing ones, which must be done in this transaction.

    If any is about an item, the catalogue is then locked.
    """
    known = await times(db, [entry.name for entry in copies.values()])
    rows, standing = {}, {}
    for sequence, entry in copies.items():
        if entry.name not in known or known[entry.name] < entry.at:
            known[entry.name], change = entry.at, change_in(db.hasher, entry) if entry.change else None
            is_owed = isinstance(change, Timed)
            stored = entry.name, entry.shelf, entry.tenant, entry.at, entry.people, entry.change
            rows[entry.name] = (*stored, sequence, is_owed, None)
            standing[entry.name] = (entry, change) if change and not is_owed else None
    if any(pair and pair[0].shelf is Shelf.ITEMS for pair in standing.values()):
        await db.run("lock_catalogue")  # before their rows, as an edit does
    taken = await db.run("take_from_journal", rows=list(rows.values())) if rows else []
    await note_copies(db, copies)
    return [pair for (name,) in taken if (pair := standing[name])]


def change_in(hasher: Hasher, entry: Entry) -> Change:
    change: Change = _decode(hasher.journal_cipher.decrypt(entry.change, [entry.name.encode()]))
    return change


async def owed(db: Session, after: datetime, until: datetime) -> list[tuple[datetime, str]]:
    """The times and names of the entries that have yet to be done again, the oldest first."""
    return [(at, name) for at, name in await db.run("owed_by_journal", after=after, until=until)]


async def owed_before(db: Session, name: str) -> list[str]:
    """If it is an answer, the earlier ones to its incident that have yet to be done again, the oldest first."""
    family, dash, _ = name.partition("-")
    return [earlier for (earlier,) in await db.run("owed_before_entry", family=family, name=name)] if dash else []


async def lock_owed(db: Session, name: str) -> Entry | None:
    return next(map(_entry, await db.run("lock_owed_entry", name=name)), None)


async def settle(db: Session, name: str) -> None:
    await db.run("settle_owed_entry", name=name)


async def redriven_at(db: Session, tenant: str, letters: Iterable[bytes]) -> dict[bytes, datetime]:
    """Of those dead letters that have been redriven before, which only a restore can bring back."""
    named = {_name_of(db.hasher, tenant, Redriven(id)): id for id in letters}
    return {named[name]: at for name, at in (await times(db, named)).items()}


async def oldest(db: Session, shelf: Shelf, before: datetime, limit: int) -> list[tuple[int, datetime]]:
    """The sequences and times of the first on a shelf in NATS, up to one that is not that old."""
    rows = await db.run("oldest_in_journal", shelf=shelf, limit=limit)
    return list(takewhile(lambda row: row[1] < before, ((sequence, at) for sequence, at in rows)))


async def trim(db: Session, shelf: Shelf, last: int, latest: datetime) -> None:
    await db.run("trim_journal", shelf=shelf, last=last)
    await note(db, [("", Trimmed())], latest)


async def trimmed_to(db: Session) -> datetime | None:
    return (await times(db, [_TRIMMED])).get(_TRIMMED)


async def times(db: Session, names: Collection[str]) -> dict[str, datetime]:
    return dict(map(tuple, await db.run("journal_times", names=list(names))))


def name_of_item(hasher: Hasher, tenant: str, section: str, key: bytes) -> str:
    return hasher.of("journal item", tenant, section, key.hex()).hex()


def _name_of(hasher: Hasher, tenant: str, change: Change) -> str:
    match change:
        case Chosen():
            return _name_of_choices(hasher, tenant, change.subject)
        case Suppressed() | Lifted():
            return hasher.of("journal suppression", tenant, change.channel, change.endpoint.hex()).hex()
        case Narrowed() | Controlled():
            return name_of_item(hasher, tenant, change.section, change.key)
        case Paused():
            return hasher.of("journal pause", change.id).hex()
        case Redriven():
            return hasher.of("journal redrive", tenant, change.letter.hex()).hex()
        case Answered():
            return f"{hasher.of('journal answer', tenant, change.incident)[:8].hex()}-{secrets.token_hex(8)}"
        case Trimmed():
            return _TRIMMED
    return secrets.token_hex(16)


def _name_of_choices(hasher: Hasher, tenant: str, subject: bytes) -> str:
    return hasher.of("journal choices", tenant, subject.hex()).hex()


def _entry(row: Row) -> Entry:
    name, shelf, *rest = row
    return Entry(name, Shelf(shelf), *rest)


def _proof(hasher: Hasher, entry: Entry) -> bytes:
    return hasher.of("journal entry", msgpack.encode(structs.replace(entry, proof=b"")).hex())
