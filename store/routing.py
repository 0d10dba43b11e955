"""What the router reads and writes: identities, state for decisions, and the decisions themselves."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from ..domain.addresses import destination_of
from ..domain.decide import Decision, State
from ..domain.deliveries import Status
from ..domain.events import Event, EventOutcome
from ..domain.reasons import Refusal
from ..schema.events import Envelope
from . import sealed, work
from .database import Session
from .queries import columns

SYSTEM_TENANT = "system"  # owns what belongs to no other tenant

Identity = tuple[str, str, str]  # tenant, kind, id


class Original(NamedTuple):
    """The first arrival of an event."""

    received_at: datetime
    fingerprint: bytes


def identity_of(event: Event) -> Identity:
    return event.tenant, event.kind, event.id


async def remember(db: Session, arrived: dict[Identity, bytes], now: datetime) -> dict[Identity, Original]:
    """Remembers these identities with their fingerprints. Returns those that were known already."""
    rows = [(*identity, fingerprint) for identity, fingerprint in arrived.items()]
    new = await db.run("remember_identities", now=now, **columns("tenant kind event_id fingerprint", rows))
    if len(new) == len(rows):
        return {}
    # A statement of its own, so that it sees what another router committed while the first one waited.
    repeats = list(arrived.keys() - {tuple(row) for row in new})
    known = await db.run("known_identities", **columns("tenant kind event_id", repeats))
    return {(tenant, kind, id): Original(at, fingerprint) for tenant, kind, id, at, fingerprint in known}


async def load_state(db: Session, events: Sequence[Event]) -> State:
    keys = {db.hasher.of("key", e.tenant, e.key): (e.tenant, e.key) for e in events if e.key is not None}
    rows = await db.run("resolves", keys=list(keys)) if keys else []
    return State({keys[key]: sealed.RESOLVE.open(db.keyring, content, keys[key][0], key) for key, content in rows})


class Entries:
    """Rows on their way into the ledger, all of one transaction and one time."""

    def __init__(self, db: Session, revision: int, now: datetime) -> None:
        self._db, self._revision, self._now = db, revision, now
        self.shares: set[str] = set()  # that have new work
        self._clear()

    def _clear(self) -> None:
        self.size = 0  # roughly, in bytes of memory
        self._events: list[tuple[Any, ...]] = []
        self._messages: list[tuple[Any, ...]] = []
        self._deliveries: list[tuple[Any, ...]] = []
        self._turns: list[tuple[Any, ...]] = []
        self._timers: list[tuple[Any, ...]] = []
        self._dead_letters: list[tuple[Any, ...]] = []
        self._resolves: dict[bytes, tuple[Any, ...]] = {}
        self._queued: list[work.Entry] = []

    def add_repeat(self, envelope: Envelope, event: Event, original: Original, outcome: EventOutcome) -> None:
        self._add_event(envelope, event, original.received_at, outcome, None)

    def add_dead_letter(
        self, envelope: Envelope, refusal: Refusal, tenant: str | None, kind: str | None, event_id: str | None
    ) -> None:
        tenant = tenant or SYSTEM_TENANT
        row = sealed.letter_row(envelope.stream, envelope.sequence)
        content = sealed.DEAD_LETTER.seal(self._db.keyring, envelope, tenant, row)
        place = envelope.stream, envelope.consumer, envelope.sequence, envelope.stored_at
        self._dead_letters.append((*place, tenant, kind, event_id, refusal.reason, refusal.detail, content))
        self.size += len(content)

    def add_decision(self, envelope: Envelope, event: Event, decision: Decision) -> None:
        record = sealed.EventRecord(event, decision.notes)
        content = sealed.EVENT.seal(self._db.keyring, record, event.tenant, sealed.event_row(event.kind, event.id))
        self._add_event(envelope, event, self._now, decision.outcome, content)
        self.size += len(content)
        self._add_deliveries(event, decision)
        if decision.resolve is not None and event.key is not None:
            key = self._db.hasher.of("key", event.tenant, event.key)
            self._resolves[key] = (
                key,
                event.tenant,
                *event.position,
                sealed.RESOLVE.seal(self._db.keyring, decision.resolve, event.tenant, key),
            )

    async def flush(self) -> None:
        db, now = self._db, self._now
        if self._events:
            names = "received_at stream sequence stored_at tenant kind event_id scope severity outcome sealed"
            await db.run("add_events", revision=self._revision, **columns(names, self._events))
        if self._deliveries:
            names = (
                "id tenant kind event_id scope channel lane provider rule template status reason detail "
                "due_at expires_at endpoint destination message_id ordered sealed"
            )
            messages = columns("message message_tenant message_sealed", self._messages)
            await db.run("add_deliveries", now=now, **columns(names, self._deliveries), **messages)
        for query, names, rows in (
            ("add_turns", "delivery_id tenant line resolved happened_at sequence", self._turns),
            ("add_timers", "due_at tenant deliveries", self._timers),
            ("remember_resolves", "key tenant happened_at sequence sealed", list(self._resolves.values())),
            (
                "add_dead_letters",
                "stream consumer sequence stored_at tenant kind event_id reason detail sealed",
                self._dead_letters,
            ),
        ):
            if rows:
                await db.run(query, now=now, **columns(names, rows))
        self.shares |= await work.queue(db, self._queued, now)
        self._clear()

    def _add_event(
        self, envelope: Envelope, event: Event, received_at: datetime, outcome: EventOutcome, content: bytes | None
    ) -> None:
        self._events.append(
            (
                *(received_at, envelope.stream, envelope.sequence, envelope.stored_at),
                *(event.tenant, event.kind, event.id, event.scope, event.severity, outcome, content),
            )
        )

    def _add_deliveries(self, event: Event, decision: Decision) -> None:
        keyring, hasher, tenant = self._db.keyring, self._db.hasher, event.tenant
        stored: dict[int, tuple[bytes, int]] = {}  # the id and size of each message object's row
        scheduled = []
        for d in decision.deliveries:
            delivery_id = hasher.of("delivery", tenant, "event", event.kind, event.id, *d.identity)
            destination = hasher.destination(destination_of(d.channel, d.endpoint))
            message_id = None
            if d.message is not None and d.provider is not None:
                if id(d.message) not in stored:
                    content = sealed.MESSAGE.seal(keyring, d.message, tenant, delivery_id)
                    self._messages.append((delivery_id, tenant, content))
                    stored[id(d.message)] = delivery_id, len(content)
                    self.size += len(content)
                message_id, size = stored[id(d.message)]
                if d.status is Status.SCHEDULED:
                    scheduled.append(delivery_id)
                else:
                    route = work.Route(tenant, d.provider, d.lane, destination, self._now)
                    self._queued.append(work.Entry(route, delivery_id, size))
                if event.key is not None:
                    line = hasher.of("line", tenant, event.key, d.channel, d.endpoint)
                    self._turns.append((delivery_id, tenant, line, event.resolved, *event.position))
            self._deliveries.append(
                (
                    *(delivery_id, tenant, event.kind, event.id, event.scope, d.channel, d.lane, d.provider),
                    *(d.rule, d.template, d.status, d.reason, d.detail, d.due_at, d.expires_at),
                    *(hasher.endpoint(d.endpoint), destination, message_id, event.key is not None),
                    sealed.ADDRESSEE.seal(keyring, d.addressee, tenant, delivery_id),
                )
            )
        self.size += 1024 * len(decision.deliveries)
        self._timers += [(decision.release_at, tenant, b"".join(ids)) for ids in work.chunks(scheduled)]
