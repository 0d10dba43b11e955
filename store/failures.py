"""Deliveries that came to nothing, with what has been done about each. Searches need a transaction."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from ..domain.addresses import Channel
from ..domain.deliveries import Lane, Status
from ..domain.failures import FAILURES, Failure, WhyNot, prospect
from ..schema.failures import CauseReport, FailureReport, FailureSearch
from ..schema.requests import Paging
from . import contents
from .database import Row, Session
from .pages import Sight, read_page
from .search import id_bytes
from .sending import Ref

_READ_FOR_A_SUMMARY, _LEAST_FOR_A_TENANT = 2000, 100  # failures of each status
_ALIKE = ("tenant", "kind", "event_id", "scope", "provider", "rule", "template")  # in the row, Failure and report


class Found(NamedTuple):
    ref: Ref
    status: str
    cause: str | None


class Stored(NamedTuple):
    ref: Ref
    failure: Failure
    row: Row

    def report(self, why_not: WhyNot | None) -> FailureReport:
        row, failure = self.row, self.failure
        return FailureReport(
            **{name: row[name] for name in (*_ALIKE, "channel", "status", "detail", "attempts", "received_at")},
            id=failure.id.hex(),
            person=failure.addressee.person if failure.addressee else None,
            page=failure.lane is Lane.PAGE,
            cause=failure.reason,
            failed_at=failure.changed_at,
            needs_attention=row["needs_attention"],
            follower=row["follower"] and row["follower"].hex(),
            fallback=row["fallback"] and row["fallback"].hex(),
            dismissed_at=row["dismissed_at"],
            retryable=why_not is None,
            why_not=str(why_not.code) if why_not else None,
            why_not_detail=why_not.detail if why_not else None,
        )


async def search(
    db: Session,
    sight: Sight,
    tenants: Collection[str],
    which: FailureSearch,
    paging: Paging,
    *,
    handled_too: bool = False,
    ids: Sequence[str] | None = None,
    failed_by: datetime | None = None,
) -> tuple[list[Found], str | None]:
    """Newest first, and the cursor of the next page."""
    more = {
        "handled_too": handled_too,
        "ids": None if ids is None else [id_bytes(id) for id in ids],
        "failed_by": failed_by,
    }
    sought = _sought(sight, tenants, which)
    rows, cursor = await read_page(db, "search_failures", "received_at id", paging, **sought, **more)
    return [Found(Ref(tenant, at, id), status, cause) for tenant, at, id, status, cause in rows], cursor


async def causes(
    db: Session, sight: Sight, tenants: Collection[str], which: FailureSearch, newest: int | None
) -> list[CauseReport]:
    """It needs a `since`."""
    await db.run("plan_each_search")
    limit = newest or max(_READ_FOR_A_SUMMARY // len(tenants), _LEAST_FOR_A_TENANT)
    rows = await db.run("causes_of_failures", limit=limit, **_sought(sight, tenants, which))
    return [CauseReport(**row, retryable=prospect(Status(row["status"]), row["cause"])) for row in rows]


async def by_id(db: Session, sight: Sight, ids: Collection[str]) -> list[Ref]:
    """Of whatever status."""
    return [Ref(*row) for row in await db.run("deliveries_by_id", ids=[id_bytes(id) for id in ids], **sight._asdict())]


async def read(db: Session, refs: Sequence[Ref]) -> list[Stored]:
    """In the order given."""
    opened = await contents.read(db, refs)
    rows = {row["id"]: row for row in await db.run("failures", refs=refs)}
    return [Stored(ref, _failure(rows[ref.id], opened[ref]), rows[ref.id]) for ref in refs if ref.id in rows]


async def dismiss(db: Session, refs: Sequence[Ref], now: datetime) -> None:
    await db.run("plan_as_usual")  # after the search that found them
    await db.run("dismiss_failures", refs=refs, now=now)


def _sought(sight: Sight, tenants: Collection[str], which: FailureSearch) -> dict[str, Any]:
    filters = {name: getattr(which, name) for name in FailureSearch.__struct_fields__}
    statuses = [which.status] if which.status else list(FAILURES)
    return {**sight._asdict(), **filters, "tenants": list(tenants), "statuses": statuses}


def _failure(row: Row, opened: contents.Contents) -> Failure:
    facts = ("id", "action", "incident", "reason", "changed_at", "follower", "suppressed_for", "preflight_passed_at")
    return Failure(
        **{name: row[name] for name in (*_ALIKE, *facts)},
        channel=Channel(row["channel"]),
        lane=Lane(row["lane"]),
        instead_of=row["instead_of"] and Channel(row["instead_of"]),
        status=Status(row["status"]),
        addressee=opened.addressee,
        message=opened.message,
        was_worded=opened.message_id is not None,
    )
