"""People's inboxes. Whatever changes one needs a transaction."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct, structs

from ..domain.addresses import Channel
from ..domain.inbox import Inbox, InboxItem, Note, View
from ..domain.receipts import Fate
from ..schema.inbox import InboxMessage
from ..schema.requests import Paging
from . import sealed
from .database import Session
from .followers import CHANGES
from .pages import Sight, read_page
from .queries import columns
from .vault import Hasher, Keyring

_BEYOND_EVERY_PLACE = 2**63 - 1


class Content(Struct, frozen=True, array_like=True):
    subject: str
    body: str
    link: str | None
    severity: str
    status: str
    resource: str | None
    event_id: str


CONTENT = sealed.Column("inbox_items", Content)  # by owner, which no message can be moved away from


class Owner(NamedTuple):
    key: bytes
    tenant: str

    @classmethod
    def of(cls, hasher: Hasher, tenant: str, person: str) -> "Owner":
        return cls(hasher.of("inbox", tenant, person), tenant)


class InboxStanding(NamedTuple):
    version: int
    unread: int


async def file(db: Session, notes: Sequence[Note], now: datetime) -> None:
    """Each note may be given only once."""
    notes = sorted(notes, key=lambda note: note.event.position)
    arrivals = [_arrival(db, note, now) for note in notes]
    inboxes = await lock(db, {Owner(arrival.owner, arrival.tenant) for arrival in arrivals})
    keys = [note.group and db.hasher.of("inbox event", *note.group, note.event.id) for note in notes]
    uncounted = set()
    if grouped := [(key, arrival.tenant) for key, arrival in zip(keys, arrivals, strict=True) if key]:
        uncounted = {row["key"] for row in await db.run("count_in_inboxes", now=now, **columns("key tenant", grouped))}
        for row in await db.run("active_inbox_items", groups=list({arrival.group for arrival in arrivals})):
            inboxes[row["owner"]].active[row["group_key"]] = InboxItem(*row)
    for key, arrival in zip(keys, arrivals, strict=True):
        inboxes[arrival.owner].receive(arrival, is_new_event=not key or key in uncounted)
        uncounted.discard(key)
    await save(db, inboxes.values())


async def lock(db: Session, owners: Iterable[Owner]) -> dict[bytes, Inbox]:
    """All at once and in one order, after any deliveries, so that no two writers wait for each other."""
    rows = await db.run("lock_inboxes", **columns("owner tenant", list(owners)))
    return {owner: Inbox(version) for owner, version in rows}


async def save(db: Session, inboxes: Iterable[Inbox]) -> None:
    if items := [structs.astuple(item) for inbox in inboxes for item in inbox.changed.values()]:
        await db.run("save_inbox_items", items=items, channel=CHANGES)


async def item(db: Session, owner: Owner, id: bytes) -> InboxItem | None:
    found = InboxItem(*rows[0]) if (rows := await db.run("inbox_item", id=id)) else None
    return found if found and found.owner == owner.key else None


async def page(
    db: Session, owner: Owner, sight: Sight, view: View, paging: Paging, *, up_to: int | None = None
) -> tuple[list[InboxItem], str | None]:
    """Newest first. With `up_to`, only those that were last seen by that version."""
    query = "inbox_page" if sight.scopes is None and sight.kinds is None else "limited_inbox_page"
    asked = {"owner": owner.key, "states": view.states, "end": _BEYOND_EVERY_PLACE if up_to is None else up_to + 1}
    rows, cursor = await read_page(db, query, "place", paging, **asked, **sight._asdict())
    return [InboxItem(*row) for row in rows], cursor


async def standing(db: Session, owner: Owner, sight: Sight) -> InboxStanding:
    [row] = await db.run("inbox_standing", owner=owner.key, **sight._asdict())
    return InboxStanding(*row)


async def changes(db: Session, owner: Owner, after: int, limit: int) -> list[InboxItem]:
    """Of every scope and kind."""
    return [InboxItem(*row) for row in await db.run("inbox_changes", owner=owner.key, after=after, limit=limit)]


async def note_opened(db: Session, tenant: str, person: str, sight: Sight, id: bytes, now: datetime) -> bool:
    """Whether the delivery is one that the person can have opened. Only the first time is kept."""
    delivery = {"id": id, "tenant": tenant}
    for row in await db.run("openable_delivery", **sight._asdict() | delivery):
        addressee = sealed.ADDRESSEE.open(db.keyring, row["sealed"], tenant, id)
        if person == (addressee.address if row["channel"] == Channel.INBOX else addressee.person):
            await db.run("note_opened", now=now, fate=Fate.OPENED, **delivery, **row)
            return True
    return False


def message(keyring: Keyring, item: InboxItem) -> InboxMessage:
    content = structs.asdict(CONTENT.open(keyring, item.sealed, item.tenant, item.owner))
    same = {name: getattr(item, name) for name in _SHOWN_AS_STORED}
    return InboxMessage(
        id=item.id.hex(), scope=item.scope or None, delivery_id=item.delivery_id.hex(), **content, **same
    )


def _arrival(db: Session, note: Note, now: datetime) -> InboxItem:
    event, id = note.event, note.delivery_id
    owner, group = Owner.of(db.hasher, event.tenant, note.person), note.group
    content = Content(note.subject, note.body, note.link, event.severity, event.status, event.resource, event.id)
    time, sequence = event.position
    sequence += event.incident.serial if event.incident else 0  # its messages can all be of one event
    return InboxItem(
        id, *owner, event.scope or "", db.hasher.of("inbox group", *group) if group else None,
        event.kind, time, sequence, id, CONTENT.seal(db.keyring, content, event.tenant, owner.key), now, now,
    )  # fmt: skip


_SHOWN_AS_STORED = ("state", "count", "kind", "first_seen_at", "last_seen_at", "read_at", "place", "version")
