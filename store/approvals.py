"""Approvals. One is locked before anything of its incident is."""

from ..domain.approvals import Approval, ApprovalStatus
from ..schema.reports import Page
from ..schema.requests import Paging
from . import timers
from .database import Row, Session
from .pages import Sight, page_of, read_page
from .sealed import Column
from .timers import Timer, TimerKind
from .vault import Unopenable

APPROVAL = Column("approvals", Approval)  # by id


async def asked_before(db: Session, tenant: str, id: str) -> tuple[Approval, bytes] | None:
    """With its request's fingerprint. Whoever else asks with this id waits for the transaction."""
    await db.run("lock_approval_id", tenant=tenant, id=id)
    rows = await db.run("approval_asked_before", tenant=tenant, id=id)
    return (_open(db, rows[0]), rows[0]["fingerprint"]) if rows else None


async def add(db: Session, approval: Approval, fingerprint: bytes) -> None:
    tenant = approval.tenant
    await db.run(
        "add_approval",
        **{name: getattr(approval, name) for name in ("tenant", "id", "incident", "scope", "asked_at")},
        fingerprint=fingerprint,
        waits_for=[_approver(db, tenant, person) for person in approval.approvers],
        sealed=_seal(db, approval),
    )
    await timers.add(db, [timer_of(approval)])


def timer_of(approval: Approval) -> Timer:
    ids = bytes.fromhex(approval.incident)
    return Timer(approval.expires_at, TimerKind.APPROVAL, approval.tenant, approval.asked_at, ids)


async def called(db: Session, sight: Sight, id: str) -> list[Approval]:
    """Several tenants can have one."""
    return [_open(db, row) for row in await db.run("approvals_called", id=id, tenant=sight.tenant, scopes=sight.scopes)]


async def of_incident(db: Session, tenant: str, incident: str, *, lock: bool) -> Approval | None:
    rows = await db.run(
        "lock_approval_of_incident" if lock else "approval_of_incident", tenant=tenant, incident=incident
    )
    return _open(db, rows[0]) if rows else None


async def close(db: Session, approval: Approval) -> None:
    await db.run(
        "close_approval", tenant=approval.tenant, id=approval.id, status=approval.status, sealed=_seal(db, approval)
    )


async def page(
    db: Session, sight: Sight, paging: Paging, status: ApprovalStatus | None = None, waiting_for: str | None = None
) -> Page[Approval]:
    approver = _approver(db, sight.tenant or "", waiting_for) if waiting_for else None
    filters = {"tenant": sight.tenant, "scopes": sight.scopes, "status": status, "approver": approver}
    rows, cursor = await read_page(db, "search_approvals", "asked_at incident", paging, **filters)
    return page_of(rows, cursor, lambda row: _open(db, row))


def _approver(db: Session, tenant: str, person: str) -> bytes:
    return db.hasher.of("approver", tenant, person)


def _seal(db: Session, approval: Approval) -> bytes:
    return APPROVAL.seal(db.keyring, approval, approval.tenant, approval.id.encode())


def _open(db: Session, row: Row) -> Approval:
    try:
        return APPROVAL.open(db.keyring, row["sealed"], row["tenant"], row["id"].encode())
    except Unopenable as error:
        raise Unopenable(f"an approval cannot be read: {error}") from None
