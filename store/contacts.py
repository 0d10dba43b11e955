"""Which of people's addresses are verified, and which suppressed."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from datetime import datetime
from typing import TypeVar

from ..domain.addresses import Channel
from ..domain.contacts import STOP, Block, Endpoint
from ..domain.preferences import NO_CHOICES, Subject
from ..domain.verification import PhoneCodes, Verification
from . import preferences, suppressions
from .database import Session
from .queries import columns
from .sealed import Column
from .vault import Hasher, Unopenable

T = TypeVar("T")

_VERIFICATION = Column("verifications", Verification)  # by person
PHONE_CODES = Column("verifications", PhoneCodes)  # in the tenant's row for no person


def id_of(hasher: Hasher, endpoint: Endpoint) -> str:
    """Another address, or the same with another service, is another contact."""
    tenant, person, channel, addressee, spelling = endpoint
    return hasher.of("contact", tenant, person, channel, addressee.via or "", spelling).hex()


async def blocks(db: Session, endpoints: Sequence[Endpoint]) -> dict[Endpoint, Block]:
    """Of those that are suppressed, or have answered STOP."""
    hashes = [db.hasher.endpoint(endpoint.spelling) for endpoint in endpoints]
    suppressed = {tuple(row[:3]): Block(*row[3:]) for row in await db.run("suppressions_of", endpoints=hashes)}
    pairs = list(zip(endpoints, hashes, strict=True))
    phones = {e: preferences.Key(e.tenant, hashed) for e, hashed in pairs if e.channel is Channel.SMS}
    choices, _ = await preferences.find_readable(db, set(phones.values()))
    found = {e: block for e, hashed in pairs if (block := suppressed.get((e.tenant, e.channel, hashed)))}
    for endpoint, key in phones.items():
        if stops := [keyword.at for keyword in choices.get(key, NO_CHOICES).keywords if keyword.stop]:
            found[endpoint] = Block(STOP, min(stops))
    return found


async def lift(db: Session, endpoint: Endpoint, now: datetime) -> bool:
    """On that one channel: a text that arrives says nothing of a call."""
    hashed = db.hasher.endpoint(endpoint.spelling)
    return bool(await suppressions.lift(db, endpoint.tenant, [hashed], now, endpoint.channel))


async def take_unreported(db: Session, blocked: Mapping[Endpoint, Block], limit: int) -> list[Endpoint]:
    """Given all that are blocked. One that recovers is reported anew the next time."""
    # A STOP's time moves on with each text that the provider refuses.
    spells = {e: "" if block.reason == STOP else block.since.isoformat() for e, block in blocked.items()}
    by_id = {db.hasher.of("blocked", id_of(db.hasher, e), spell): e for e, spell in spells.items()}
    asked = columns("id tenant", [(id, endpoint.tenant) for id, endpoint in by_id.items()])
    return [by_id[id] for (id,) in await db.run("note_reported_contacts", limit=limit, **asked)]


async def verifications(db: Session, tenant: str, people: Iterable[str]) -> dict[str, Verification]:
    """Of those who have any on record."""
    asked = {_hash_of(db, tenant, person): person for person in people}
    rows = await db.run("verifications_of", tenant=tenant, people=list(asked))
    found = {}
    for person, sealed in rows:
        with suppress(Unopenable):  # their addresses show as not verified
            found[asked[person]] = _VERIFICATION.open(db.keyring, sealed, tenant, person)
    return found


def changing(db: Session, tenant: str, person: str) -> AbstractAsyncContextManager[Verification]:
    return _changing(db, _VERIFICATION, Verification(), tenant, _hash_of(db, tenant, person))


def changing_phone_codes(db: Session, tenant: str) -> AbstractAsyncContextManager[PhoneCodes]:
    return _changing(db, PHONE_CODES, PhoneCodes(), tenant, b"")


@asynccontextmanager
async def _changing(db: Session, column: Column[T], blank: T, tenant: str, key: bytes) -> AsyncIterator[T]:
    """Locked, so that requests at once get no more codes or guesses than in turn. Needs a transaction."""
    sealed = await db.value("lock_verification", tenant=tenant, person=key)
    record = column.open(db.keyring, sealed, tenant, key) if sealed else blank
    yield record
    await db.run("save_verification", tenant=tenant, person=key, sealed=column.seal(db.keyring, record, tenant, key))


def _hash_of(db: Session, tenant: str, person: str) -> bytes:
    return preferences.hash_of(db.hasher, Subject(tenant, person, True))
