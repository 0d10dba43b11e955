"""What a request for approval says, and what is told of one."""

import re
from datetime import datetime, timedelta
from typing import Annotated

from msgspec import Meta, Struct, field, structs

from ..domain import values
from ..domain.addresses import is_web_url
from ..domain.approvals import MAX_APPROVERS, Approval, ApprovalStatus, ReturnPath, approvers_of
from ..domain.catalogue import Tenant
from ..domain.deep_links import safe_link
from ..domain.durations import parse_duration
from ..domain.incidents.policies import MAX_TARGETS, Target
from ..domain.timestamps import parse_timestamp
from .errors import Invalid, read_field
from .requests import Body, Line

ASK_PREFIX = "tocsin.ask."
REPLY_PREFIX = "tocsin.approvals."
MAX_COMMENT = 2000

_USUAL_WAIT = timedelta(days=7)
_LONGEST_WAIT = timedelta(days=90)
_SUBJECT_WORDS = re.compile(r"[A-Za-z0-9_:=-]+(\.[A-Za-z0-9_:=-]+)*")

Id = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.:@-]{0,127}$(?!\n)")]
Text = Annotated[str, Meta(max_length=2000)]
Token = Annotated[str, Meta(max_length=16_384)]


class Approver(Body):
    """One of the three."""

    person: Line | None = None
    group: Line | None = None
    schedule: Line | None = None


class Reply(Body):
    """One of the three."""

    subject: Line | None = None
    webhook: Text | None = None
    destination: Line | None = None


class ReturnAddress(Struct, kw_only=True):
    """As much of a request as it takes to refuse it."""

    id: Id | None = None
    scope: Line | None = None
    reply: Reply | None = None
    resume_token: Token | None = None


class NewApproval(ReturnAddress, forbid_unknown_fields=True, kw_only=True):
    form: Line
    reference: Line | int
    stage: Line | int
    approvers: Line | Approver | Annotated[list[Line | Approver], Meta(min_length=1, max_length=MAX_TARGETS)]
    requester: Line | None = None
    details: Text | Annotated[dict[Line, Text | int | float | bool | None], Meta(max_length=50)] | None = None
    link: Text | None = None
    expires_in: Line | None = None
    expires_at: Line | None = None
    policy: Line | None = None


class Comment(Body):
    comment: Annotated[str, Meta(max_length=MAX_COMMENT)] | None = None


class Answer(Comment, kw_only=True):
    person: Line | None = field(default=None, name="as")


class ApprovalReport(Struct, omit_defaults=True):
    id: str
    tenant: str
    status: ApprovalStatus
    form: str
    stage: str
    approvers: list[str]
    incident: str
    asked_at: datetime
    expires_at: datetime
    scope: str | None = None
    requester: str | None = None
    closed_at: datetime | None = None
    actor: str | None = None
    via: str | None = None
    reply_id: str | None = None
    reference: str | None = None  # the rest is content
    details: dict[str, str] | None = None
    link: str | None = None
    comment: str | None = None


def report_of(approval: Approval, *, reveal: bool) -> ApprovalReport:
    own = ("id", "tenant", "status", "form", "stage", "incident", "asked_at", "expires_at", "scope", "requester")
    shown = (*own, "reply_id", *(("reference", "details", "link") if reveal else ()))
    report = ApprovalReport(approvers=list(approval.approvers), **{name: getattr(approval, name) for name in shown})
    if verdict := approval.verdict:
        report.closed_at, report.actor, report.via = verdict.at, str(verdict.by), verdict.by.via
        report.comment = verdict.comment if reveal else None
    return report


def read_approval(wanted: NewApproval, tenant_name: str, tenant: Tenant, id: str, now: datetime) -> Approval:
    """Raises Invalid, naming no value: the cause can end up in a dead letter."""
    for name, given, known in (
        ("requester", wanted.requester, tenant.people),
        ("policy", wanted.policy, tenant.policies),
    ):
        if given is not None and given not in known:
            raise Invalid((name, "the tenant has none of that name"))
    entries = wanted.approvers if isinstance(wanted.approvers, list) else [wanted.approvers]
    targets = tuple(_target(f"approvers[{number}]", entry, tenant) for number, entry in enumerate(entries))
    approvers = approvers_of(tenant, targets, wanted.requester, now)
    if not approvers:
        raise Invalid(("approvers", "they stand for nobody" + ", apart from the requester" * bool(wanted.requester)))
    if len(approvers) > MAX_APPROVERS:
        raise Invalid(("approvers", f"they stand for {len(approvers)} people; the limit is {MAX_APPROVERS}"))
    details = {"Details": wanted.details or None} if isinstance(wanted.details, str) else wanted.details or {}
    return Approval(
        tenant=tenant_name,
        id=id,
        **{name: _filled(name, getattr(wanted, name)) for name in ("form", "reference", "stage")},  # type: ignore[arg-type]
        targets=targets,
        approvers=approvers,
        asked_at=now,
        expires_at=_expiry(wanted, now),
        scope=wanted.scope,
        requester=wanted.requester,
        details={name: values.spell(value) for name, value in details.items() if value is not None},
        link=read_field("link", safe_link, wanted.link) if wanted.link else None,
        policy=wanted.policy,
        return_path=read_return_path(wanted, tenant_name),
    )


def read_return_path(wanted: ReturnAddress, tenant: str) -> ReturnPath:
    """Raises Invalid."""
    own = f"{REPLY_PREFIX}{tenant}."
    if (reply := wanted.reply) is None:
        return ReturnPath(f"{own}decisions", resume_token=wanted.resume_token)
    if sum(place is not None for place in structs.astuple(reply)) != 1:
        raise Invalid(("reply", "give one of subject, webhook and destination"))
    if (subject := reply.subject) and not (subject.startswith(own) and _SUBJECT_WORDS.fullmatch(subject[len(own) :])):
        raise Invalid(("reply.subject", f"must be {own} and then words with dots between them"))
    if reply.webhook is not None and not (is_web_url(reply.webhook) and reply.webhook.isprintable()):
        raise Invalid(("reply.webhook", "must be an http or https URL"))
    return ReturnPath(reply.subject, reply.webhook, reply.destination, wanted.resume_token)


def _filled(name: str, value: str | int) -> str:
    if not (text := str(value).strip()):
        raise Invalid((name, "must not be blank"))
    return text


def _target(place: str, entry: str | Approver, tenant: Tenant) -> Target:
    target = Target(entry) if isinstance(entry, str) else Target(entry.person, entry.group, entry.schedule)
    if len(target.whom) != 1:
        raise Invalid((place, "give one of person, group and schedule"))
    [(what, name)] = target.whom.items()
    if name not in (tenant.people if target.person else tenant.groups if target.group else tenant.schedules):
        raise Invalid((place, f"the tenant has no {what} of that name"))
    return target


def _expiry(wanted: NewApproval, now: datetime) -> datetime:
    if wanted.expires_in and wanted.expires_at:
        raise Invalid(("expires_in", "give this or `expires_at`, not both"))
    if wanted.expires_at:
        name, at = "expires_at", read_field("expires_at", parse_timestamp, wanted.expires_at)
    else:
        name, at = "expires_in", now + read_field("expires_in", parse_duration, wanted.expires_in or _USUAL_WAIT)
    if not now < at <= now + _LONGEST_WAIT:
        raise Invalid((name, f"must be within the next {_LONGEST_WAIT.days} days"))
    return at
