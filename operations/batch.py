"""Routes some events within one transaction."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from ..domain.catalogue import Catalogue
from ..domain.causes import Decision
from ..domain.decide import decide
from ..domain.erasure.decisions import without_the_erased
from ..domain.events import Event, EventOutcome
from ..domain.incidents.records import Incident
from ..domain.proposals import Proposal, propose, tenant_of
from ..domain.reasons import CONFLICT, Reason, Refusal
from ..runtime import metrics
from ..runtime.logs import describe, log
from ..runtime.tasks import in_turns
from ..runtime.traces import SPANS
from ..schema.events import Envelope, Unreadable, substance
from ..store import routing
from ..store.database import Session
from ..store.entries import Entries
from ..store.routing import Original
from ..store.states import Loader
from .endings import report_endings
from .route_spans import RouteSpans

_FLUSH_SECONDS = 0.02  # of deciding, before the other loops get a turn


class Arrival(NamedTuple):
    envelope: Envelope
    event: Event | Unreadable


Reader = Callable[[Envelope], Event]


def read_arrival(read: Reader, envelope: Envelope) -> Arrival:
    try:
        return Arrival(envelope, read(envelope))
    except Unreadable as refusal:
        return Arrival(envelope, refusal)
    except Exception as error:
        return Arrival(envelope, Unreadable(internal_fault(error), None, None, None))


class Batch:
    def __init__(self, db: Session, catalogue: Catalogue, entries: Entries, now: datetime) -> None:
        self._db, self._catalogue, self._now = db, catalogue, now
        self.entries = entries
        self.outcomes: Counter[EventOutcome] = Counter()
        self._loader = Loader(db, catalogue, now)
        self._spans = RouteSpans(now) if SPANS.are_exported else None
        self.refusals: list[Refusal] = []

    async def route(self, arrivals: Sequence[Arrival]) -> None:
        if self._spans:
            arrivals = [Arrival(envelope, self._spans.begin(envelope, read)) for envelope, read in arrivals]
        admitted = [(envelope, event) for envelope, read in arrivals if (event := self._admit(envelope, read))]
        fingerprints = [self._db.hasher.of_bytes(substance(event)) async for _, event in in_turns(admitted)]
        firsts: dict[routing.Identity, bytes] = {}
        for (_, event), fingerprint in zip(admitted, fingerprints, strict=True):
            firsts.setdefault(event.identity, fingerprint)
        await self._loader.lock_tenants_of([event for _, event in admitted])
        originals = await routing.remember(self._db, firsts, self._now)
        await self._loader.start([event for _, event in admitted if event.identity not in originals], are_new=True)

        envelopes, proposals, flush_at = [], [], time.monotonic() + _FLUSH_SECONDS
        for (envelope, event), fingerprint in zip(admitted, fingerprints, strict=True):
            if (original := originals.get(identity := event.identity)) is not None:
                self._note_repeat(envelope, event, original, same=original.fingerprint == fingerprint)
                continue
            originals[identity] = Original(self._now, fingerprint)
            try:
                proposals.append(propose(self._catalogue, self._loader.state, event, self._now))
                envelopes.append(envelope)
            except Exception as error:
                self._enter(envelope, event, self._failure(envelope, event, error))
            if time.monotonic() > flush_at:
                await self._decide(envelopes, proposals)
                envelopes, proposals, flush_at = [], [], time.monotonic() + _FLUSH_SECONDS
        await self._decide(envelopes, proposals)
        await self._loader.keep()

    @property
    def incidents(self) -> list[Incident]:
        """That its events joined, in their order."""
        state = self._loader.state
        return [state.incidents[id] for id in state.changed_incidents]

    async def prepare(self, proposals: list[Proposal]) -> None:
        await self._loader.prepare(proposals)

    async def _decide(self, envelopes: list[Envelope], proposals: list[Proposal]) -> None:
        await self.prepare(proposals)
        for envelope, proposal in zip(envelopes, proposals, strict=True):
            try:
                decision = decide(self._catalogue, self._loader.state, proposal, self._now)
            except Exception as error:
                if self._loader.state.incidents:  # one may be half changed, so nothing of the batch can be kept
                    raise
                decision = self._failure(envelope, proposal.event, error)
            self._enter(envelope, proposal.event, decision)
            await self.entries.flush_if_large()
        await self.entries.flush()

    def _enter(self, envelope: Envelope, event: Event, decision: Decision) -> None:
        self._count(envelope, decision.outcome, len(decision.deliveries))
        self.entries.add_decision(envelope, event, decision)

    def _failure(self, envelope: Envelope, event: Event, error: Exception) -> Decision:
        self._bury(envelope, error if isinstance(error, Refusal) else internal_fault(error), event)
        return without_the_erased(self._loader.state, event, Decision(EventOutcome.DEAD_LETTER))

    def _note_repeat(self, envelope: Envelope, event: Event, original: Original, *, same: bool) -> None:
        outcome = EventOutcome.DUPLICATE if same else EventOutcome.CONFLICT
        self.entries.add_repeat(envelope, event, original.received_at, outcome)
        self._count(envelope, outcome)
        if not same:
            self._bury(envelope, CONFLICT, event)

    def _count(self, envelope: Envelope, outcome: EventOutcome, deliveries: int = 0) -> None:
        self.outcomes[outcome] += 1
        if self._spans:
            self._spans.note(envelope, outcome=outcome, deliveries=deliveries)

    def report(self) -> None:
        if self._spans:
            self._spans.end()
        for outcome, count in self.outcomes.items():
            metrics.EVENTS.labels(outcome).inc(count)
        report_endings(self.entries.endings)
        for reason, count in Counter(refusal.reason for refusal in self.refusals).items():
            log.warning("dead letters", reason=reason.value, count=count)

    def _admit(self, envelope: Envelope, event: Event | Unreadable) -> Event | None:
        """What is refused here does not use up its id, so it can be put right and published again."""
        try:
            if isinstance(event, Event):
                tenant_of(self._catalogue, event)
                return event
            self._bury(envelope, event, event)
        except Refusal as refusal:
            self._bury(envelope, refusal, event)
        self._count(envelope, EventOutcome.DEAD_LETTER)
        return None

    def _bury(self, envelope: Envelope, refusal: Refusal, event: Event | Unreadable) -> None:
        is_ephemeral = self._catalogue.is_ephemeral(event.tenant or "", event.kind or "")
        self.entries.add_dead_letter(envelope, refusal, event.tenant, event.kind, event.id, is_ephemeral=is_ephemeral)
        self.refusals.append(refusal)
        if self._spans:
            self._spans.note(envelope, reason=refusal.reason)


def internal_fault(error: Exception) -> Refusal:
    log.error("a message could not be routed", exc_info=error)
    return Refusal(Reason.INTERNAL_ERROR, f"a fault in Tocsin: {describe(error)}")
