"""The one decision function. The router, scheduler and dispatcher load state, call it, and commit what it returns."""

from datetime import datetime

from . import failover, fallback, order
from .catalogue import Catalogue
from .causes import Closing, Command, Decision, Link, Look, Release, Stall
from .decide_replay import on_replay
from .decide_steps import arrival_of, conclude, end_all, screen, shadowed
from .deliveries import Status
from .digests import close
from .erasure.decisions import without_the_erased
from .events import Event, EventOutcome, Phase
from .fallback import LinkVerdict
from .incidents import commands, escalation, joining, sequels
from .incidents.desk import Desk
from .noise import inhibition
from .once_each import once_with_incidents, origin_of
from .proposals import Proposable, Proposal, propose
from .replay import Replayed
from .routes import routes_of
from .state import KeyRecord, State
from .withdrawals import Namesake, withdrawal_by

Cause = Proposable | Closing | Release | Stall


def decide(catalogue: Catalogue, state: State, cause: Cause | Proposal, now: datetime) -> Decision:
    """Raises Refusal for an event that cannot be planned at all, and Untimely for a command that cannot be obeyed.

    Whoever does not have the whole state in memory calls `propose` first, and loads what the proposal needs.
    """
    if isinstance(cause, Release | Stall):
        return _reroute(catalogue, state, cause, now)
    if isinstance(cause, Closing):
        return shadowed(catalogue.tenants.get(cause.items[0].event.tenant), close(catalogue, state, cause, now))
    proposal = cause if isinstance(cause, Proposal) else propose(catalogue, state, cause, now)
    decision = Decision(notes=proposal.notes, revised=proposal.standing)
    if isinstance(proposal.cause, Event):
        _on_event(catalogue, state, proposal, decision, now)
    elif isinstance(proposal.cause, Replayed):
        on_replay(catalogue, state, proposal, proposal.cause, decision, now)
    elif isinstance(proposal.cause, Link):
        _on_link(state, proposal, proposal.cause, decision, now)
    elif isinstance(proposal.cause, Look | Command):
        _on_incident(catalogue, state, proposal, proposal.cause, decision, now)
    else:
        _on_due(state, proposal, decision, now)
    if state.tombstones:
        without_the_erased(state, proposal.event, decision)
    return shadowed(proposal.tenant, decision)


def _reroute(catalogue: Catalogue, state: State, cause: Release | Stall, now: datetime) -> Decision:
    routes, next_move = routes_of(catalogue), failover.release if isinstance(cause, Release) else failover.fail_over
    open_ = ((id, d) for id in cause.deliveries if (d := state.waiting.get(id)) and not d.status.final)
    return Decision(moves={id: move for id, delivery in open_ if (move := next_move(routes, delivery, now))})


def _on_event(catalogue: Catalogue, state: State, proposal: Proposal, decision: Decision, now: datetime) -> None:
    event = proposal.event
    is_withdrawn = _take_back(state, proposal, decision, now)
    stands = not is_withdrawn and not event.cancels
    record = state.key_of(event) if stands and event.key is not None else None
    if record:
        order.keep_order(record.history, event, proposal.deliveries, now, state.departed)
    screen(proposal, decision)
    if record:
        _note_in_history(state, record, proposal, decision, now)
    has_incident = _join_incidents(catalogue, state, proposal, decision, now, is_withdrawn=is_withdrawn)
    if stands:
        conclude(state, proposal, decision, now)
    _note_faulty_wording(decision)
    if not decision.deliveries and not decision.withdrawal and not has_incident:
        decision.outcome = EventOutcome.NO_RULE_MATCHED


def _note_in_history(state: State, record: KeyRecord, proposal: Proposal, decision: Decision, now: datetime) -> None:
    """The latest event of a key also says what that key inhibits."""
    event = proposal.event
    is_latest = all(seen.position < event.position for seen in record.history.values())
    is_latest = is_latest and (record.firing is None or record.firing < event.position)
    record.history = order.with_event(record.history, event, decision.deliveries, now)
    fires_now = event.status is Phase.FIRING and not proposal.is_for_later
    if is_latest and (fires_now or event.status is Phase.RESOLVED):
        record.firing = event.position if fires_now else None
        record.inhibits, freed = inhibition.note(proposal.tenant, state.tallies, event, record.inhibits, now, now)
        decision.freed += freed


def _note_faulty_wording(decision: Decision) -> None:
    for page in decision.deliveries:
        if page.message and page.detail and page.status is Status.QUEUED:
            note = f"{origin_of(page)} used the built-in wording, so as not to lose a page: {page.detail}"
            if note not in decision.notes[-1:]:
                decision.notes.append(note)


def _join_incidents(
    catalogue: Catalogue, state: State, proposal: Proposal, decision: Decision, now: datetime, *, is_withdrawn: bool
) -> bool:
    """Returns whether the event belongs to any. Once withdrawn or expired, it opens only what must be acknowledged."""
    event, seats, is_firing = proposal.event, proposal.seats, proposal.event.status is Phase.FIRING
    if event.cancels or (is_firing and not seats and not state.incidents):
        return False
    arrival, own = arrival_of(catalogue, state, proposal, now), len(decision.deliveries)
    if is_withdrawn or (is_firing and event.expires_at and event.expires_at <= now):
        belongs = bool(joining.join(arrival, {seat: seats[seat] for seat in seats if seat.must_acknowledge}, decision))
    elif is_firing:
        belongs = joining.on_firing(arrival, seats, decision)
    else:
        belongs = sequels.on_sequel(arrival, decision)
    if 0 < own < len(decision.deliveries):
        decision.deliveries = once_with_incidents(decision.deliveries, decision.notes)
    return belongs


def _on_incident(
    catalogue: Catalogue, state: State, proposal: Proposal, cause: Look | Command, decision: Decision, now: datetime
) -> None:
    desk = Desk(catalogue, proposal.tenant, state, state.incidents[cause.incident], proposal.event, now)
    if isinstance(cause, Command):
        commands.obey(desk, cause)
    else:
        escalation.advance(desk)
    desk.close(decision)


def _take_back(state: State, proposal: Proposal, decision: Decision, now: datetime) -> bool:
    """Withdraws the event that this one names. Returns whether this one has been withdrawn itself."""
    event, name = proposal.event, (proposal.event.tenant, proposal.event.id)
    if name in state.namesakes:
        state.namesakes[name].append(Namesake(event.kind, event.scope, now))
    if own := withdrawal_by(event):
        state.withdrawals.setdefault((event.tenant, own.event_id), []).append(own)
        decision.withdrawal, decision.freed = own, inhibition.take_back(event.tenant, state.tallies, own, now)
        decision.recalls = own.recalls(state.namesakes.get((event.tenant, own.event_id), []))
        what = "whatever has not gone yet of" if decision.recalls else "in advance, since it has not arrived,"
        decision.notes.append(f"it takes back {what} the event {own.event_id}")
    return bool(state.withdrawals) and end_all(proposal.deliveries, state.withdrawn(event))


def _on_due(state: State, proposal: Proposal, decision: Decision, now: datetime) -> None:
    if proposal.event.tracks_key:
        for delivery in (*proposal.standing.values(), *proposal.deliveries):
            if delivery.incident is None:
                order.end_if_overtaken(state.key_of(proposal.event).history, proposal.event, delivery)
    screen(proposal, decision)
    conclude(state, proposal, decision, now)


def _on_link(state: State, proposal: Proposal, link: Link, decision: Decision, now: datetime) -> None:
    event, waiting = proposal.event, {id: state.waiting[id] for id in link.deliveries if id in state.waiting}
    if proposal.verdict is LinkVerdict.LOOK_AGAIN:
        decision.again_at = now + fallback.LOOK_AGAIN
    elif proposal.verdict is LinkVerdict.STAY:
        decision.again_at = fallback.put_off_until(link.fallbacks, waiting.values(), now)
    if not proposal.deliveries:
        return
    end_all(proposal.deliveries, state.obsolete(event))
    screen(proposal, decision)
    if event.tracks_key:
        record = state.key_of(event)
        record.history = order.note_fallback(record.history, event, decision.deliveries)
    conclude(state, proposal, decision, now)
    # A message that is late is better than none.
    if proposal.verdict is LinkVerdict.GO_ON_INSTEAD and any(d.status is Status.QUEUED for d in decision.deliveries):
        decision.moves = {id: fallback.call_off(old, now) for id, old in waiting.items() if not old.status.final}
