"""The page behind the link in an approval's messages. Only an approver's own link can decide."""

from collections.abc import Mapping
from typing import Any

from fastapi import Response

from ..domain import values
from ..domain.approval_messages import data_of
from ..domain.approvals import Approval, ApprovalStatus
from ..operations.answers import Bearer
from ..operations.approvals import changing, of_incident
from ..schema.approvals import MAX_COMMENT
from ..schema.errors import Conflict, Forbidden, Invalid
from .pages import page
from .problems import Malformed

_TEMPLATE = "approval.html"
_VERDICTS = {"approve": ApprovalStatus.APPROVED, "reject": ApprovalStatus.REJECTED}


async def approval_page(bearer: Bearer, form: Mapping[str, str] | None) -> Response:
    call, incident = bearer.call, bearer.incident
    approval = await of_incident(call, incident.tenant, incident.id)
    if form is None:
        return page(_TEMPLATE, 200, **_shown(bearer, approval))
    if (status := _VERDICTS.get(form.get("do", ""))) is None:
        raise Malformed
    comment = form.get("comment", "").replace("\r\n", "\n")
    try:
        if not bearer.is_private:
            raise Forbidden("others can read where this link was sent")
        async with changing(call, incident.tenant) as approvals:
            approval = await approvals.decide(incident.id, status, bearer.actor, comment)
    except (Forbidden, Invalid, Conflict) as cause:
        code = 403 if isinstance(cause, Forbidden) else 409 if isinstance(cause, Conflict) else 422
        shown = _shown(bearer, await of_incident(call, incident.tenant, incident.id))
        return page(_TEMPLATE, code, notice=str(cause).removeprefix("comment: "), typed=comment, **shown)
    return page(_TEMPLATE, 200, **_shown(bearer, approval))


def _shown(bearer: Bearer, approval: Approval) -> dict[str, Any]:
    """Somebody who cannot decide sees only how it stands."""
    tenant, status = bearer.tenant, approval.status_at(bearer.call.now)
    if status is ApprovalStatus.PENDING and bearer.incident.resolved_at:
        status = ApprovalStatus.WITHDRAWN
    may_decide = bearer.is_private and approval.is_for(tenant, bearer.actor.person)
    return {
        "status": str(status),
        "it": values.decode(data_of(tenant, approval)) if may_decide else None,
        "person": bearer.person_name,
        "expires": f"{approval.expires_at:%Y-%m-%d %H:%M} UTC",
        "max_comment": MAX_COMMENT,
    }
