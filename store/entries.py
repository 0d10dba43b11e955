"""Writes decisions into the ledger, a batch at a time. Each row is in its table's order of columns."""

from collections import Counter
from collections.abc import Container, Iterable
from datetime import datetime
from typing import Any

from ..domain.access import SYSTEM_TENANT
from ..domain.causes import Decision
from ..domain.deliveries import Delivery, Ending, Recall
from ..domain.events import Event, EventOutcome
from ..domain.incidents.records import Alarm, CallOff, Entry, Happening
from ..domain.reasons import Refusal
from ..domain.repairs import GRACE
from ..schema.events import Envelope
from . import incidents, recalls, repairs, sealed, tallies, timers
from .database import Session
from .delivery_rows import DeliveryRows, Rows, delivery_id
from .erasure import tombstones
from .queries import columns
from .timers import Timer, TimerKind

_FLUSH_BYTES = 4 * 1024 * 1024  # roughly, of memory
_REVISED = "received_at id provider status reason detail due_at expires_at held_for digest handling"


class Entries:
    """Rows on their way into the ledger, all of one transaction and one time."""

    def __init__(self, db: Session, revision: int, now: datetime) -> None:
        self._db, self._revision, self._now = db, revision, now
        self.shares: set[str] = set()  # that have new work
        self.endings: Counter[Ending] = Counter()
        self._clear()

    def _clear(self) -> None:
        self._size = 0
        self._events: Rows = []
        self._repeats: Rows = []
        self._dead_letters: Rows = []
        self._letters: list[tuple[str, Envelope]] = []
        self._withdrawals: Rows = []
        self._recalls: list[tuple[str, Recall]] = []
        self._freed: set[bytes] = set()
        self._timeline: list[Entry] = []
        self._call_offs: list[CallOff] = []
        self._alarms: dict[str, Timer] = {}
        self._rows = DeliveryRows(self._db, self._revision, self._now)

    def add_repeat(self, envelope: Envelope, event: Event, received_at: datetime, outcome: EventOutcome) -> None:
        self._repeats.append(self._event_row(envelope, event, received_at, outcome, None))

    def add_dead_letter(
        self,
        envelope: Envelope,
        refusal: Refusal,
        tenant: str | None,
        kind: str | None,
        event_id: str | None,
        *,
        is_ephemeral: bool = False,
    ) -> None:
        tenant = tenant or SYSTEM_TENANT
        row = sealed.letter_row(envelope.stream, envelope.sequence)
        content = None if is_ephemeral else sealed.DEAD_LETTER.seal(self._db.keyring, envelope, tenant, row)
        place = envelope.stream, envelope.consumer, envelope.sequence, envelope.stored_at, self._now
        id = self._db.hasher.of("dead letter", *map(str, place[:3]), str(envelope.stored_at.timestamp()))
        self._dead_letters.append((id, *place, tenant, kind, event_id, refusal.reason, refusal.detail, content))
        if content:
            self._letters.append((tenant, envelope))
            self._size += len(content)

    def add_decision(self, envelope: Envelope, event: Event, decision: Decision) -> None:
        keyring, tenant = self._db.keyring, event.tenant
        record = sealed.EventRecord(decision.event or event, decision.notes)
        content = sealed.EVENT.seal(keyring, record, tenant, sealed.event_row(event.kind, event.id))
        self._events.append(self._event_row(envelope, event, self._now, decision.outcome, content))
        self._size += len(content)
        if (own := decision.withdrawal) is not None:
            about = own.kind, own.scope, own.reason, self._now
            self._withdrawals.append((own.event_id, tenant, own.by_kind, own.by_id, *about))
        self.add_sequel(event, self._now, decision)

    def add_sequel(self, event: Event, received_at: datetime, decision: Decision, known: Container[bytes] = ()) -> None:
        """For an event that has its own row. The deliveries that are `known` exist already, and are not made again."""
        self._rows.add(event, received_at, decision, known)
        self._count(decision.deliveries)
        if decision.recalls or decision.freed:
            self._recalls += ((event.tenant, recall) for recall in decision.recalls)
            self._freed.update(tallies.id_of(self._db.hasher, name) for name in decision.freed)
        if decision.timeline or decision.alarms:
            self._timeline += decision.timeline
            self._call_offs += decision.call_offs
            self._alarms |= {id: self._timer(event.tenant, id, alarm) for id, alarm in decision.alarms}

    def revise(self, tenant: str, received_at: datetime, revised: dict[bytes, Delivery]) -> None:
        self._rows.revise(tenant, received_at, revised)
        self._count(revised.values())

    def id_of(self, event: Event, delivery: Delivery) -> bytes:
        return delivery_id(self._db.hasher, event.tenant, event.kind, event.id, delivery.identity)

    async def flush_if_large(self) -> None:
        if self._size + self._rows.size > _FLUSH_BYTES:
            await self.flush()

    async def flush(self) -> None:
        db, now, new = self._db, self._now, self._rows
        if self._events or new.deliveries:
            await db.run("add_events", events=self._events, messages=new.messages, deliveries=new.deliveries)
        for query, rows in (
            ("add_repeats", self._repeats),
            ("add_turns", new.turns),
            ("add_links", new.links),
            ("add_gathered", new.gathered),
            ("add_withdrawals", self._withdrawals),
            ("add_dead_letters", self._dead_letters),
        ):
            if rows:
                await db.run(query, rows=rows)
        if self._letters:
            await tombstones.scrub_new_letters(db, self._letters)
        if new.joined:
            await db.run("join_links", **columns("received_at link id", new.joined))
        if new.belated:
            await repairs.keep_lingering(db, dict.fromkeys(new.belated, now + GRACE))
        if new.revised:
            await db.run("revise_deliveries", now=now, revision=self._revision, **columns(_REVISED, new.revised))
        exhausted = (entry for entry in self._timeline if entry.what is Happening.EXHAUSTED)
        reports = (Timer(now, TimerKind.EXHAUSTED, e.tenant, now, bytes.fromhex(e.incident)) for e in exhausted)
        await timers.add(db, [*new.timers, *self._alarms.values(), *reports])
        await incidents.add_entries(db, self._timeline)
        # These three come last, since they can be about the rows above.
        self.endings.update(await recalls.apply(db, self._recalls, now))
        self.endings.update(await recalls.call_off(db, self._call_offs, now))
        await timers.wake_inhibited(db, self._freed, now)
        self.shares |= await new.queue.file(db, now)
        self._clear()

    def _timer(self, tenant: str, incident: str, alarm: Alarm) -> Timer:
        hold = alarm.held_for, self._revision, tallies.id_of(self._db.hasher, alarm.tally) if alarm.tally else None
        return Timer(alarm.at, TimerKind.INCIDENT, tenant, alarm.at, bytes.fromhex(incident), 1, *hold)

    def _count(self, deliveries: Iterable[Delivery]) -> None:
        for delivery in deliveries:
            if delivery.status.final:
                self.endings[delivery.provider, delivery.status, delivery.reason] += 1

    def _event_row(
        self, envelope: Envelope, event: Event, received_at: datetime, outcome: EventOutcome, content: bytes | None
    ) -> tuple[Any, ...]:
        return (
            received_at, envelope.sequence, envelope.stored_at, self._revision, envelope.stream,
            event.tenant, event.kind, event.id, event.scope, event.severity, outcome, content,
            self._db.hasher.key(event.tenant, event.key) if event.key else None,
        )  # fmt: skip
