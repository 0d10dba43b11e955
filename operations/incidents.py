"""Raising incidents, and answering them."""

import secrets
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec import structs

from ..domain import values
from ..domain.access import Caller, Right
from ..domain.approvals import SOURCE as APPROVAL
from ..domain.catalogue import Catalogue, Tenant
from ..domain.causes import Command, Verb
from ..domain.deep_links import safe_link
from ..domain.durations import parse_duration
from ..domain.events import Actor, Event, Phrasing, Position, Raising
from ..domain.incidents.policies import Target
from ..domain.incidents.records import Incident
from ..domain.kinds import RESERVED, is_kind, is_name, is_reserved
from ..domain.review_items import Review
from ..schema.errors import Conflict, Forbidden, Invalid, read_field
from ..schema.incident_reports import incident_report
from ..schema.incidents import IncidentReport, NewIncident, Reassignment, Remark, Snooze, Whom
from ..store import worklist
from . import incident_changes
from .actors import actor_of
from .calls import Call, known, operation

LONGEST_SNOOZE = timedelta(days=7)

_GONE = Tenant()
_CHASING = (Verb.ESCALATE, Verb.SNOOZE)  # what an approval's policy can be told
_IN_A_MOMENT = timedelta(milliseconds=1)


@operation(Right.ESCALATE)
async def raise_incident(call: Call, wanted: NewIncident, idempotency_key: str | None) -> tuple[IncidentReport, bool]:
    """Raise an incident, or join the open one with the same key, or the same source and record.

    Also returns whether it is a new one.
    """
    tenant, revision, now = await call.one_tenant(), await call.revision(), call.now
    by = actor_of(call.caller, revision.catalogue.tenants.get(tenant, _GONE), wanted.person)
    event = _event(call.caller, tenant, wanted, by, now)
    targets = _targets(revision.catalogue, tenant, wanted.to, wanted.policy)
    async with call.store.transaction() as db:
        if idempotency_key and (
            id := await worklist.claim_raising(db, tenant, idempotency_key, msgspec.json.encode(wanted))
        ):
            return _answer(await worklist.called(db, call.sight, id), changed=False), False
        incident, is_new = await incident_changes.raise_incident(db, revision, event, now)
        if incident is None:
            raise Conflict("a later event has already resolved that key")
        if not call.caller.covers_kind(incident.lead.kind):
            raise Forbidden("that key is of an incident of another kind than the token is limited to")
        is_news = incident.lead.id == event.id
        if targets and is_news:
            command = Command(incident.id, Verb.REASSIGN, by, targets=targets)
            incident, _ = await incident_changes.obey(db, revision, tenant, command, now)
        if idempotency_key:
            await worklist.note_raising(db, incident, idempotency_key)
        await call.audit(db, "incident.raise", tenant=tenant, incident=incident.id, person=by.person)
    return _answer(incident, changed=is_news), is_new


@operation(Right.ESCALATE)
async def acknowledge_incident(call: Call, name: str, remark: Remark) -> IncidentReport:
    """Acknowledge an incident, as a person. Nobody more is paged."""
    return await _command(call, name, Verb.ACKNOWLEDGE, remark)


@operation(Right.ESCALATE)
async def resolve_incident(call: Call, name: str, remark: Remark) -> IncidentReport:
    """Resolve an incident, and tell everyone who was told of it."""
    return await _command(call, name, Verb.RESOLVE, remark)


@operation(Right.ESCALATE)
async def escalate_incident(call: Call, name: str, remark: Remark) -> IncidentReport:
    """Page the next step now."""
    return await _command(call, name, Verb.ESCALATE, remark)


@operation(Right.ESCALATE)
async def reassign_incident(call: Call, name: str, wanted: Reassignment) -> IncidentReport:
    """Give an incident to other people, or to another policy."""
    if bool(wanted.to) == bool(wanted.policy):
        raise Invalid(("to", "give either people, groups, schedules and destinations, or else a policy"))
    return await _command(call, name, Verb.REASSIGN, wanted, to=wanted.to, policy=wanted.policy)


@operation(Right.ESCALATE)
async def snooze_incident(call: Call, name: str, wanted: Snooze) -> IncidentReport:
    """Page nobody for a while, and then start again from the first step."""
    lasts = read_field("for", parse_duration, wanted.lasts)
    if lasts > LONGEST_SNOOZE:
        raise Invalid(("for", f"must be at most {LONGEST_SNOOZE.days} days"))
    return await _command(call, name, Verb.SNOOZE, wanted, until=call.now + lasts)


@operation(Right.ESCALATE)
async def stop_incident(call: Call, name: str, remark: Remark) -> IncidentReport:
    """Stop an incident's escalation. It stays on the worklist."""
    return await _command(call, name, Verb.STOP, remark)


@operation(Right.ESCALATE)
async def note_incident(call: Call, name: str, remark: Remark) -> IncidentReport:
    """Add a note to an incident's timeline."""
    if not (remark.note or "").strip():
        raise Invalid(("note", "is required"))
    return await _command(call, name, Verb.NOTE, remark)


async def _command(
    call: Call, name: str, verb: Verb, remark: Remark, *, to: Sequence[Whom] = (), **terms: Any
) -> IncidentReport:
    revision = await call.revision()
    async with call.store.transaction() as db:
        incident = await worklist.called(db, call.sight, name)
        catalogue, tenant = revision.catalogue, incident.tenant
        if incident.source == APPROVAL and verb is not Verb.NOTE and not (verb in _CHASING and incident.escalations):
            raise Conflict("it is an approval, which is answered by approving, rejecting or withdrawing it")
        by = actor_of(call.caller, catalogue.tenants.get(tenant, _GONE), remark.person)
        if verb is Verb.ACKNOWLEDGE and by.person is None:
            raise Invalid(("as", "say who acknowledges it: `--as PERSON`, or `as` in the body"))
        targets = _targets(catalogue, tenant, to, terms.get("policy"))
        command = Command(incident.id, verb, by, remark.note, targets=targets, **terms)
        incident, changed = await incident_changes.obey(db, revision, tenant, command, call.now)
        if remark.note and not changed:  # whoever comes second may still have something to say
            command = Command(incident.id, Verb.NOTE, by, remark.note)
            incident, _ = await incident_changes.obey(db, revision, tenant, command, call.now)
        if changed or remark.note:
            await call.audit(db, f"incident.{command.verb}", tenant=tenant, incident=incident.id, person=by.person)
    return _answer(incident, changed=changed)


def _answer(incident: Incident, *, changed: bool) -> IncidentReport:
    return structs.replace(incident_report(incident), changed=changed)


def _targets(catalogue: Catalogue, tenant: str, to: Sequence[Whom], policy: str | None) -> tuple[Target, ...]:
    if policy is not None:
        known(policy, catalogue.tenants.get(tenant, _GONE).policies, "policy")
    if not to:
        return ()
    review = Review(catalogue, known(tenant, catalogue.tenants, "tenant"))
    targets = tuple(Target(**structs.asdict(whom)) for whom in to)
    errors = []
    for number, target in enumerate(targets):
        if len(target.whom) != 1:
            errors.append((f"to[{number}]", "it needs just one person, group, schedule or destination"))
        else:
            errors += ((f"to[{number}]", problem.message) for problem in review.target_errors(target, (), False))
    if errors:
        raise Invalid(*errors)
    return targets


def _event(caller: Caller, tenant: str, wanted: NewIncident, by: Actor, now: datetime) -> Event:
    source, kind = wanted.source, wanted.kind or f"{wanted.source}.raised"
    scope = wanted.scope or (caller.scopes[0] if caller.scopes and len(caller.scopes) == 1 else None)
    if not wanted.title.strip():
        raise Invalid(("title", "must not be blank"))
    if not is_name(source):
        raise Invalid(("source", "must be 1 to 64 letters, digits, _ and -"))
    if source == APPROVAL:
        raise Invalid(("source", f"{APPROVAL} is kept for approvals"))
    if not is_kind(kind):
        raise Invalid(("kind", "must be 1 to 200 characters: words with dots between them"))
    if is_reserved(tenant, kind):
        raise Invalid(("kind" if wanted.kind else "source", RESERVED))
    if not caller.covers_kind(kind):
        raise Forbidden("kind: the token is limited to other kinds")
    if not caller.covers_scope(scope):
        raise Forbidden("scope: it must be one of those that the token is limited to")
    link = read_field("link", safe_link, wanted.link) if wanted.link else None
    joins_by_record = wanted.record is not None and not wanted.must_acknowledge
    return Event(
        *(tenant, kind, f"raised-{secrets.token_hex(12)}", now, Position(now, 0), wanted.severity),
        key=wanted.key or (f"{source}:{wanted.record}" if joins_by_record else None),
        scope=scope,
        resource=wanted.record,
        data=values.encode({"title": wanted.title, "body": wanted.body or ""}),
        phrasing=Phrasing(None, wanted.title, wanted.body or wanted.title),
        send_at=now + _IN_A_MOMENT if wanted.to else None,  # so that no policy pages before those who are named
        link=link or None,
        raises=Raising(source, wanted.record, wanted.policy, wanted.must_acknowledge, by),
    )
