"""One tenant's pipeline in memory. It does with each decision what the router, the scheduler and the store do.

Every send succeeds at once, unless its address is suppressed.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime

from msgspec import structs

from ..catalogue import Catalogue
from ..causes import Closing, Command, Decision, DigestItem, Due, Link, Look
from ..decide import decide
from ..deliveries import Delivery, Lane, Recall, Status
from ..digests import DIGEST_KIND
from ..events import Event, Phase
from ..incidents.follow_ups import digest_lines
from ..incidents.records import CallOff, Happening
from ..incidents.seats import members_of
from ..noise.holds import RESTS_ON
from ..noise.tallies import TallyName
from ..proposals import is_counted, propose, tenant_of
from ..reasons import Reason
from ..sections import Section
from ..state import State
from ..withdrawals import Namesake
from .agenda import Agenda, Subject, Summons, Timer
from .forgetting import Forgetting
from .notices import Notices
from .parcels import Chain, OpenDigest, Parcel, Unsent
from .surroundings import ChoicesSoFar, Surroundings

_ANSWERED = (Reason.ACKNOWLEDGED, Reason.ALREADY_RESOLVED, Reason.ESCALATION_STOPPED, Reason.CALLED_OFF)


class World:
    """`observe` gets each parcel once, when it is final. One that is `hurried` has no resolve wait for its firing."""

    def __init__(
        self,
        catalogue: Catalogue,
        now: datetime,
        observe: Callable[[Parcel], None],
        surroundings: Surroundings,
        *,
        hurried: bool = False,
    ) -> None:
        self.catalogue, self.now = catalogue, now
        self._observe, self._surroundings, self._hurried = observe, surroundings, hurried
        self.state = State(choices=ChoicesSoFar(surroundings, lambda: self.now) if surroundings.has_choices else {})
        self.state.tombstones = dict(surroundings.tombstones)
        self.forgetting = Forgetting()
        self._agenda, self._unsent, self._notices = Agenda(), Unsent(), Notices()
        # What is decided at one instant was one transaction, and can still be taken back within it.
        self._outbox: list[Parcel] = []
        self._digests: dict[bytes, OpenDigest] = {}
        self._opened_by: dict[tuple[str, str, str], list[str]] = {}  # ids of incidents

    def take(self, event: Event, *, is_shared: bool = False) -> list[str]:
        """Routes an event now, and returns the names of the rules that matched. Raises Refusal."""
        state = self.state
        if earlier := event.replaces or event.cancels:
            state.namesakes = {(event.tenant, earlier.id): self._namesakes(earlier.id)}
        proposal = propose(self.catalogue, state, event, self.now)
        if event.status is Phase.FIRING:
            decision = decide(self.catalogue, state, proposal, self.now)
        else:
            with self._told_of(self.incidents_of(event), gathers=is_counted(proposal.tenant, event)):
                decision = decide(self.catalogue, state, proposal, self.now)
        for entry in decision.timeline:
            if entry.what is Happening.OPENED:
                self._opened_by.setdefault(event.identity, []).append(entry.incident)
                state.notices.pop(entry.incident, None)
        self._enter(event, self.now, decision, is_shared)
        return proposal.matched

    def look(self, cause: Look | Command) -> None:
        """Raises Untimely for a command that cannot be obeyed."""
        with self._told_of([cause.incident], gathers=False):
            proposal = propose(self.catalogue, self.state, cause, self.now)
            decision = decide(self.catalogue, self.state, proposal, self.now)
        self._enter(proposal.event, proposal.received_at, decision, False)

    def revise(self, catalogue: Catalogue, sections: Collection[Section]) -> None:
        """Whatever is held by something in those sections is decided again."""
        self.catalogue = catalogue
        reasons = [reason for reason, bases in RESTS_ON.items() if any(basis in sections for basis in bases)]
        self._agenda.wake_held_for(reasons, self.now)

    def step_towards(self, until: datetime) -> bool:
        """Sends what is queued, and fires one timer. Returns False once the clock is there and none is due."""
        if self._outbox:
            queued, self._outbox = self._outbox, []
            for parcel in queued:
                self._send(parcel)
        if (due := self._agenda.take_due(until)) is None:
            self.now = max(self.now, until)
            return False
        at, subject = due
        self.now = max(self.now, at)
        match subject:
            case Summons():
                self._summon(subject)
            case OpenDigest():
                self._close(subject)
            case Chain():
                self._fall_back(subject)
            case _:
                self._release(subject)
        return True

    def incidents_of(self, event: Event) -> list[str]:
        """The ids of those that it opened, or that its problem is firing in."""
        state, members = self.state, members_of(tenant_of(self.catalogue, event), event)
        records = filter(None, (state.keys.get((event.tenant, member)) for member in members))
        firing_in = (id for record in records for id in record.firing_within_reach_of(event))
        ids = dict.fromkeys((*self._opened_by.get(event.identity, ()), *firing_in))
        return [id for id in ids if id in state.incidents]

    @property
    def unsent(self) -> list[Parcel]:
        return [*self._outbox, *self._unsent]

    def unfinished_events(self) -> Iterator[tuple[str, str]]:
        """The kind and id of each that may still send something."""
        leads = (incident.lead for incident in self.state.incidents.values() if incident.resolved_at is None)
        yield from ((event.kind, event.id) for event in (*leads, *(parcel.event for parcel in self.unsent)))
        yield from ((DIGEST_KIND, id.hex()) for id in self._digests)

    @property
    def size(self) -> int:
        """Roughly, how many things it holds."""
        state = self.state
        return len(state.keys) + len(state.incidents) + len(state.tallies.known) + len(self._agenda) + len(self._unsent)

    def forget(self) -> None:
        self.forgetting.sweep(self.state, self.unsent, self.now)
        incidents = self.state.incidents
        self._notices.keep(incidents)
        self._opened_by = {name: ids for name, ids in self._opened_by.items() if any(id in incidents for id in ids)}
        self._agenda.keep(self._is_needed)

    def _is_needed(self, subject: Subject) -> bool:
        if isinstance(subject, Summons):
            incident = self.state.incidents.get(subject.incident)
            return incident is not None and subject.alarm_at in (None, incident.alarm and incident.alarm.at)
        return not isinstance(subject, list) or not all(parcel.status.final for parcel in subject)

    # What a decision needs, beyond the state that it keeps up itself.

    def _namesakes(self, event_id: str) -> list[Namesake]:
        """Only those with something left to take back."""
        self._empty_outbox()
        parcels = self._unsent.of_events_called(event_id)
        return list(dict.fromkeys(Namesake(p.event.kind, p.event.scope, p.received_at) for p in parcels))

    @contextmanager
    def _told_of(self, ids: Collection[str], *, gathers: bool) -> Iterator[None]:
        """A resolve joins the digests that told of its firing only where the service would have them locked."""
        state, known = self.state, self.state.tallies.known
        if ids:
            self._empty_outbox()
        state.notices = {id: self._notices.of(state.incidents[id], self._unsent.of_incident(id)) for id in ids}
        lines = {line for id in ids for line in digest_lines(self.catalogue, state.incidents[id], state.notices[id])}
        known |= {line: known.get(line) for line in lines}
        hidden = {} if gathers else {line: known.pop(line) for line in lines}
        try:
            yield
        finally:
            known |= hidden
            state.notices = {}

    def _empty_outbox(self) -> None:
        """They still go at this instant, and meanwhile they can be found."""
        for parcel in self._outbox:
            self._unsent.add(parcel)
            self._agenda.add(self.now, Timer([parcel]))
        self._outbox = []

    # What becomes of a decision.

    def _enter(
        self, event: Event, received_at: datetime, decision: Decision, is_shared: bool, taken: Chain | None = None
    ) -> None:
        self.state.tallies.changed.clear()  # as after a commit: each decision goes through them for the erased
        parcels = [Parcel(event, received_at, d, d.status, d.reason, self.now, is_shared) for d in decision.deliveries]
        if taken or any(delivery.fallbacks for delivery in decision.deliveries):
            parcels = self._chain(parcels, taken.siblings if taken else {})
        self._place(parcels)
        for id, alarm in decision.alarms:
            self._agenda.add(alarm.at, Timer(Summons(id, alarm.at), alarm.held_for, alarm.tally))
        for recall in decision.recalls:
            self._recall(recall)
        for call_off in decision.call_offs:
            self._call_off(call_off)
        if decision.freed:
            self._agenda.wake_inhibited(decision.freed, self.now)

    def _chain(self, parcels: list[Parcel], siblings: dict[tuple[str, ...], Parcel]) -> list[Parcel]:
        """Returns those that the event does not have already."""
        new, chains = [], {}
        for parcel in parcels:
            member, fallbacks = siblings.setdefault(parcel.delivery.identity, parcel), parcel.delivery.fallbacks
            if member is parcel:
                new.append(parcel)
            if fallbacks:
                if fallbacks not in chains:
                    chains[fallbacks] = Chain(fallbacks, [], siblings)
                chains[fallbacks].members.append(member)
                member.chain = member.chain or chains[fallbacks]
                if member is not parcel:
                    self._agenda.add(self.now, Timer(chains[fallbacks]))
        return new

    def _place(self, parcels: Iterable[Parcel]) -> None:
        """Each according to the status that it has just been given."""
        later: dict[tuple[datetime, str | None, TallyName | None], list[Parcel]] = defaultdict(list)
        for parcel in parcels:
            d = parcel.delivery
            if parcel.status is Status.QUEUED and (d.due_at <= self.now or self._hurried):
                self._outbox.append(parcel)
            elif not parcel.status.final:
                self._unsent.add(parcel)
                due_at = min(d.due_at, d.expires_at or d.due_at)
                later[due_at, d.reason if d.is_held else None, d.tally].append(parcel)
            elif parcel.status is Status.DIGESTED:
                self._gather(parcel)
            else:
                self._conclude(parcel)
        for (due_at, held_for, tally), together in later.items():
            self._agenda.add(due_at, Timer(together, held_for, tally))

    def _gather(self, parcel: Parcel) -> None:
        place = parcel.delivery.place
        assert place
        id = self._surroundings.hash("digest", *place.line, *place.first)
        digest = self._digests.setdefault(id, OpenDigest(id, place.line, {}))
        self._unsent.add(parcel)
        if dropped := digest.add(parcel):
            self._conclude(dropped)
        if place.sets_time:
            self._agenda.add(parcel.delivery.due_at, Timer(digest))

    def _recall(self, recall: Recall) -> None:
        for parcel in self._unsent.of_events_called(recall.event_id):
            if recall.identity is None:
                is_meant = parcel.delivery.incident is None  # only an answer calls those off
            else:
                is_meant = parcel.status is Status.SCHEDULED and parcel.delivery.identity == recall.identity
            if is_meant and parcel.event.kind == recall.kind:
                self._end(parcel, recall.ending.status, recall.ending.reason)

    def _call_off(self, call_off: CallOff) -> None:
        for parcel in self._unsent.of_incident(call_off.incident):
            d = parcel.delivery
            serial = d.incident and d.incident.firing_serial
            if serial and serial < call_off.before and (d.lane is Lane.PAGE or not call_off.pages_only):
                self._end(parcel, call_off.ending.status, call_off.ending.reason)

    # The end of a parcel.

    def _send(self, parcel: Parcel) -> None:
        d, now = parcel.delivery, self.now
        if d.expires_at and d.expires_at <= now:
            self._end(parcel, Status.EXPIRED, Reason.EXPIRED)
        elif self._surroundings.is_suppressed(d.channel, d.endpoint, now):
            self._end(parcel, Status.SUPPRESSED, Reason.ADDRESS_SUPPRESSED)
        elif d.incident and self._is_called_off(d):
            self._end(parcel, Status.CANCELLED, Reason.CALLED_OFF)
        else:
            parcel.status, parcel.reason, parcel.at = Status.SENT, None, now
            self._conclude(parcel)

    def _is_called_off(self, d: Delivery) -> bool:
        if not d.incident or not d.incident.firing_serial or not (incident := self.state.incidents.get(d.incident.id)):
            return False
        return d.incident.firing_serial < (incident.pages_from if d.lane is Lane.PAGE else incident.told_from)

    def _end(self, parcel: Parcel, status: Status, reason: str | None) -> None:
        """For one that was waiting. As by the ledger's triggers, its fallback and its incident are looked at."""
        parcel.status, parcel.reason, parcel.at = status, reason, self.now
        if parcel.digest:
            parcel.digest.take_out(parcel)
        if parcel.chain and status is not Status.CANCELLED:
            self._agenda.add(self.now, Timer(parcel.chain))
        if (mention := parcel.delivery.incident) and mention.firing_serial and reason not in _ANSWERED:
            self._agenda.add(self.now, Timer(Summons(mention.id)))
        self._conclude(parcel)

    def _conclude(self, parcel: Parcel) -> None:
        self._unsent.discard(parcel)
        if parcel.delivery.incident and parcel.delivery.incident.firing_serial:
            self._notices.add(parcel)
        self._observe(parcel)

    # Timers.

    def _release(self, parcels: list[Parcel]) -> None:
        for parcel in parcels:
            if parcel.status is Status.QUEUED:
                self._send(parcel)
        if not (held := {parcel.id: parcel for parcel in parcels if parcel.status is Status.SCHEDULED}):
            return
        first = next(iter(held.values()))
        stored = {id: structs.replace(parcel.delivery, fallbacks=(), tally=None) for id, parcel in held.items()}
        self.state.waiting = {id: parcel.waiting for id, parcel in held.items()}
        decision = decide(self.catalogue, self.state, Due(stored, first.delivery.event, first.received_at), self.now)
        going_on = []
        for id, delivery in decision.revised.items():
            parcel = held[id]
            self._unsent.discard(parcel)
            parcel.delivery, parcel.status, parcel.reason, parcel.at = (
                delivery,
                delivery.status,
                delivery.reason,
                self.now,
            )
            if delivery.message is None:
                self._end(parcel, delivery.status, delivery.reason)
            else:
                going_on.append(parcel)
        self._place(going_on)
        self._enter(first.event, first.received_at, decision, first.is_shared)

    def _close(self, digest: OpenDigest) -> None:
        if self._digests.pop(digest.id, None) is None or not digest.items:
            return
        parcels = {parcel.id: parcel for parcel in digest.items}
        items = [
            DigestItem(id, parcel.received_at, parcel.delivery, _as_item(parcel)) for id, parcel in parcels.items()
        ]
        decision = decide(self.catalogue, self.state, Closing(digest.id.hex(), items, digest.count), self.now)
        for id, parcel in parcels.items():
            if dropped := decision.revised.get(id):
                self._end(parcel, dropped.status, dropped.reason)
            else:
                self._conclude(parcel)
        if decision.event:
            self._enter(decision.event, self.now, decision, False)

    def _fall_back(self, chain: Chain) -> None:
        """Only after a parcel has come to nothing: one that can be sent never waits for `fallback_after`."""
        if chain.is_taken:
            return
        first = chain.members[0]
        self.state.waiting = {parcel.id: parcel.waiting for parcel in chain.members}
        link = Link(list(self.state.waiting), chain.fallbacks, first.event, first.received_at)
        decision = decide(self.catalogue, self.state, link, self.now)
        chain.is_taken = bool(decision.deliveries)
        self._enter(first.event, first.received_at, decision, first.is_shared, chain)

    def _summon(self, summons: Summons) -> None:
        if incident := self.state.incidents.get(summons.incident):
            if incident.alarm and incident.alarm.at == summons.alarm_at:
                incident.alarm = None
            self.look(Look(incident.id))


def _as_item(parcel: Parcel) -> Event:
    """Only a digest's own template is given the data."""
    digest = parcel.delivery.handling.digest
    return parcel.event if digest and digest.template else parcel.delivery.event
