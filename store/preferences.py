"""The choices of people and of bare addresses."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from ..domain.preferences import NO_CHOICES, Choices, Keyword, Subject
from ..schema.journal import Chosen
from . import audit, journal
from .database import Session
from .queries import columns
from .sealed import Column
from .vault import Hasher, Keyring, Unopenable

_CHOICES = Column("preferences", Choices)  # by subject


class Key(NamedTuple):
    """A subject, with no name to it."""

    tenant: str
    subject: bytes


class Undone(NamedTuple):
    """What one change took off a subject's record."""

    subject: bytes
    until: datetime
    choices: Choices


def hash_of(hasher: Hasher, subject: Subject) -> bytes:
    return hasher.of("person", subject.tenant, subject.name) if subject.is_person else hasher.endpoint(subject.name)


def opened(keyring: Keyring, sealed: bytes, tenant: str, subject: bytes) -> Choices:
    return _CHOICES.open(keyring, sealed, tenant, subject)


async def load(db: Session, subjects: Iterable[Subject]) -> tuple[dict[Subject, Choices], dict[Subject, str]]:
    """Of those that have any on record; and apart, why any cannot be read."""
    asked = {Key(subject.tenant, hash_of(db.hasher, subject)): subject for subject in subjects}
    found, unreadable = await find_readable(db, asked)
    return {asked[key]: found[key] for key in found}, {asked[key]: unreadable[key] for key in unreadable}


async def find(db: Session, keys: Collection[Key]) -> dict[Key, Choices]:
    found, unreadable = await find_readable(db, keys)
    for cause in unreadable.values():
        raise Unopenable(f"the preferences cannot be read: {cause}")
    return found


async def find_readable(db: Session, keys: Collection[Key]) -> tuple[dict[Key, Choices], dict[Key, str]]:
    found, unreadable = {}, {}
    for tenant, id, sealed in await db.run("preferences_of", **columns("tenant subject", list(keys))) if keys else ():
        try:
            found[Key(tenant, id)] = opened(db.keyring, sealed, tenant, id)
        except Unopenable as error:
            unreadable[Key(tenant, id)] = str(error)
    return found, unreadable


async def undone(
    db: Session, tenant: str, subjects: Collection[bytes], after: Sequence[Any] | None, limit: int
) -> list[Undone]:
    """By subject and time, which are also what `after` has."""
    place, found = dict(zip(("subject", "until"), after or (None, None), strict=True)), []
    rows = await db.run("former_preferences_of", tenant=tenant, subjects=subjects, limit=limit, **place)
    for subject, until, *versions in rows:
        old, new = (opened(db.keyring, each, tenant, subject) if each else NO_CHOICES for each in versions)
        made = tuple(each for each in old.made if each not in new.made)
        keywords = tuple(each for each in old.keywords if each not in new.keywords)
        found.append(Undone(subject, until, Choices(made=made, keywords=keywords)))
    return found


async def lock(db: Session, subject: bytes) -> None:
    """In every tenant, whether or not it has a record. Needs a transaction."""
    await db.run("lock_preferences", subject=subject)


async def save(db: Session, records: Mapping[Key, Choices], now: datetime) -> None:
    """Even an empty one is kept: its `changed_at` tells a claim that the choices need a second look."""
    if rows := [(*key, _CHOICES.seal(db.keyring, choices, *key)) for key, choices in records.items()]:
        await db.run("save_preferences", now=now, **columns("tenant subject sealed", rows))
        await note_in_journal(db, records, now)


async def note_in_journal(db: Session, records: Mapping[Key, Choices], now: datetime) -> None:
    await journal.note(db, ((key.tenant, Chosen(key.subject, choices)) for key, choices in records.items()), now)


async def hear(db: Session, tenants: Iterable[str], number: str, keyword: Keyword, now: datetime) -> None:
    """Needs a transaction."""
    await lock(db, subject := db.hasher.endpoint(number))
    before = dict.fromkeys((Key(tenant, subject) for tenant in tenants), NO_CHOICES)
    before |= await find(db, before)
    after = {key: new for key, old in before.items() if (new := old.hearing(keyword)) != old}
    await save(db, after, now)
    for key in (key for key, new in after.items() if new.stopped != before[key].stopped):
        action = "preferences.stop" if keyword.stop else "preferences.start"
        await audit.add(db, now, key.tenant, f"provider:{keyword.provider}", action, {"subject": subject.hex()})
