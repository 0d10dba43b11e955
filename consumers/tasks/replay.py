"""A step of a replay: reads on in its stream, decides those events again, and commits what they are owed."""

import time
from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from ...bus import ranges
from ...domain.catalogue import Catalogue
from ...domain.decide import decide
from ...domain.deliveries import Delivery
from ...domain.events import Event, EventOutcome
from ...domain.incidents.belated import possible_ids
from ...domain.proposals import Proposal, propose
from ...domain.reasons import Reason, Refusal
from ...domain.replay import Fate, Replay, Replayed
from ...operations.batch import Arrival, Batch
from ...operations.endings import report_endings
from ...schema.cloud_events import read_any_event
from ...schema.errors import NotFound
from ...schema.events import SUBJECT_PREFIX, Envelope, Unreadable
from ...schema.replays import ReplayState, Stretch
from ...schema.tasks import TaskReport
from ...store import journal_notes, partitions, replays, restores, suppressions, unentered
from ...store.catalogue import Revision
from ...store.database import Session
from ...store.entries import Entries
from ...store.states import Loader
from ..context import Context
from . import replay_range

_MOST_AT_ONCE = 1000  # messages of the stream
_PLANNING_SECONDS = 0.05  # of one step, since live events wait for it
_BURST_SECONDS = 0.5  # a step sends what its rate allows in this time
_ROUTER_IS_BEHIND = 2000  # events
_FEW, _WATCHED = 10, 200  # deliveries
_LOOK_AGAIN = timedelta(milliseconds=250)
_TALLIES_LAST = timedelta(days=1)

Read = list[tuple[Envelope, Event]]


async def take_step(context: Context, db: Session, report: TaskReport, state: ReplayState) -> timedelta | None:
    if state.stretches is None:
        state.stretches = await replay_range.find(context, db, report, state.terms)
        report.total = _most_left(state.stretches)
    if not state.stretches:
        return None
    revision, stretch, started = await context.catalogue.get(db), state.stretches[0], time.monotonic()
    if report.tenant not in revision.catalogue.tenants:
        raise NotFound(f"the tenant {report.tenant} is no longer in the configuration")
    step = _Step(context, db, revision, report, state, stretch)
    if not await step.read():
        return _LOOK_AGAIN
    sent = await step.take()
    if stretch.next > stretch.last:
        del state.stretches[0]
    report.total = report.done + _most_left(state.stretches)
    rest = 0 if state.terms.dry_run else sent / state.terms.rate - (time.monotonic() - started)
    return timedelta(seconds=max(rest, 0)) if state.stretches else None


def _most_left(stretches: list[Stretch]) -> int:
    """Until a message is read, there is no telling whether it is one of the replay's events."""
    return sum(stretch.last + 1 - stretch.next for stretch in stretches)


class _Recording(Batch):
    """Enters events in the ledger and sends nothing, since the replay does that afterwards."""

    async def prepare(self, proposals: list[Proposal]) -> None:
        await super().prepare(proposals)
        for proposal in proposals:
            proposal.send_nothing()


class _Step:
    def __init__(
        self,
        context: Context,
        db: Session,
        revision: Revision,
        report: TaskReport,
        state: ReplayState,
        stretch: Stretch,
    ) -> None:
        self._context, self._db, self._report, self._state, self._stretch = context, db, report, state, stretch
        self._catalogue: Catalogue = revision.catalogue
        self._terms, self._now, self._counts = state.terms, context.clock.now(), Counter[Fate]()
        self._entries = Entries(db, revision.number, self._now)
        self._loader = Loader(db, revision.catalogue, self._now)
        self._passed_over: list[tuple[int, str]] = []  # a sequence, and why
        self._read: Read = []
        self._without_content: set[int] = set()  # sequences
        self._end, self._is_cut_short = 0, False  # the last sequence that it takes, and whether it read more
        self._selector = state.terms.selector() if state.terms.match else None

    async def read(self) -> bool:
        """False while live events come first. They would also wait behind whatever it queued for a slow provider."""
        context, stretch, state = self._context, self._stretch, self._state
        if await replays.count_queued(self._db, self._report.tenant, state.latest) > max(len(state.latest) // 2, _FEW):
            return False
        start, router = state.recording_at or stretch.next, replay_range.router_of(context, stretch)
        unrouted, backlog = await context.streams.position_of(router)
        if unrouted <= start or backlog > _ROUTER_IS_BEHIND:
            return False
        limit = _MOST_AT_ONCE if state.recording_at else state.at_once
        envelopes = await ranges.read(context.streams, stretch.stream, start, limit, router.subjects)
        await replay_range.check(context, self._db, self._report, self._terms, stretch, start)
        self._end = min(stretch.last, unrouted - 1, envelopes[-1].sequence if envelopes else stretch.last)
        self._read = self._events_in([envelope for envelope in envelopes if envelope.sequence <= self._end])
        return True

    async def take(self) -> int:
        """Returns how many deliveries it made."""
        state, stretch, terms = self._state, self._stretch, self._terms
        if not terms.dry_run:
            await replays.lock_followers(self._db, [self._report.tenant])
        received = await replays.received(self._db, self._report.tenant, self._read)
        if terms.dry_run and None in received:
            noted = await unentered.received(self._db, self._report.id, self._read, self._now)
            received = [known or other for known, other in zip(received, noted, strict=True)]
        absent = [each for each, known in zip(self._read, received, strict=True) if known is None]
        may_be_forgotten = await self._forgetting()
        unknown = [(envelope, event) for envelope, event in absent if not may_be_forgotten(envelope)]
        if state.recording_at or (unknown and stretch.recorded_to < stretch.last):
            await self._record(unknown)
            return 0
        sent = await self._decide(await self._propose(await self._causes(received)))
        self._counts.update(("events", why) for sequence, why in self._passed_over if sequence <= self._end)
        self._report.count_all(self._counts)
        advance, stretch.next = self._end + 1 - stretch.next, self._end + 1
        self._report.done += sum(number for (group, _), number in self._counts.items() if group == "events")
        state.at_once = advance if self._is_cut_short else min(_MOST_AT_ONCE, state.at_once * 9 // 8 + 10)
        return sent

    def _events_in(self, envelopes: list[Envelope]) -> Read:
        source, tenant, found = self._stretch.source, self._report.tenant, []
        read = read_any_event if source is None else replay_range.source_of(self._context, source).read_event
        prefix = "" if source else f"{SUBJECT_PREFIX}{tenant}."
        for envelope in envelopes:
            try:
                event = read(envelope) if envelope.subject.startswith(prefix) else None
            except Unreadable as refusal:
                self._passed_over += [(envelope.sequence, "unreadable")] * (refusal.tenant == tenant)
                continue
            if event and event.tenant == tenant:
                found.append((envelope, event))
        return found

    async def _forgetting(self) -> Callable[[Envelope], bool]:
        """Tells whether retention may have deleted a message's event, with all that was sent for it.

        It is asked for after the ledger is read, since retention can come between the two.
        """
        horizon = await replays.forgotten_to(self._db, self._report.tenant, self._stretch.stream)
        return lambda envelope: horizon is not None and envelope.stored_at <= horizon

    async def _record(self, unknown: Read) -> None:
        """Enters every such event of the range before any is sent, so that resolves and withdrawals are known."""
        if unknown and self._terms.dry_run:
            await unentered.note(self._db, self._report.id, unknown)
        elif unknown:
            await partitions.ensure(self._db, self._now)
            arrivals = [Arrival(*each) for each in unknown]
            await _Recording(self._db, self._catalogue, self._entries, self._now).route(arrivals)
            await restores.add_awaited_resends(self._db, self._report.tenant, [e for _, e in unknown], self._now)
        if unknown:
            self._report.count("events", "added_to_the_ledger", len({event.identity for _, event in unknown}))
        self._state.recording_at = self._end + 1
        if self._end == self._stretch.last:
            self._state.recording_at, self._stretch.recorded_to = None, self._end

    async def _causes(self, received: list[replays.Received | None]) -> list[tuple[int, Replayed]]:
        """Each with its sequence."""
        tenant, report, chosen = self._catalogue.tenants[self._report.tenant], self._report, []
        for (envelope, event), known in zip(self._read, received, strict=True):
            if self._selector and not self._selector.fits(event):
                continue
            if tenant.is_ephemeral(event.kind):
                self._passed_over.append((envelope.sequence, "ephemeral"))
            elif known and known.outcome is None:
                self._passed_over.append((envelope.sequence, "repeat"))
            elif known and known.outcome == EventOutcome.DEAD_LETTER:  # a redrive enters it anew, and sends it all
                self._passed_over.append((envelope.sequence, EventOutcome.DEAD_LETTER))
            else:
                chosen.append((envelope, event, known.at if known else self._now))
                if known and not known.has_content:
                    self._without_content.add(envelope.sequence)
        found = await replays.deliveries(self._db, report.tenant, ((at, event) for _, event, at in chosen))
        shift = report.created_at - self._stretch.starts_at + _TALLIES_LAST
        marks_of = partial(replays.marks_of, self._db.hasher)
        replay = Replay(report.id, marks_of, shift, self._terms.resend, self._state.redirect)
        may_be_forgotten, causes = await self._forgetting(), []
        for envelope, event, at in chosen:
            if (own := found.get((event.kind, event.id), ())) or not may_be_forgotten(envelope):
                causes.append((envelope.sequence, Replayed(replay, event, at, envelope.stored_at, own)))
            else:
                self._passed_over.append((envelope.sequence, "past_retention"))
        return causes

    async def _propose(self, causes: list[tuple[int, Replayed]]) -> list[Proposal]:
        """Ends the step early, once it has enough to send or has taken long enough."""
        loader, events, is_real = self._loader, [cause.event for _, cause in causes], not self._terms.dry_run
        if is_real:
            await loader.lock_tenants_of(events)
        await loader.start(events, lock=is_real, are_new=True)
        if not is_real:
            await unentered.add_to(self._db, self._report.id, loader.state, events, self._now)
        room = self._terms.rate * _BURST_SECONDS if is_real else float("inf")
        proposals, stop_at = [], time.monotonic() + _PLANNING_SECONDS
        for sequence, cause in causes:
            if (cause.event.tenant, cause.event.key) in loader.unreadable_keys:  # it may have been resolved
                self._counts["events", Reason.KEY_MISSING] += 1
                continue
            try:
                proposals.append(proposal := propose(self._catalogue, loader.state, cause, self._now))
                room -= len(proposal.deliveries) + len(proposal.seats)
            except Refusal as refusal:
                self._counts["events", refusal.reason] += 1
            if room <= 0 or time.monotonic() > stop_at:
                self._end, self._is_cut_short = sequence, sequence < self._end
                break
        await loader.prepare(proposals)
        if await suppressions.note_dead_ends(self._db, loader.state, proposals):
            proposals = [propose(self._catalogue, loader.state, each.cause, self._now) for each in proposals]
            await loader.prepare(proposals)
        await loader.read_incidents([id for each in proposals for id in possible_ids(each.event, each.seats)])
        return proposals

    async def _decide(self, proposals: list[Proposal]) -> int:
        entries, made = self._entries, list[tuple[datetime, bytes]]()
        resends: list[tuple[Event, Delivery]] = []
        needed: list[tuple[Replayed, Event]] = []  # by a fallback, a digest or a new wording
        self._counts["events", "read"] += len(proposals)
        for proposal in proposals:
            decision = decide(self._catalogue, self._loader.state, proposal, self._now)
            if not self._terms.dry_run:
                made += ((proposal.received_at, entries.id_of(proposal.event, d)) for d in decision.deliveries)
                resends += ((proposal.event, d) for d in decision.deliveries)
                entries.add_sequel(proposal.event, proposal.received_at, decision)
                await entries.flush_if_large()
                if decision.deliveries and proposal.event.position.sequence in self._without_content:
                    assert isinstance(proposal.cause, Replayed)
                    needed.append((proposal.cause, decision.event or proposal.event))
        self._counts.update(fate for each in proposals if each.record for fate in each.record.fates)
        if self._terms.dry_run:
            await self._loader.keep_tallies_of(self._report.id)
        else:
            await entries.flush()
            await replays.put_back_content(self._db, self._stretch.stream, needed)
            await self._loader.keep()
            await journal_notes.resends(self._db, resends, self._now)
            report_endings(entries.endings)
        self._state.latest = [*self._state.latest, *made][-_WATCHED:]
        return len(made)
