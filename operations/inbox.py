"""A person's inbox. A token is its own person's; the command line names one, and is audited."""

import asyncio
from collections.abc import AsyncGenerator
from datetime import timedelta
from typing import Any, NamedTuple

from ..domain.access import Caller, Right
from ..domain.durations import parse_duration
from ..domain.inbox import InboxItem, ReadState, View
from ..runtime.tasks import wait
from ..schema.errors import Invalid, NotFound, read_field
from ..schema.inbox import InboxMessage, InboxToken, InboxUpdate, NewInboxToken, Unread
from ..schema.reports import Page
from ..schema.requests import Paging
from ..store import inbox
from ..store.database import Session
from ..store.followers import GATHER_SECONDS
from ..store.followers import Followers as Followers
from ..store.inbox import Owner
from ..store.pages import page_of
from ..store.search import id_bytes
from .admission import person_token
from .calls import Call, operation

LONGEST_TOKEN = timedelta(hours=1)
MAX_OF_ONE_INBOX = 20  # live streams

_READ_AT_ONCE = 100
_MARKED_AT_ONCE = 500  # deliveries to the person wait meanwhile
_QUIET_SECONDS = 15.0  # after which a follower gets a sign of life


class _Whose(NamedTuple):
    person: str
    owner: Owner


@operation(Right.SIGN_IN_PEOPLE)
async def sign_in(call: Call, wanted: NewInboxToken) -> InboxToken:
    """Make a short-lived token for one person's inbox. It has the limits of the token that asks for it."""
    lifetime = read_field("expires_in", parse_duration, wanted.expires_in)
    if lifetime > LONGEST_TOKEN:
        raise Invalid(("expires_in", "must be at most 1h, since this token cannot be revoked"))
    minter, (person, owner) = call.caller, await _whose(call, wanted.person)
    expires_at = min(filter(None, (call.now + lifetime, minter.expires_at)))
    limits = {"scopes": minter.scopes, "kinds": minter.kinds, "expires_at": expires_at}
    async with call.store.session() as db:
        await _audit(call, db, owner, "token.create", **limits)
    name = f"person:{owner.key.hex()}"
    caller = Caller(name, owner.tenant, frozenset(), minter.scopes, minter.kinds, person, expires_at)
    return InboxToken(person_token(call.store.keyring, caller), expires_at, owner.key.hex())


@operation(Right.USE_INBOX)
async def list_inbox(call: Call, view: View, paging: Paging, *, person: str | None = None) -> Page[InboxMessage]:
    """List messages, the last seen first."""
    _, owner = await _whose(call, person)
    paging = paging._replace(limit=min(paging.limit, _READ_AT_ONCE))
    async with call.store.transaction() as db:
        await _audit(call, db, owner, "content.read", of="an inbox")
        items, cursor = await inbox.page(db, owner, call.sight, view, paging)
    return page_of(items, cursor, lambda item: inbox.message(db.keyring, item))


@operation(Right.USE_INBOX)
async def count_unread(call: Call, *, person: str | None = None) -> Unread:
    """Count the unread messages. One with its repeats counts once."""
    _, owner = await _whose(call, person)
    async with call.store.session() as db:
        return Unread((await inbox.standing(db, owner, call.sight)).unread)


@operation(Right.USE_INBOX)
async def mark_message(call: Call, id: str, state: ReadState, *, person: str | None = None) -> InboxMessage:
    """Mark a message as read, or archive it. Reading one counts as opening it."""
    person, owner = await _whose(call, person)
    async with call.store.transaction() as db:
        [locked] = (await inbox.lock(db, [owner])).values()
        if (item := await inbox.item(db, owner, id_bytes(id))) is None or not _sees(call.caller, item):
            raise NotFound("the inbox has no message with that id")
        if state is ReadState.READ:
            await inbox.note_opened(db, owner.tenant, person, call.sight, item.delivery_id, call.now)
        item = locked.mark(item, state, call.now)
        await inbox.save(db, [locked])
        await _audit(call, db, owner, "inbox.mark", id=item.id.hex(), state=state)
        await _audit(call, db, owner, "content.read", of="an inbox message")
    return inbox.message(db.keyring, item)


@operation(Right.USE_INBOX)
async def mark_all_read(call: Call, *, person: str | None = None) -> Unread:
    """Mark every message as read, except those that arrive meanwhile."""
    _, owner = await _whose(call, person)
    up_to, more = None, True
    while more:
        async with call.store.transaction() as db:
            [locked] = (await inbox.lock(db, [owner])).values()
            if up_to is None:
                up_to = locked.version
                await _audit(call, db, owner, "inbox.mark", state=ReadState.READ)
            items, cursor = await inbox.page(db, owner, call.sight, View.UNREAD, Paging(_MARKED_AT_ONCE), up_to=up_to)
            for item in reversed(items):
                locked.mark(item, ReadState.READ, call.now)
            await inbox.save(db, [locked])
        if more := cursor is not None:
            up_to = items[-1].place
    return await count_unread(call, person=person)


@operation(Right.USE_INBOX)
async def report_opened(call: Call, delivery_id: str, *, person: str | None = None) -> None:
    """Note in a delivery's history that its person opened the inbox message or push notification."""
    person, owner = await _whose(call, person)
    async with call.store.transaction() as db:
        if not await inbox.note_opened(db, owner.tenant, person, call.sight, id_bytes(delivery_id), call.now):
            raise NotFound("no inbox message or push notification with that delivery id went to this person")
        await _audit(call, db, owner, "inbox.opened", delivery_id=delivery_id)


@operation(Right.USE_INBOX)
async def follow_inbox(
    call: Call, followers: Followers, after: int | None, *, person: str | None = None
) -> AsyncGenerator[InboxUpdate | None]:
    """Follow the changes since a version, or from now, until the token expires.

    The first update comes at once. None is a sign of life.
    """
    _, owner = await _whose(call, person)
    async with call.store.session() as db:
        version = (await inbox.standing(db, owner, call.sight)).version
        if after is not None and after > version:
            raise Invalid(("last-event-id", "it is not from this inbox; start again without it"))
        await _audit(call, db, owner, "content.read", of="an inbox, live")
    return _updates(call, followers, owner, version if after is None else after)


async def _updates(call: Call, followers: Followers, owner: Owner, after: int) -> AsyncGenerator[InboxUpdate | None]:
    with followers.add(call.store, owner.key.hex(), MAX_OF_ONE_INBOX, "person") as changed:
        update, is_behind = await _update(call, owner, after)
        yield update
        while True:
            if not is_behind:
                await asyncio.sleep(GATHER_SECONDS)
                await wait(changed, min(_seconds_left(call), _QUIET_SECONDS))
            if followers.closed or _seconds_left(call) <= 0:
                return
            last = update
            if is_behind or changed.is_set():
                changed.clear()
                update, is_behind = await _update(call, owner, last.version)
            yield update if update is not last and (update.messages or update.unread != last.unread) else None


async def _update(call: Call, owner: Owner, after: int) -> tuple[InboxUpdate, bool]:
    """And whether there may be more."""
    async with call.store.session() as db:
        items = await inbox.changes(db, owner, after, _READ_AT_ONCE)
        standing = await inbox.standing(db, owner, call.sight)
    seen = (item for item in items if _sees(call.caller, item))
    messages = page_of(seen, None, lambda item: inbox.message(db.keyring, item)).items
    return InboxUpdate(messages, standing.unread, items[-1].version if items else after), len(items) == _READ_AT_ONCE


def _seconds_left(call: Call) -> float:
    expires_at = call.caller.expires_at
    return _QUIET_SECONDS if expires_at is None else (expires_at - call.now).total_seconds()


async def _whose(call: Call, named: str | None) -> _Whose:
    person = call.caller.person or named
    if not person or person != person.strip():  # an address is trimmed, so nothing could reach this inbox
        raise Invalid(("person", "must be an id, with no space at either end"))
    return _Whose(person, Owner.of(call.store.hasher, await call.one_tenant(), person))


def _sees(caller: Caller, item: InboxItem) -> bool:
    return caller.covers_scope(item.scope or None) and caller.covers_kind(item.kind)


async def _audit(call: Call, db: Session, owner: Owner, action: str, **detail: Any) -> None:
    """What people do in their own inboxes is not audited."""
    if call.caller.person is None:
        await call.audit(db, action, tenant=owner.tenant, inbox=owner.key.hex(), **detail)
