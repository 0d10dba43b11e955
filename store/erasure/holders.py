"""Every sealed column that can mention somebody, and what erasure does to it."""

from typing import Any

from msgspec import json, structs

from ...domain.deliveries import ERASED
from ...domain.erasure.items import scrubbed_item
from ...domain.erasure.scrubbing import Scrubber, emptied
from ...domain.events import EventOutcome, Phase
from ...domain.noise.tallies import AnyTally, OpenDigest, Sources
from ...domain.on_call.handoffs import Told
from ...domain.sections import Section
from ...schema.approvals import REPLY_PREFIX
from ...schema.on_call import FeedReport
from .. import (
    approvals,
    broadcasts,
    contacts,
    episodes,
    feeds,
    heartbeats,
    inbox,
    incidents,
    items,
    members,
    notices,
    on_call,
    outbox,
    sealed,
    sign_ins,
)
from ..database import Row
from .sweep import Holder
from .tombstones import scrubbed_letter


def _event(scrub: Scrubber, old: sealed.EventRecord, row: Row) -> sealed.EventRecord:
    """A dead letter's has no deliveries to say whom it was for."""
    new = scrub(old)
    is_theirs = new is not old and row["outcome"] == EventOutcome.DEAD_LETTER
    return structs.replace(new, event=emptied(new.event)) if is_theirs else new


def _tally(scrub: Scrubber, old: AnyTally, _row: Row) -> AnyTally | None:
    if (new := scrub(old)) is old:
        return old
    if isinstance(new, Sources):  # no resolve could end an inhibition by a key that has been erased
        new.firing = {rank: {k: v for k, v in alike.items() if ERASED not in k} for rank, alike in new.firing.items()}
    return None if isinstance(new, OpenDigest) else new


def _episode(scrub: Scrubber, old: tuple[Any, ...], row: Row) -> tuple[Any, ...]:
    """While it fires it keeps its key, or its sender could not resolve it."""
    new = scrub(old)
    if new is not old and row["status"] != Phase.RESOLVED:
        new = old[0], *new[1:]
    return old if new == old else new


def _handoffs(scrub: Scrubber, old: dict[str, Told], _row: Row) -> dict[str, Told]:
    new = {
        schedule: Told(
            {person: until for person, until in told.on.items() if not scrub.is_person(person)},
            frozenset(shift for shift in told.upcoming if not scrub.is_person(shift[0])),
        )
        for schedule, told in old.items()
    }
    return old if new == old else new


def _owed(scrub: Scrubber, old: bytes, row: Row) -> bytes:
    """An approval's reply can wait for days. Its service still gets the decision, without whose it was."""
    reply = json.decode(old) if row["subject"].startswith(REPLY_PREFIX) else {}
    if (actor := reply.get("actor")) and scrub.is_person(actor):
        return scrub(json.encode(reply | {"actor": ERASED, "comment": None}))
    return scrub(old)


def _feed(scrub: Scrubber, old: FeedReport, _row: Row) -> FeedReport | None:
    return None if old.person and scrub.is_person(old.person) else scrub(old)


def _version(scrub: Scrubber, version: items.Version, row: Row) -> items.Version:
    old = items.item_of("", row["section"], row["revision"], version)
    if old.section is Section.PEOPLE and scrub.is_person(old.name):
        return items.version_of(old._replace(name=ERASED, value=None))
    new = scrubbed_item(scrub, old)
    return version if new is old else items.version_of(new)


_RECEIVED, _OPENED = "received_at <= until", "opened_at <= until"

# These come before the deliveries, since more deliveries can be made from them.
SOURCES = {
    "audiences": Holder(
        "broadcast_audiences", "run, start", broadcasts.PART, fix=lambda scrub, parties, _: scrub(parties, "people")
    ),
    "incidents": Holder("incidents", "opened_at, id", incidents.INCIDENT, _OPENED, by_tenant=True, is_state=True),
    "fallbacks": Holder("links", "received_at, id", sealed.FALLBACK, _RECEIVED, is_state=True),
}
# Of these, one that is copied from another comes after it.
RECORDS = {
    "events": Holder(
        *("events", "received_at, sequence, stored_at, stream", sealed.EVENT, _RECEIVED),
        also="kind, event_id, outcome",
        fix=_event,
        by_tenant=True,
    ),
    "messages": Holder("messages", "received_at, id", sealed.MESSAGE, _RECEIVED),
    "holds": Holder("deliveries", "received_at, id", sealed.HANDLING, _RECEIVED, field="handling", by_tenant=True),
    "inbox_messages": Holder("inbox_items", "id", inbox.CONTENT, "happened_at <= until"),
    "keys": Holder("keys", "key", sealed.KEY, is_state=True),
    "members": Holder("members", "incident, key", members.MEMBER, is_state=True),
    "tallies": Holder("tallies", "id", sealed.TALLY, fix=_tally, is_state=True),
    "dead_letters": Holder(
        *("dead_letters", "stored_at, sequence, stream, consumer", sealed.DEAD_LETTER, _RECEIVED),
        fix=lambda scrub, envelope, _: scrubbed_letter(scrub, envelope),
        by_tenant=True,
    ),
    "suppressions": Holder("suppressions", "endpoint, tenant, channel", sealed.ADDRESSEE),
    "codes": Holder("verifications", "person, tenant", contacts.PHONE_CODES, "person = ''"),
    "timelines": Holder("timelines", "incident, number", incidents.ENTRY, "at <= until"),
    "incident_changes": Holder("incident_changes", "position", feeds.CHANGE, by_tenant=True),
    "approvals": Holder(
        "approvals", "asked_at, incident", approvals.APPROVAL, "asked_at <= until", also="id", by_tenant=True
    ),
    "outbox": Holder("outbox", "number", outbox.BODY, also="id, subject", fix=_owed),
    "broadcasts": Holder("broadcasts", "number", broadcasts.BROADCAST, also="id", by_tenant=True),
    "alerts": Holder("episodes", "opened_at, id", episodes.FACTS, _OPENED, also="status", fix=_episode, by_tenant=True),
    "alert_events": Holder("notices", "number", notices.NOTICE, also="id"),
    "heartbeats": Holder("heartbeats", "name", heartbeats.MISS, field="miss", by_tenant=True),
    "handoffs": Holder("handoffs", "tenant", on_call.TOLD, fix=_handoffs, by_tenant=True),
    "calendar_feeds": Holder(
        "calendar_feeds", "created_at, id", on_call.FEED, "created_at <= until", fix=_feed, by_tenant=True
    ),
    "sign_ins": Holder("sign_ins", "hash", sign_ins.CALLER),
    "audit": Holder("audit", "id", sealed.AUDIT, "at <= until", also="action", by_tenant=True),
    "revisions": Holder(
        *("tenant_revisions", "revision", items.AUTHOR, "revision <= last_revision"),
        fix=lambda scrub, author, _: scrub(author, "author"),
        by_tenant=True,
    ),
    # Last, since a worker that has not yet seen them removed must load the whole catalogue once their id is gone.
    "catalogue": Holder(
        *("catalogue_items", "section, key, revision", items.ITEM),
        only="revision <= last_revision AND (is_removed OR NOT is_latest)",
        fix=_version,
        by_tenant=True,
    ),
}
