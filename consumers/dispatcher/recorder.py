"""Turns finished attempts into ledger entries and circuit changes, and commits them together."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from ...domain.circuits import Breaker, Circuit, Sent, Trip, is_fault, next_probe
from ...domain.claims import Claim
from ...domain.deliveries import Lane, Status
from ...domain.inbox import Note
from ...domain.outcomes import Outcome, Result
from ...domain.retry import History, Terms, after_attempt, uses_a_try
from ...runtime import metrics
from ...runtime.logs import log
from ...store import circuits, inbox, sending, suppressions
from ...store.sending import Attempt, DeliveryChange
from ..context import Context
from .backlog import Ticket

_NO_HISTORY = History()


@dataclass(slots=True)
class Finished:
    """An attempt that has ended, and is not yet in the ledger."""

    ticket: Ticket
    claim: Claim
    outcome: Outcome
    at: datetime
    endpoint: bytes | None  # None for the attempt of a lost worker, which says nothing about the far end
    note: Note | None = None  # for an inbox
    queued_at: datetime | None = None  # if that was later than its event was routed


class Recorder:
    def __init__(self, context: Context, provider: str, terms: Terms, peers: Sequence[str]) -> None:
        self._context, self._provider, self._terms, self._peers = context, provider, terms, peers
        self._threads: bool = context.config.providers[provider].threads
        self._breaker = Breaker(terms.policy, terms.lane)

    async def record(self, finished: Sequence[Finished]) -> tuple[list[DeliveryChange], set[bytes]]:
        """Keeps trying until it is done. Returns a change for each, and the ids of those that were overtaken."""
        failed = [item.ticket.ref for item in finished if item.outcome.result is not Result.ACCEPTED]
        histories = (
            await self._context.troubles.persist("read attempts", partial(self._histories, failed)) if failed else {}
        )

        changes, trips, probes = [], [], []
        for item in finished:
            ticket, outcome, trip = item.ticket, item.outcome, None
            history = histories.get(ticket.ref.id, _NO_HISTORY)
            if item.endpoint is not None:
                sent = Sent(ticket.ref.id, item.endpoint, ticket.parcel.work.destination)
                trip = self._breaker.observe(outcome, history, sent, item.at)
            if trip is not None:
                trips.append(trip)
            if ticket.probing is not None:
                probes.append((ticket.probing, outcome))
            counted = uses_a_try(outcome, circuit_open=trip is not None or ticket.probing is not None)
            next_ = after_attempt(self._terms, outcome, history, item.at, counted=counted, chance=random.random())
            changes.append(DeliveryChange(ticket.ref, next_, item.claim, Attempt(outcome, counted, item.at)))

        if trips or probes:
            await self._context.troubles.persist("update circuits", partial(self._update_circuits, trips, probes))
        if self._threads or any(item.outcome.gone for item in finished):
            await self._context.troubles.persist("note what was learnt", partial(self._note_addresses, finished))
        overtaken = await self.commit(changes, [item.note for item in finished if item.note])
        pipeline_time = metrics.PIPELINE_TIME.labels(self._terms.lane)
        for item in finished:
            if item.outcome.result is Result.ACCEPTED and (ref := item.ticket.ref).id not in overtaken:
                pipeline_time.observe((item.at - (item.queued_at or ref.received_at)).total_seconds())
        return changes, overtaken

    async def commit(self, changes: Sequence[DeliveryChange], notes: Sequence[Note] = ()) -> set[bytes]:
        overtaken = await self._context.troubles.persist("record outcomes", partial(self._write, changes, notes))
        self._report(changes, overtaken)
        return overtaken

    async def _histories(self, refs: Sequence[sending.Ref]) -> dict[bytes, History]:
        async with self._context.store.session() as db:
            return await sending.histories(db, refs)

    async def _write(self, changes: Sequence[DeliveryChange], notes: Sequence[Note]) -> set[bytes]:
        """A delivery becomes `sent` only once, and its note is stored just then."""
        context, now = self._context, self._context.clock.now()
        async with context.store.transaction() if notes else context.store.session() as db:
            overtaken = await sending.record(db, self._provider, context.lease.worker, changes, now)
            if notes := [note for note in notes if note.delivery_id not in overtaken]:
                await inbox.file(db, notes, now)
            return overtaken

    async def _note_addresses(self, finished: Sequence[Finished]) -> None:
        """Before the outcomes, so that the next delivery to each address finds it."""
        now = self._context.clock.now()
        gone = [(item.ticket.ref, item.outcome.result) for item in finished if item.outcome.gone]
        accepted = (item for item in finished if item.outcome.result is Result.ACCEPTED)
        async with self._context.store.session() as db:
            await suppressions.add(db, gone, now)
            if self._threads:
                await sending.keep_threads(db, self._provider, [(i.ticket.ref.id, i.outcome.thread) for i in accepted])

    async def _update_circuits(self, trips: list[Trip], probes: list[tuple[Circuit, Outcome]]) -> None:
        now, lane = self._context.clock.now(), self._terms.lane
        async with self._context.store.session() as db:
            for circuit, outcome in probes:
                if not circuit.closes_on(outcome):
                    probe_at = next_probe(self._terms.policy, lane, outcome, circuit.probes + 1, now)
                    faulted = is_fault(outcome, circuit.probes + 1)
                    await circuits.fail_probe(db, circuit.id, probe_at, faulted=faulted)
                    if faulted and not circuit.faulted and (self._peers or lane is Lane.PAGE):
                        await circuits.free_stalled(db, [self._provider])
                elif await circuits.close(db, circuit.id):
                    log.info("circuit closed", provider=self._provider, lane=lane.value)
                    if circuit.faulted and circuit.whole and self._peers:
                        await circuits.free_stalled(db, self._peers)
            for reason in await circuits.trip(db, self._provider, lane, trips, now) if trips else ():
                log.warning("circuit opened", provider=self._provider, lane=lane.value, reason=reason)

    def _report(self, changes: Sequence[DeliveryChange], overtaken: set[bytes]) -> None:
        results = Counter(change.attempt.outcome.result for change in changes if change.attempt)
        for result, count in results.items():
            metrics.ATTEMPTS.labels(self._provider, result).inc(count)

        moved = [change for change in changes if change.ref.id not in overtaken] if overtaken else changes
        for status, count in Counter(change.transition.status for change in moved).items():
            if status.final:
                metrics.DELIVERIES.labels(self._provider, status).inc(count)

        send_time = metrics.SEND_TIME.labels(self._provider)
        for change in moved:
            next_, attempt = change.transition, change.attempt
            if attempt and change.claim:
                send_time.observe((attempt.finished_at - change.claim.at).total_seconds())
            if next_.status.final and next_.status is not Status.SENT:
                log.warning(
                    "not sent",
                    delivery=change.ref.id.hex(),
                    tenant=change.ref.tenant,
                    provider=self._provider,
                    status=next_.status.value,
                    reason=next_.reason,
                    detail=next_.detail,
                )
