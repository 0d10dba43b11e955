"""Approvals."""

from typing import Literal

from ...domain.approvals import ApprovalStatus
from ...operations import approvals
from ...operations.calls import Call
from ...schema.approvals import Answer, ApprovalReport
from ...schema.reports import Page
from ..api import Api, Paged

api = Api("Approvals")

api.forward("POST /approvals", approvals.ask_for_approval, status=201)


@api.route("GET /approvals", approvals.list_approvals)
async def list_approvals(
    call: Call, paging: Paged, status: ApprovalStatus | None = None, reveal: bool = False
) -> Page[ApprovalReport]:
    return await approvals.list_approvals(call, status, paging, reveal=reveal)


@api.route("GET /approvals/{id}", approvals.show_approval)
async def show_approval(call: Call, id: str, reveal: bool = False) -> ApprovalReport:
    return await approvals.show_approval(call, id, reveal=reveal)


@api.route("POST /approvals/{id}/approve", approvals.answer_approval)
async def approve(call: Call, id: str, body: Answer) -> ApprovalReport:
    """Approve, as one of its approvers. The first answer stands."""
    return await approvals.answer_approval(call, id, body, approves=True)


@api.route("POST /approvals/{id}/reject", approvals.answer_approval)
async def reject(call: Call, id: str, body: Answer) -> ApprovalReport:
    """Reject with a comment, as one of its approvers. The first answer stands."""
    return await approvals.answer_approval(call, id, body, approves=False)


api.forward("POST /approvals/{id}/withdraw", approvals.withdraw_approval)
api.forward("GET /inbox/approvals", approvals.list_own_approvals)


@api.route("POST /inbox/approvals/{id}/{verb}", approvals.answer_approval)
async def answer_own_approval(call: Call, id: str, verb: Literal["approve", "reject"], body: Answer) -> ApprovalReport:
    """Approve or reject, from a page of any origin."""
    return await approvals.answer_approval(call, id, body, approves=verb == "approve")
