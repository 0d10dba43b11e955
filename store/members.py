"""The members of incidents that are groups. They are changed and read under their incident's lock."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from ..domain.events import Event
from ..domain.state import State
from .database import Session
from .queries import columns
from .sealed import Column
from .vault import Unopenable

MEMBER = Column("members", Event)  # by member_row


def member_row(incident: str, key: bytes) -> bytes:
    return b"%s %s" % (incident.encode(), key)


async def keep(db: Session, state: State) -> None:
    rows = []
    for id, name in state.changed_members:
        tenant, event = state.incidents[id].tenant, state.members.get(id, {}).get(name)
        key = db.hasher.key(tenant, name)
        rows.append((id, key, tenant, MEMBER.seal(db.keyring, event, tenant, member_row(id, key)) if event else b""))
    if rows and (left := await db.run("keep_members", rows=rows)):
        await db.run("drop_members", places=[row[0] for row in left])


async def read_on(db: Session, after: Mapping[str, bytes], limit: int) -> dict[str, dict[bytes, Event]]:
    """The next of each of these incidents, by key and in that order, less any whose key is not in TOCSIN_KEYS."""
    found: dict[str, dict[bytes, Event]] = {id: {} for id in after}
    asked = columns("incident after", list(after.items()))
    for id, key, tenant, content in await db.run("next_members", limit=limit, **asked):
        with suppress(Unopenable):
            found[id][key] = MEMBER.open(db.keyring, content, tenant, member_row(id, key))
    return found


async def forget(db: Session, ids: Collection[str]) -> None:
    if ids:
        await db.run("forget_members", ids=list(ids))
