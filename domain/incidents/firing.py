"""What a firing event does to an incident that it belongs to. Only news, or a new rule, sends anything."""

from msgspec import structs

from ..catalogue import Rule
from ..causes import Decision
from ..deliveries import Status
from ..events import Actor, Event
from ..noise import handling
from ..state import State
from . import escalation, holds, members
from .answers import acknowledge
from .arrival import Arrival, latest_at
from .desk import Desk
from .records import Happening, Incident, IncidentStatus
from .seats import Seat


def is_surely_a_repeat(state: State, event: Event, seat: Seat, rule: Rule) -> bool:
    """Whatever the events before it in the batch do. Any incident that those could end has its notices loaded."""
    incident = latest_at(seat, state, event)
    if incident is None or incident.id in state.notices or _news(incident, event) or rule.name not in incident.rules:
        return False
    return incident.muffled_until is None or incident.id in state.key_named(event.tenant, seat.member or "").firing_in


def fire(arrival: Arrival, incident: Incident, member: str | None, rules: list[Rule], decision: Decision) -> None:
    """`rules` are those that matched and lead to this incident."""
    event, desk, news = arrival.event, arrival.desk(incident), _news(incident, arrival.event)
    incident.events += 1
    is_newcomer = member is not None and members.add(arrival, incident, member)
    has_changed = member is not None and incident.is_group and members.describe(arrival, incident, member)
    is_first_heard = incident.is_group and bool(news or is_newcomer) and _note_hold(arrival, incident, news)
    if not news and not is_first_heard:
        rules = [rule for rule in rules if rule.name not in incident.rules]
    decision.notes.append(f"incident {incident.id}: {news or ('joined' if rules or is_newcomer else 'a repeat')}")

    if news or rules or is_newcomer:
        if news or (rules and event.severity.at_least(incident.severity)):
            incident.lead, incident.received_at = structs.replace(event, to=(), attachments=()), arrival.received_at
        needs_answer = _start_policies(desk, rules, is_news=news is not None)
        incident.rules |= {rule.name: rule.follow_up for rule in rules}
        facts = {"event_id": event.id, "severity": str(event.severity), "firing": incident.firing}
        desk.record(news or Happening.JOINED, event.raises.by if event.raises else None, None, **facts)

        if news is Happening.OPENED and arrival.is_acknowledged_already(member):
            acknowledge(desk, Actor("event"))
        elif needs_answer or incident.held_by:
            _escalate(arrival, desk)
        _notify(arrival, desk, rules, decision.notes, is_raised=bool(news and event.raises))
    elif has_changed and incident.held_by:
        _escalate(arrival, desk)
    desk.close(decision)


def _news(incident: Incident, event: Event) -> Happening | None:
    if not incident.entries:
        return Happening.OPENED
    if incident.status is IncidentStatus.RESOLVED:
        return Happening.REOPENED
    return None if incident.severity.at_least(event.severity) else Happening.WORSENED


def _note_hold(arrival: Arrival, incident: Incident, news: Happening | None) -> bool:
    """Returns whether this is the first of a group's members that no silence or inhibition holds back."""
    hold, was_muffled_until = arrival.screen.hold(), incident.muffled_until
    if hold is None:
        incident.muffled_until = None
        return was_muffled_until is not None and arrival.now < was_muffled_until
    if news in (Happening.OPENED, Happening.REOPENED):
        incident.muffled_until = hold[0].due_at
    return False


def _start_policies(desk: Desk, rules: list[Rule], *, is_news: bool) -> bool:
    """News starts them over, and a new rule adds its own. Returns whether the incident needs an answer afresh."""
    incident, event = desk.incident, desk.host
    named: dict[str, str | None] = {rule.escalate: rule.name for rule in reversed(rules) if rule.escalate}
    if event.raises and event.raises.policy and is_news:
        named.setdefault(event.raises.policy, None)
    wanted = {name: rule for name, rule in named.items() if name not in incident.relieved}
    if not is_news:
        wanted = {name: rule for name, rule in wanted.items() if name not in incident.escalations}
    elif incident.relieved or not wanted:
        wanted = {name: each.rule for name, each in incident.escalations.items()} | wanted
    if not is_news and not wanted:
        return False
    escalation.rouse(desk)
    for name, rule in wanted.items():
        escalation.start(desk, name, rule, max(desk.now, event.send_at or desk.now))
    return True


def _escalate(arrival: Arrival, desk: Desk) -> None:
    """Whether a group's other members are held back too is left to its timer, which loads what that takes."""
    if not desk.incident.is_group:
        escalation.advance(desk)
    elif desk.incident.firing < 2 or (hold := holds.hold_on(arrival.event, arrival.screen)) is None:
        escalation.advance(desk, judged_by=arrival.event)
    else:
        holds.watch_too(desk, hold)


def _notify(arrival: Arrival, desk: Desk, rules: list[Rule], notes: list[str], *, is_raised: bool) -> None:
    """A rule's own actions pass the noise controls as any others do."""
    recipients = arrival.event.to if is_raised else ()
    if not recipients and not any(rule.notify for rule in rules):
        return
    event = desk.as_firing(is_step=False)
    planner = desk.planner(event, arrival.screen)
    base = handling.of_event(arrival.tenant, event, planner.variables, [])
    deliveries = [delivery for recipient in recipients for delivery in planner.direct(recipient, base)]
    deliveries += (delivery for rule in rules for delivery in planner.rule(rule, base, notes))
    for delivery in deliveries:
        if delivery.status is Status.QUEUED and event.send_at and event.send_at > arrival.now:
            delivery.status = Status.SCHEDULED
        elif delivery.status is Status.QUEUED:
            arrival.screen.check(delivery)
    desk.send(deliveries, Happening.NOTIFIED)
