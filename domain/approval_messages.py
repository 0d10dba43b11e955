"""The events of an approval: the question to its approvers, the news to its requester, and the reply to its service."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from . import values
from .addresses import Channel
from .addressing import can_reach
from .approvals import KIND, REPLY_KIND_PREFIX, SOURCE, Approval, ApprovalStatus, ReturnPath
from .catalogue import Catalogue, Tenant
from .events import Actor, Event, Phrasing, Position, Raising, Recipient
from .on_call.notices import name_of

_CHANNELS = (Channel.INBOX, Channel.EMAIL)


def template_for(status: ApprovalStatus) -> str:
    return f"approval.{'completed' if status is ApprovalStatus.APPROVED else status}"


def data_of(tenant: Tenant, approval: Approval) -> bytes:
    """For templates, where people go by their names."""
    people = {"requester": approval.requester, "actor": approval.verdict and approval.verdict.by.person}
    return values.encode(approval.facts | {role: name_of(tenant, id) for role, id in people.items() if id})


def question(catalogue: Catalogue, approval: Approval, by: Actor, id: str) -> Event:
    """It has no key, so no other event can acknowledge or resolve its incident."""
    raises = Raising(SOURCE, approval.id, approval.policy, by=by)
    return _to_people(catalogue, approval, approval.approvers, id, approval.asked_at, raises)


def news(catalogue: Catalogue, approval: Approval, id: str, now: datetime) -> Event | None:
    """For the requester. One who is an approver too hears from the incident."""
    if approval.requester is None or approval.requester in approval.approvers:
        return None
    event = _to_people(catalogue, approval, [approval.requester], id, now, None)
    return event if event.to else None


def reply_to(approval: Approval) -> dict[str, Any]:
    return {"id": approval.reply_id, "tenant": approval.tenant, "scope": approval.scope} | {
        name: approval.facts.get(name)
        for name in ("approval", "status", "form", "reference", "stage", "actor", "via", "comment", "at")
    }


def refusal_of(id: str, tenant: str, approval: str | None, scope: str | None, cause: str) -> dict[str, Any]:
    """For a service that published its request, and so saw no error."""
    return {"id": id, "tenant": tenant, "scope": scope, "approval": approval, "status": "refused", "comment": cause}


def webhook_of(path: ReturnPath) -> Recipient:
    return Recipient(Channel.WEBHOOK, path.webhook, destination=path.destination)


def by_webhook(path: ReturnPath, reply: dict[str, Any], id: str, now: datetime) -> Event:
    status = reply["status"]
    return _event(
        *(reply["tenant"], f"{REPLY_KIND_PREFIX}{status}", id, now),
        scope=reply["scope"],
        to=(webhook_of(path),),
        phrasing=Phrasing(subject=f"Approval {status}"),
        mandatory=True,
        reply=with_token(path, reply),
    )


def with_token(path: ReturnPath, reply: dict[str, Any]) -> bytes:
    """The one place where the resume token is written out."""
    return values.encode(reply | {"resume_token": path.resume_token})


def _to_people(
    catalogue: Catalogue, approval: Approval, people: Iterable[str], id: str, now: datetime, raises: Raising | None
) -> Event:
    tenant, scope = approval.tenant, approval.scope
    ways = (Recipient(channel, person=person) for person in people for channel in _CHANNELS)
    return _event(
        *(tenant, KIND, id, now),
        scope=scope,
        # With a resource, the outcome takes the question's place in an inbox.
        resource=f"{approval.form} {approval.reference}, {approval.stage} ({approval.id})",
        data=data_of(catalogue.tenants[tenant], approval),
        to=tuple(way for way in ways if can_reach(catalogue, tenant, scope, way)),
        phrasing=Phrasing(template_for(approval.status)),
        link=approval.link,
        raises=raises,
    )


def _event(tenant: str, kind: str, id: str, now: datetime, **fields: Any) -> Event:
    """`id` starts with 15 random hexadecimal digits, so nobody can use it up or cancel it in advance."""
    return Event(tenant, kind, id, now, Position(now, int(id[:15], 16)), run=SOURCE, **fields)
