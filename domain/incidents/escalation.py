"""Takes an incident through its policies, step by step, until somebody answers."""

from datetime import datetime

from ..events import Event
from ..sections import Section
from .desk import Desk
from .holds import is_held
from .paging import EscalationPages
from .policies import default_wait
from .records import Escalation, Happening, IncidentStatus


def start(desk: Desk, name: str, rule: str | None, at: datetime) -> None:
    """From its first step."""
    escalations, tenant = desk.incident.escalations, desk.tenant
    if (policy := tenant.policies.get(name)) is not None:
        escalations[name] = Escalation(policy, tenant.is_declared(Section.POLICIES, name), rule, at)
    elif old := escalations.get(name):
        escalations[name] = Escalation(old.policy, old.declared, rule, at)


def rouse(desk: Desk) -> None:
    """It needs an answer again."""
    incident = desk.incident
    incident.status, incident.urgent_since = IncidentStatus.OPEN, desk.now
    incident.wakes_at = incident.resolved_at = incident.resolved_by = incident.held_by = None
    incident.is_snoozed = incident.is_stopped = False


def advance(desk: Desk, *, by_hand: bool = False, judged_by: Event | None = None) -> None:
    """Does whatever is due. A person's word passes a silence."""
    incident, now = desk.incident, desk.now
    if incident.wakes_at is not None and incident.wakes_at <= now:
        what = Happening.WOKE if incident.is_snoozed else Happening.ACK_EXPIRED
        rouse(desk)
        desk.record(what)
        for name, escalation in list(incident.escalations.items()):
            start(desk, name, escalation.rule, now)
    running = {name: e for name, e in incident.escalations.items() if e.due_at is not None}
    if not running or (not by_hand and is_held(desk, judged_by)):
        return
    if incident.held_by:
        incident.held_by = incident.alarm = None
    for name, escalation in running.items():
        if (policy := desk.tenant.policies.get(name)) is not None:
            escalation.policy, escalation.declared = policy, desk.tenant.is_declared(Section.POLICIES, name)
        _advance(desk, name, escalation)


def _advance(desk: Desk, name: str, escalation: Escalation) -> None:
    paging, policy, now = EscalationPages(desk, escalation), escalation.policy, desk.now
    desk.send(paging.attempts(), Happening.PAGED, policy=name)
    is_lost = bool(escalation.tried) and not escalation.is_exhausted and not paging.reaches_somebody
    if not is_lost and escalation.due_at and escalation.due_at > now:
        return None
    if escalation.steps_run and not is_lost:
        escalation.waits, escalation.misses = escalation.waits + 1, 0

    steps = policy.steps
    while not escalation.is_exhausted:
        if is_lost:
            escalation.misses, escalation.tried = escalation.misses + 1, {}
            desk.record(Happening.REACHED_NOBODY, policy=name, step=(escalation.steps_run - 1) % len(steps) + 1)
        reached_nobody = escalation.misses >= len(steps)
        if reached_nobody and paging.quiet_until:
            start(desk, name, escalation.rule, paging.quiet_until)
            return desk.record(Happening.HELD, reason="quiet_hours", until=paging.quiet_until)
        if reached_nobody or escalation.steps_run >= len(steps) * (policy.repeat + 1):
            escalation.is_exhausted = True
            desk.record(Happening.EXHAUSTED, policy=name, reached_nobody=reached_nobody)
            if reached_nobody:  # so soon, they would all fail again
                escalation.due_at = now + (policy.remind_every or default_wait(0))
                return None
            break
        round_, number = divmod(escalation.steps_run, len(steps))
        desk.send(paging.step(steps[number].notify), Happening.PAGED, policy=name, step=number + 1, round=round_ + 1)
        escalation.steps_run += 1
        escalation.due_at = now + (steps[number].wait or default_wait(escalation.waits))
        if paging.reaches_somebody:
            return None
        is_lost = True

    everyone = (target for step in steps for target in step.notify)
    desk.send(paging.step(everyone), Happening.PAGED, policy=name, reminder=True)
    escalation.due_at = now + (policy.remind_every or default_wait(escalation.waits))
    return None
