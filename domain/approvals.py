"""A service asks people for a decision. An incident carries the question, and this record the answer."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum, auto
from typing import Any

from msgspec import Struct

from .catalogue import Tenant
from .events import Actor
from .incidents.paging import people_in
from .incidents.policies import Target

SOURCE = "approval"  # of its incident
KIND = "tocsin.approval"
REPLY_KIND_PREFIX = f"{KIND}."  # of a reply by webhook; its status follows
MAX_APPROVERS = 500


class ApprovalStatus(StrEnum):
    PENDING = auto()
    APPROVED = auto()
    REJECTED = auto()
    EXPIRED = auto()
    WITHDRAWN = auto()


class Ruling(Struct, frozen=True):
    """How an approval ended."""

    status: ApprovalStatus
    at: datetime
    by: Actor
    comment: str | None = None


class ReturnPath(Struct, frozen=True, omit_defaults=True):
    """One of the three places, and what only that place is given."""

    subject: str | None = None
    webhook: str | None = None
    destination: str | None = None
    resume_token: str | None = None

    def __repr__(self) -> str:
        return "ReturnPath()"


class Approval(Struct, omit_defaults=True):
    tenant: str
    id: str
    form: str
    reference: str
    stage: str
    targets: tuple[Target, ...]
    approvers: tuple[str, ...]  # whom the targets stood for when it was asked
    asked_at: datetime
    expires_at: datetime
    scope: str | None = None
    requester: str | None = None
    details: dict[str, str] = {}
    link: str | None = None
    policy: str | None = None
    return_path: ReturnPath | None = None  # until it has been used
    incident: str = ""
    verdict: Ruling | None = None
    reply_id: str | None = None

    @property
    def status(self) -> ApprovalStatus:
        return self.verdict.status if self.verdict else ApprovalStatus.PENDING

    def status_at(self, now: datetime) -> ApprovalStatus:
        """It expires at its time, however late the scheduler is."""
        return ApprovalStatus.EXPIRED if self.verdict is None and self.expires_at <= now else self.status

    def is_for(self, tenant: Tenant, person: str | None) -> bool:
        """They were asked, and the catalogue as it is now would have asked them too."""
        return person in self.approvers and person in approvers_of(tenant, self.targets, self.requester, self.asked_at)

    @property
    def facts(self) -> dict[str, Any]:
        """What its messages say. What it lacks is left out."""
        facts: dict[str, Any] = {"approval": self.id, "status": self.status, "expires_at": self.expires_at}
        facts |= {name: getattr(self, name) for name in ("form", "reference", "stage", "requester", "details", "link")}
        if verdict := self.verdict:
            facts |= {"actor": str(verdict.by), "via": verdict.by.via, "comment": verdict.comment, "at": verdict.at}
        return {name: fact for name, fact in facts.items() if fact}


def approvers_of(tenant: Tenant, targets: Iterable[Target], requester: str | None, at: datetime) -> tuple[str, ...]:
    """Nobody approves their own request, unless it names them in person."""
    people = (id for target in targets for id in people_in(tenant, target, at) if target.person or id != requester)
    return tuple(id for id in dict.fromkeys(people) if id in tenant.people)
