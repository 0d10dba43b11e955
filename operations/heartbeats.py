"""Check-ins, and where heartbeats stand."""

from datetime import datetime
from itertools import islice

from ..domain.access import Right
from ..domain.heartbeats import Heartbeat, Watch
from ..domain.sections import Section
from ..domain.stock import Shelf
from ..runtime import metrics
from ..schema.errors import NotFound
from ..schema.heartbeats import HeartbeatReport
from ..schema.reports import Page
from ..schema.requests import Paging
from ..store import heartbeats
from ..store.pages import cursor_at, place_of
from .calls import Call, operation
from .edits import own_stock

_LISTING = "heartbeats"


@operation(Right.PUBLISH)
async def check_in(call: Call, name: str) -> None:
    """Check in for a heartbeat."""
    tenant, declared = await _heartbeats(call)
    if name not in declared or not _covers(call, name, declared[name]):
        raise NotFound("the tenant has no heartbeat of that name, or the token is limited to others")
    async with call.store.session() as db:
        await heartbeats.check_in(db, {(tenant, name): (now := call.now)}, now)
    metrics.CHECK_INS.labels("recorded").inc()


@operation(Right.VIEW)
async def list_states(call: Call, paging: Paging) -> Page[HeartbeatReport]:
    """List the heartbeats by name, each with its state."""
    (tenant, declared), keyring = await _heartbeats(call), call.store.keyring
    [after] = place_of(keyring, _LISTING, paging.cursor) if paging.cursor else [""]
    visible = (name for name in declared.names_after(after) if _covers(call, name, declared[name]))
    names = list(islice(visible, paging.limit + 1))
    async with call.store.session() as db:
        watches = await heartbeats.named(db, tenant, names)
    reports = [_report(tenant, name, declared[name], watches.get(name), call.now) for name in names[: paging.limit]]
    return Page(reports, cursor_at(keyring, _LISTING, [names[-2]]) if len(names) > paging.limit else None)


async def _heartbeats(call: Call) -> tuple[str, Shelf]:
    tenant, stock = await own_stock(call)
    return tenant, stock.shelf(tenant, Section.HEARTBEATS)


def _covers(call: Call, name: str, heartbeat: Heartbeat) -> bool:
    return call.caller.covers_scope(heartbeat.scope) and call.caller.covers_kind(f"heartbeat.{name}")


def _report(tenant: str, name: str, heartbeat: Heartbeat, watch: Watch | None, now: datetime) -> HeartbeatReport:
    report = HeartbeatReport(tenant, name, heartbeat.scope, "waiting", None, None, None)
    if watch:
        report.checked_in_at, report.expected_at = watch.checked_in_at, watch.expected_at(heartbeat)
        if watch.miss and watch.is_missed:
            report.state, report.missed_at = "missed", watch.miss.since
        elif report.expected_at < now:
            report.state = "late"
        elif watch.checked_in_at:
            report.state = "ok"
    return report
