"""The first half of a decision: who would be told what. It says what state the second half needs, and changes none."""

from dataclasses import dataclass, field
from datetime import datetime

from msgspec import structs

from . import failover, fallback, order
from .catalogue import Catalogue, Rule, Tenant
from .causes import Command, Due, Link, Look
from .deliveries import NOT_TO_THE_ERASED, Delivery, Status
from .events import Event, Phase
from .fallback import LinkVerdict
from .incidents.firing import is_surely_a_repeat
from .incidents.seats import Seat, seat_under
from .noise import handling, inhibition
from .noise.controls import Control
from .noise.screen import Screen
from .planning import Planner, choose_provider
from .readdressing import readdress
from .reasons import Reason, Refusal
from .replay import Record, Replayed
from .routes import routes_of
from .rules import why_not
from .state import Needs, State

# Backtests know such an event by this note, in records that are already stored too.
ONLY_ENTERED = "it was not routed when it was published; a replay added it to the ledger"

_MAX_MISSES_NOTED = 20
_GONE = Tenant()
# For the fallback of what follows a firing. Its first link was owed to somebody, or met neither of these.
_OWED = handling.PLAIN.excusing(Control.SILENCES, Control.INHIBITIONS)

Proposable = Event | Replayed | Link | Due | Look | Command


@dataclass(slots=True)
class Proposal:
    cause: Proposable
    event: Event
    received_at: datetime
    tenant: Tenant
    screen: Screen
    deliveries: list[Delivery] = field(default_factory=list)  # several can be for one endpoint
    standing: dict[bytes, Delivery] = field(default_factory=dict)  # that exist already
    notes: list[str] = field(default_factory=list)
    matched: list[str] = field(default_factory=list)  # names of rules
    verdict: LinkVerdict | None = None  # on a link
    is_for_later: bool = False  # it is screened when its time comes
    seats: dict[Seat, list[Rule]] = field(default_factory=dict)  # with the rules that matched
    trial: list[Delivery] = field(default_factory=list)  # what those would send, if the event turns out to be news
    record: Record | None = None  # of one that is replayed

    def add_needs(self, needs: Needs, state: State, now: datetime) -> None:
        event = self.event
        self.screen.add_needs(needs, (*self.deliveries, *self.standing.values(), *self.trial))
        if earlier := event.replaces or event.cancels:
            needs.namesakes.add((event.tenant, earlier.id))
            if self.tenant.inhibitions:
                needs.tallies.add(inhibition.whereabouts_name(event.tenant, earlier.id))
        if event.key is not None and self.cause is event:
            record = state.key_of(event)
            needs.tallies.update(inhibition.tallies_to_note(self.tenant, event, record.inhibits))
            if record.history:
                needs.sequels.update(order.sequels_to_hold(record.history, event, self.deliveries, now))

    def send_nothing(self) -> None:
        self.deliveries, self.seats = [], {}
        self.notes.append(ONLY_ENTERED)

    @property
    def is_stale(self) -> bool:
        """A chain starts where, as the state now shows, somebody has opted out."""
        planned = (*self.deliveries, *self.trial)
        return not self.is_for_later and any(d.fallbacks and self.screen.opt_out(d) for d in planned)


def tenant_of(catalogue: Catalogue, event: Event) -> Tenant:
    tenant = catalogue.tenants.get(event.tenant)
    if tenant is None:
        raise Refusal(Reason.UNKNOWN_TENANT, f"tenant: {event.tenant} is not in the configuration")
    return tenant


def is_counted(tenant: Tenant, event: Event) -> bool:
    """Whether deciding it may change what other events are decided by, apart from its own key."""
    if event.replaces or event.cancels or (event.key and tenant.inhibitions):
        return True
    if event.run:
        return False
    is_watched = bool(tenant.noise.storm_breakers.find(event))
    return is_watched or any(rule.is_counted for rule in tenant.rules_for(event.kind))


def propose(catalogue: Catalogue, state: State, cause: Proposable, now: datetime) -> Proposal:
    """Raises Refusal for an event that cannot be planned at all."""
    if isinstance(cause, Event):
        tenant = tenant_of(catalogue, cause)
        proposal = Proposal(cause, cause, now, tenant, Screen(catalogue, tenant, state, cause, now))
        proposal.is_for_later = cause.send_at is not None and cause.send_at > now
        _plan_event(catalogue, state, proposal, now)
        return proposal
    if isinstance(cause, Replayed):
        return _propose_again(catalogue, state, cause, now)
    event, received_at = _event_behind(state, cause)
    tenant = catalogue.tenants.get(event.tenant, _GONE)
    proposal = Proposal(cause, event, received_at, tenant, Screen(catalogue, tenant, state, event, now, in_parts=True))
    if isinstance(cause, Link):
        # An erasure can end a link before its time. The pages of an incident have no such time.
        proposal.is_for_later = event.send_at is not None and event.send_at > now and event.incident is None
        _plan_link(catalogue, state, proposal, cause, now)
    elif isinstance(cause, Due):
        _plan_due(catalogue, state, proposal, cause, now)
    return proposal


def _propose_again(catalogue: Catalogue, state: State, cause: Replayed, now: datetime) -> Proposal:
    event, tenant = cause.event, tenant_of(catalogue, cause.event)
    # A `ttl` counts from when it was published, even if it was never routed.
    proposal = Proposal(cause, event, cause.stored_at, tenant, Screen(catalogue, tenant, state, event, now))
    proposal.is_for_later = event.send_at is not None and event.send_at > now and not cause.replay.redirect
    proposal.record = Record(cause)
    _plan_event(catalogue, state, proposal, now)
    proposal.received_at, proposal.screen.counted_at = cause.received_at, cause.stored_at + cause.replay.shift
    proposal.deliveries = proposal.record.owed(proposal.deliveries)
    return proposal


def _event_behind(state: State, cause: Link | Due | Look | Command) -> tuple[Event, datetime]:
    if isinstance(cause, Look | Command):
        incident = state.incidents[cause.incident]
        if isinstance(cause, Command) and cause.data is not None:
            return structs.replace(incident.lead, data=cause.data), incident.received_at
        return incident.lead, incident.received_at
    if isinstance(cause, Link) and (mention := cause.fallbacks[0].incident):
        return structs.replace(cause.event, incident=mention), cause.received_at
    if isinstance(cause, Due) and cause.event.incident:  # another rule's may have been held with the incident's
        return next((d.event for d in cause.deliveries.values() if not d.incident), cause.event), cause.received_at
    return cause.event, cause.received_at


def _planner(catalogue: Catalogue, state: State, proposal: Proposal, now: datetime) -> Planner:
    opt_out = None if proposal.is_for_later else proposal.screen.opt_out
    is_settled = proposal.record.is_settled if proposal.record else None
    return Planner(catalogue, proposal.tenant, proposal.event, proposal.received_at, now, state, opt_out, is_settled)


def _plan_event(catalogue: Catalogue, state: State, proposal: Proposal, now: datetime) -> None:
    """A delivery for each endpoint that the event names or that a matching rule reaches."""
    event, tenant, notes, planned = proposal.event, proposal.tenant, proposal.notes, proposal.deliveries
    if event.cancels:
        return
    rules = [] if event.run else tenant.rules_for(event.kind)
    if raising := event.raises:
        seat = Seat(must_acknowledge=True) if raising.must_acknowledge else Seat(event.key, event.key)
        proposal.seats[seat] = []
    if not rules and not event.to:
        notes.append(tenant.why_no_rule_for(event.kind))
        return

    planner = _planner(catalogue, state, proposal, now)
    base = handling.of_event(tenant, event, planner.variables, notes)
    follows = event.key and event.status is not Phase.FIRING
    also_told = order.fell_back_to(state.key_of(event).history) if follows else None
    direct = proposal.trial if event.raises else planned
    direct += [delivery for recipient in event.to for delivery in planner.direct(recipient, base)]
    misses = []
    for rule in rules:
        if obstacle := why_not(rule, event, planner.variables):
            misses.append(f"rule {rule.name} did not match: {obstacle}")
            continue
        notes.append(f"rule {rule.name} matched")
        proposal.matched.append(rule.name)
        if not rule.opens_incidents:
            planned += planner.rule(rule, base, notes, also_told)
        elif event.status is Phase.FIRING:
            proposal.seats.setdefault(seat := seat_under(rule, event), []).append(rule)
            if rule.notify and not is_surely_a_repeat(state, event, seat, rule):
                proposal.trial += planner.rule(rule, base, [])
    notes += misses[:_MAX_MISSES_NOTED]
    if len(misses) > _MAX_MISSES_NOTED:
        notes.append(f"{len(misses) - _MAX_MISSES_NOTED} more rules did not match")


def _plan_link(catalogue: Catalogue, state: State, proposal: Proposal, link: Link, now: datetime) -> None:
    waiting = [state.waiting[id] for id in link.deliveries if id in state.waiting]
    proposal.verdict = fallback.verdict(routes_of(catalogue), link.fallbacks, waiting, now)
    if proposal.verdict in (LinkVerdict.GO_ON, LinkVerdict.GO_ON_INSTEAD):
        planner = _planner(catalogue, state, proposal, now)
        own = _OWED if link.event.key and link.event.status is not Phase.FIRING else handling.PLAIN
        try:
            proposal.deliveries = [delivery for each in link.fallbacks for delivery in planner.fall_back(each, own)]
        except Refusal as refusal:  # trying again would change nothing
            proposal.deliveries = [planner.failure(link.fallbacks[0], refusal)]


def _plan_due(catalogue: Catalogue, state: State, proposal: Proposal, due: Due, now: datetime) -> None:
    """Providers and addresses may have changed while they waited."""
    erased = state.erased_since(due.event)  # whose task has not come to these yet
    for id, stored in due.deliveries.items():
        delivery = proposal.standing[id] = structs.replace(stored, status=Status.QUEUED)
        if erased and erased.covers(stored.addressee):
            delivery.end(NOT_TO_THE_ERASED)
            continue
        if stored.is_held:
            delivery.held_for, delivery.reason, delivery.detail = stored.reason, None, None
            if stored.expires_at and stored.message and not stored.message.expires_at:
                delivery.expires_at = min(stored.expires_at, now + catalogue.expire_after)  # it may be over early
        elif stored.reason == Reason.KEY_MISSING:
            delivery.reason, delivery.detail = None, None
        choose_provider(catalogue, due.event, delivery)
        move = failover.release(routes_of(catalogue), state.waiting[id], now)
        delivery.provider, delivery.due_at = move.provider, now
        if move.transition.reason != Reason.EXPIRED:
            proposal.deliveries += readdress(catalogue, proposal.tenant, due.event, delivery)
        if move.transition.status.final:
            delivery.end(move.transition)
