"""Asking for an approval, answering, and seeing how it stands."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msgspec import structs

from ..domain.access import Right
from ..domain.approvals import KIND, Approval, ApprovalStatus
from ..domain.catalogue import Tenant
from ..domain.events import Actor
from ..schema.approvals import Answer, ApprovalReport, Comment, NewApproval, report_of
from ..schema.errors import ConfigurationError, Forbidden, Invalid, NotFound
from ..schema.reports import Page
from ..schema.requests import Paging
from ..store import approvals
from .actors import actor_of, person_behind
from .approval_changes import Approvals
from .calls import Call, operation

_READ_AT_ONCE = 100  # each can have 100 kB of details


@operation(Right.PUBLISH)
async def ask_for_approval(call: Call, wanted: NewApproval) -> ApprovalReport:
    """Ask people for a decision. Asking again with the same content only tells how it stands."""
    caller = call.caller
    if wanted.scope is None and caller.scopes and len(caller.scopes) == 1:
        wanted = structs.replace(wanted, scope=caller.scopes[0])
    if not (caller.covers_scope(wanted.scope) and caller.covers_kind(KIND)):
        raise Forbidden(f"the token is limited to other scopes, or to kinds other than {KIND}")
    tenant = await call.one_tenant()
    by = actor_of(caller, await _tenant(call, tenant))
    async with changing(call, tenant) as changes:
        approval, _ = await changes.ask(wanted, by)
    return report_of(approval, reveal=False)


@operation(Right.PUBLISH)
async def withdraw_approval(call: Call, id: str, remark: Comment) -> ApprovalReport:
    """Take a request back. Its approvers are told, and it is replied to as withdrawn."""
    approval = await _find(call, id)
    by = actor_of(call.caller, await _tenant(call, approval.tenant))
    return await _decide(call, approval, ApprovalStatus.WITHDRAWN, by, remark.comment)


@operation(Right.APPROVE)
async def answer_approval(call: Call, id: str, answer: Answer, *, approves: bool) -> ApprovalReport:
    """Approve or reject, as one of its approvers. The first answer stands."""
    approval, caller = await _find(call, id), call.caller
    tenant = await _tenant(call, approval.tenant)
    if caller.subject and person_behind(caller, tenant) is None:  # or to be unknown would be to be everybody
        raise Forbidden("an OIDC caller answers only as themselves, and this one is none of the tenant's people")
    if (by := actor_of(caller, tenant, answer.person)).person is None:
        raise Invalid(("as", "is required: the approver whose answer it is"))
    status = ApprovalStatus.APPROVED if approves else ApprovalStatus.REJECTED
    return await _decide(call, approval, status, by, answer.comment)


@operation(Right.VIEW)
async def list_approvals(
    call: Call, status: ApprovalStatus | None, paging: Paging, *, reveal: bool
) -> Page[ApprovalReport]:
    """List approvals, newest first."""
    await _check_reveal(call, reveal, of="approvals")
    return await _page(call, paging, status, None, reveal=reveal)


@operation(Right.VIEW)
async def show_approval(call: Call, id: str, *, reveal: bool) -> ApprovalReport:
    """Show one approval. Its resume token is never shown."""
    approval = await _find(call, id)
    await _check_reveal(call, reveal, tenant=approval.tenant, of="an approval", id=id)
    return report_of(approval, reveal=reveal)


@operation(Right.USE_INBOX)
async def list_own_approvals(call: Call, paging: Paging, *, person: str | None = None) -> Page[ApprovalReport]:
    """List the approvals that wait for a person, with their content."""
    call = Call(call.services, call.caller, await call.one_tenant())
    await _check_reveal(call, call.caller.person is None, of="approvals", name=person)
    return await _page(call, paging, None, call.caller.person or person, reveal=True)


@asynccontextmanager
async def changing(call: Call, tenant: str) -> AsyncIterator[Approvals]:
    """In a transaction."""
    assert call.services.latest
    revision = await call.services.latest.current(call.store)
    async with call.store.transaction() as db:
        yield Approvals(call, db, revision, tenant)


async def of_incident(call: Call, tenant: str, incident: str) -> Approval:
    async with call.store.session() as db:
        if (approval := await approvals.of_incident(db, tenant, incident, lock=False)) is None:
            raise NotFound("the incident is not an approval's")
    return approval


async def _decide(
    call: Call, approval: Approval, status: ApprovalStatus, by: Actor, comment: str | None
) -> ApprovalReport:
    async with changing(call, approval.tenant) as changes:
        return report_of(await changes.decide(approval.incident, status, by, comment), reveal=False)


async def _find(call: Call, id: str) -> Approval:
    async with call.store.session() as db:
        found = await approvals.called(db, call.sight, id) if call.caller.covers_kind(KIND) else []
    if not found:
        raise NotFound("there is no approval with that id")
    if len(found) > 1:
        raise ConfigurationError(f"choose a tenant with --tenant: {', '.join(sorted(a.tenant for a in found))}")
    return found[0]


async def _page(
    call: Call, paging: Paging, status: ApprovalStatus | None, person: str | None, *, reveal: bool
) -> Page[ApprovalReport]:
    if not call.caller.covers_kind(KIND):
        return Page([])
    paging = paging._replace(limit=min(paging.limit, _READ_AT_ONCE))
    async with call.store.transaction() as db:
        page = await approvals.page(db, call.sight, paging, status, person)
    return page.map(lambda approval: report_of(approval, reveal=reveal))


async def _check_reveal(call: Call, reveal: bool, of: str, **detail: str | None) -> None:
    if reveal:
        call.require(Right.REVEAL)
        await call.note_reading(of, **detail)


async def _tenant(call: Call, name: str) -> Tenant:
    return (await call.catalogue()).tenants.get(name, Tenant())
