"""Opens and closes approvals within a transaction, and audits it. Whoever calls has checked the caller's rights."""

import secrets
from typing import Any

from ..domain import approval_messages as messages
from ..domain import values
from ..domain.addressing import can_reach
from ..domain.approvals import Approval, ApprovalStatus, ReturnPath, Ruling
from ..domain.catalogue import Catalogue, Tenant
from ..domain.causes import Command, Verb
from ..domain.events import Actor, Event
from ..domain.incidents.records import NoticeFate
from ..schema.approvals import MAX_COMMENT, NewApproval, read_approval
from ..schema.errors import Conflict, Forbidden, Invalid
from ..store import approvals, incidents, journal_notes, outbox
from ..store.catalogue import Revision
from ..store.database import Session
from ..store.vault import Unopenable
from .calls import Call
from .incident_changes import obey, raise_incident
from .own_events import route_own

_TOCSIN = Actor("tocsin")
_UNREACHED = "none of them can be told by inbox or email: they have no address or provider, or have opted out"


class Approvals:
    def __init__(self, call: Call, db: Session, revision: Revision, tenant: str) -> None:
        self._call, self._db, self._revision, self._name, self._now = call, db, revision, tenant, call.now
        self._catalogue: Catalogue = revision.catalogue
        self._tenant = self._catalogue.tenants.get(tenant, Tenant())

    async def ask(self, wanted: NewApproval, by: Actor) -> tuple[Approval, bool]:
        """Also returns whether it is new. After Invalid or Conflict, the transaction must be rolled back."""
        db, name, now = self._db, self._name, self._now
        if name not in self._catalogue.tenants:
            raise Invalid(("tenant", "it is not in the configuration"))
        fingerprint = db.hasher.of_bytes(values.encode_sorted((name, wanted)))
        id = wanted.id or fingerprint.hex()[:20]
        if before := await approvals.asked_before(db, name, id):
            if before[1] != fingerprint:
                raise Conflict("id: an approval was already asked for with this id, and other content")
            return before[0], False

        approval = read_approval(wanted, name, self._tenant, id, now)
        if self._tenant.shadow:
            raise Conflict("the tenant is in shadow mode, so no approver would be told")
        if (path := approval.return_path) and not self.can_reply(path, approval.scope):
            raise Invalid(("reply", "it needs a webhook provider, and a destination must be a webhook of the tenant's"))
        event = messages.question(self._catalogue, approval, by, _new_id())
        if not event.to:
            raise Invalid(("approvers", _UNREACHED))
        incident, _ = await raise_incident(db, self._revision, event, now)
        assert incident
        notices = (await incidents.notices(db, {incident.id: 0}, lock=False))[incident.id]
        if not any(n.fate is not NoticeFate.LOST and n.addressee.owner in approval.approvers for n in notices):
            raise Invalid(("approvers", _UNREACHED))
        approval.incident = incident.id
        await approvals.add(db, approval, fingerprint)
        await self._audit("approval.ask", approval, by)
        return approval, True

    async def decide(self, incident: str, status: ApprovalStatus, by: Actor, comment: str | None) -> Approval:
        """Approves, rejects or withdraws. To say the same again changes nothing."""
        approval, comment = await self._lock(incident), (comment or "").strip() or None
        if status is not ApprovalStatus.WITHDRAWN and not approval.is_for(self._tenant, by.person):
            raise Forbidden("only one of its approvers can approve or reject it")
        if status is ApprovalStatus.REJECTED and not (
            comment and any(c.isprintable() and not c.isspace() for c in comment)
        ):
            raise Invalid(("comment", "a rejection needs a comment"))
        if comment and len(comment) > MAX_COMMENT:
            raise Invalid(("comment", f"a comment can have {MAX_COMMENT} characters"))
        before = approval.verdict
        if before and before.status is status and (status is ApprovalStatus.WITHDRAWN or before.by.person == by.person):
            return approval
        if (standing := approval.status_at(self._now)) is not ApprovalStatus.PENDING:
            raise Conflict(f"it is already {standing}")
        if not await self._close(approval, Ruling(status, self._now, by, comment)):
            raise Conflict("it is already withdrawn: its incident was resolved")
        return approval

    async def look_at(self, incident_id: str) -> None:
        """Closes one that has expired, or whose incident somebody has resolved."""
        if (approval := await self._lock(incident_id)).verdict:
            return
        found, unopenable = await incidents.load(self._db, [incident_id], lock=False)
        if unopenable:
            raise Unopenable("the incident's key is not in TOCSIN_KEYS")
        if (incident := found.get(incident_id)) and incident.resolved_by:
            await self._close(approval, Ruling(ApprovalStatus.WITHDRAWN, self._now, incident.resolved_by))
        elif approval.expires_at <= self._now:
            await self._close(approval, Ruling(ApprovalStatus.EXPIRED, self._now, _TOCSIN))

    async def close_again(self, approval: Approval, verdict: Ruling, reply_id: str) -> None:
        """For one that is locked, and whose verdict a restore has lost. Its service may have had that reply."""
        await self._close(approval, verdict, reply_id)

    def can_reply(self, path: ReturnPath, scope: str | None) -> bool:
        if path.subject is not None:
            return True
        is_known = self._name in self._catalogue.tenants
        return is_known and can_reach(self._catalogue, self._name, scope, messages.webhook_of(path))

    async def reply(self, path: ReturnPath, reply: dict[str, Any], message_id: str) -> None:
        """It is sent once for each `message_id`."""
        if path.subject is not None:
            await outbox.add(self._db, self._name, path.subject, message_id, messages.with_token(path, reply))
        else:
            await self._route(messages.by_webhook(path, reply, message_id, self._now))

    async def _lock(self, incident: str) -> Approval:
        approval = await approvals.of_incident(self._db, self._name, incident, lock=True)
        assert approval
        return approval

    async def _close(self, approval: Approval, verdict: Ruling, reply_id: str | None = None) -> bool:
        """Returns whether its incident was still open."""
        path, approval.return_path = approval.return_path, None
        approval.verdict, approval.reply_id = verdict, reply_id or _new_id()
        await approvals.close(self._db, approval)
        await journal_notes.verdict(self._db, approval)
        note = ": ".join(filter(None, (verdict.status, verdict.comment)))
        wording: dict[str, Any] = {
            "template": messages.template_for(verdict.status),
            "data": messages.data_of(self._tenant, approval),
        }
        command = Command(approval.incident, Verb.RESOLVE, verdict.by, note, **wording)
        _, was_open = await obey(self._db, self._revision, self._name, command, self._now)
        if self._name in self._catalogue.tenants:
            await self._route(messages.news(self._catalogue, approval, _new_id(), self._now))
        assert path
        await self.reply(path, messages.reply_to(approval), approval.reply_id)
        await self._audit(f"approval.{verdict.status}", approval, verdict.by)
        return was_open

    async def _route(self, event: Event | None) -> None:
        if event is not None:
            await route_own(self._db, self._revision, [event], self._now)

    async def _audit(self, action: str, approval: Approval, by: Actor) -> None:
        about = {"id": approval.id, "incident": approval.incident, "person": by.person, "via": by.via}
        await self._call.audit(self._db, action, tenant=self._name, **about)


def _new_id() -> str:
    return secrets.token_hex(16)
