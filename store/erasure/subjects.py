"""Works out the marks of whoever is to be erased or exported."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from ...domain.addresses import PORTABLE, Channel, endpoint_of, split_mailbox
from ...domain.catalogue import Person, Tenant
from ...domain.items import Item
from ...domain.owners import endpoints_of
from ...domain.sections import Section
from ...schema.erasures import Marks
from .. import inbox, items, sealed
from ..database import Session
from .tombstones import person_hash

_PERSONAL = PORTABLE | {Channel.PUSH}  # on other channels, an address that an event gave may be a whole team's


class Found(NamedTuple):
    marks: Marks
    shared: int = 0  # addresses that others have too, and that are not among the marks


async def of_person(db: Session, name: str, tenant: Tenant, person: str) -> Found:
    """With every address that the catalogue has ever given them, and those that events have."""
    key, endpoints = person_hash(db.hasher, name, person), set[str]()
    for _, version in await versions(db, name, key):
        if version.value is not None:
            endpoints.update(endpoints_of(version.value, tenant.region), _mailboxes(*version.value.identities.values()))
    for _, channel, id, content in await db.run("endpoints_of_owner", person=key):
        if channel in _PERSONAL and (address := sealed.ADDRESSEE.open(db.keyring, content, name, id).address):
            endpoints.add(endpoint_of(address))
    endpoints.update(_mailboxes(person))

    rooms = Person(devices=tuple(d.address for d in tenant.destinations.values() if d.channel not in _PERSONAL))
    shared = endpoints.intersection(endpoints_of(rooms, tenant.region))
    shared.update(endpoint for endpoint in endpoints if set(tenant.owners.of(endpoint)) - {person})
    own = sorted(map(db.hasher.endpoint, endpoints - shared))
    return Found(Marks(name, key, inbox.Owner.of(db.hasher, name, person).key, own, tenant.region), len(shared))


def of_address(db: Session, name: str, tenant: Tenant, endpoint: str) -> Found:
    return Found(Marks(name, None, None, [db.hasher.endpoint(endpoint)], tenant.region))


async def versions(db: Session, tenant: str, person: bytes) -> list[tuple[datetime | None, Item]]:
    """Of their entry in the catalogue, the oldest first."""
    found = []
    for revision, content, at in await db.run("versions_of_person", tenant=tenant, person=person):
        version = items.ITEM.open(db.keyring, content, tenant, items.item_row(Section.PEOPLE, person, revision))
        found.append((at, items.item_of(tenant, Section.PEOPLE, revision, version)))
    return found


def _mailboxes(*names: str) -> Iterator[str]:
    return (endpoint_of(name) for name in names if split_mailbox(name)[1])
