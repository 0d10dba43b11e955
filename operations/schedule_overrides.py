"""Overrides and swaps of shifts. They are items of the catalogue, apart from the schedules that they change."""

import asyncio
import secrets
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Literal

from ..domain.access import Right
from ..domain.catalogue import Tenant
from ..domain.durations import parse_duration
from ..domain.editing import changes_to
from ..domain.items import Item
from ..domain.on_call.overrides import Cover, ScheduleOverride
from ..domain.on_call.review import gap_text
from ..domain.on_call.schedules import MAX_AT_ONCE
from ..domain.on_call.shifts import shifts, zone_of
from ..domain.on_call.swaps import handed_over
from ..domain.sections import Section
from ..domain.stock import Stock
from ..schema.errors import Conflict, Invalid, NotFound, read_field
from ..schema.on_call import CoverReport, NewScheduleOverride, NewSwap, ScheduleOverrideReport
from ..schema.reports import Page
from ..store.database import Session
from .actors import author_of
from .calls import Call, known, operation
from .edits import commit, editing_tenant
from .on_call import local, own_tenant, read_end, read_start, require_person, schedule_zone

MAX_UNENDED = 500  # of one schedule
KEPT = timedelta(days=90)  # after it has ended

_SECTION = Section.SCHEDULE_OVERRIDES


@operation(Right.ESCALATE, whole_tenant=True)
async def add_override(call: Call, wanted: NewScheduleOverride) -> ScheduleOverrideReport:
    """Put people on call for a while, in place of everybody, in place of one person, or beside them."""
    async with editing_tenant(call) as (db, name, stock):
        cover = _cover(stock.tenants[name], wanted, call.now)
        return await _add(call, db, stock, name, wanted, (cover,), "add")


@operation(Right.ESCALATE, whole_tenant=True)
async def swap_shifts(call: Call, wanted: NewSwap) -> ScheduleOverrideReport:
    """Have two people exchange a shift each."""
    async with editing_tenant(call) as (db, name, stock):
        covers = await asyncio.to_thread(_halves, stock.tenants[name], wanted, call.now)
        return await _add(call, db, stock, name, wanted, covers, "swap")


@operation(Right.VIEW, whole_tenant=True)
async def list_overrides(call: Call, schedule: str | None, *, ended: bool) -> Page[ScheduleOverrideReport]:
    """List overrides and swaps, the earliest first. Those that have `ended` are left out unless asked for."""
    (_, tenant), now = await own_tenant(call), call.now
    if schedule is not None:
        known(schedule, tenant.schedules, "schedule")
    chosen = (
        _report(tenant, id, override, now)
        for id, override in tenant.schedule_overrides.items()
        if schedule in (None, override.schedule) and (ended or override.ends_at > now)
    )
    reports = await asyncio.to_thread(list, chosen)
    return Page(sorted(reports, key=lambda report: (report.covers[0].starts_at, report.id)))


@operation(Right.ESCALATE, whole_tenant=True)
async def end_override(call: Call, id: str) -> None:
    """Undo what is still to come of an override, or of both halves of a swap."""
    async with editing_tenant(call) as (db, name, stock):
        if (item := stock.shelf(name, _SECTION).item(id)) is None:
            raise NotFound("there is no override or swap with that id")
        changes = changes_to(stock, [item._replace(value=item.value.ended(call.now))])
        await commit(call, db, changes, f"{_SECTION}.end", name=id)


async def forget_ended(call: Call, limit: int) -> int:
    """Removes the tenant's that have been over for KEPT, and returns how many."""
    (name, tenant), since = await own_tenant(call), call.now - KEPT
    if not (old := [id for id, override in tenant.schedule_overrides.items() if override.ends_at <= since][:limit]):
        return 0
    async with editing_tenant(call) as (db, _, stock):
        changes = changes_to(stock, (Item(name, _SECTION, id, None) for id in old))
        await commit(call, db, changes, f"{_SECTION}.forget")
    return len(changes)


def _cover(tenant: Tenant, wanted: NewScheduleOverride, now: datetime) -> Cover:
    zone = schedule_zone(tenant, wanted.schedule)
    people = tuple(dict.fromkeys([wanted.people] if isinstance(wanted.people, str) else wanted.people or ()))
    for person in people:
        require_person(tenant, person, "people")
    if wanted.instead_of is None and not people:
        raise Invalid(("people", "is required, unless `instead_of` only takes somebody off call"))
    if len(people) > MAX_AT_ONCE:
        raise Invalid(("people", f"there can be {MAX_AT_ONCE}"))
    if wanted.instead_of is not None:
        require_person(tenant, wanted.instead_of, "instead_of")
        if wanted.alongside:
            raise Invalid(("alongside", "give this or `instead_of`, not both"))
        if people == (wanted.instead_of,):
            raise Invalid(("instead_of", "nobody can take their own place"))
    start = read_start("starts_at", wanted.starts_at, zone, now)
    if (end := read_end("ends_at", wanted.ends_at, wanted.lasts, zone, start)) is None:
        raise Invalid(("ends_at", "is required, or a length in `for`"))
    if end <= now:
        raise Invalid(("ends_at", "that is in the past"))
    return Cover(people, max(start, now), end, wanted.instead_of, wanted.alongside)


def _halves(tenant: Tenant, wanted: NewSwap, now: datetime) -> tuple[Cover, ...]:
    schedule, one, other = wanted.schedule, wanted.person, wanted.other
    zone = schedule_zone(tenant, schedule)
    require_person(tenant, one, "person")
    require_person(tenant, other, "with")
    if one == other:
        raise Invalid(("with", "a swap needs two people"))
    length = read_field("for", parse_duration, wanted.lasts) if wanted.lasts else None
    halves = [
        read_field(field, handed_over, tenant, schedule, giver, taker, read_start(field, at, zone, now), length, now)
        for field, at, giver, taker in (("at", wanted.at, one, other), ("with_at", wanted.other_at, other, one))
    ]
    return tuple(sorted(halves, key=lambda cover: cover.starts_at))


async def _add(
    call: Call,
    db: Session,
    stock: Stock,
    name: str,
    wanted: NewScheduleOverride | NewSwap,
    covers: tuple[Cover, ...],
    verb: str,
) -> ScheduleOverrideReport:
    tenant, now, schedule = stock.tenants[name], call.now, wanted.schedule
    earlier = [override for override in tenant.schedule_overrides.values() if override.schedule == schedule]
    if sum(override.ends_at > now for override in earlier) >= MAX_UNENDED:
        raise Conflict(f"a schedule can have {MAX_UNENDED} overrides and swaps that have not ended")
    rank = max((override.rank for override in earlier), default=0) + 1
    override = ScheduleOverride(schedule, covers, rank, author_of(call.caller, tenant), wanted.comment or None)
    item = Item(name, _SECTION, secrets.token_hex(6), override)
    report = _report(tenant, item.name, override, now)
    report.warnings = await asyncio.to_thread(list, _doubts(tenant, stock.after([item]).tenants[name], override, now))
    await commit(call, db, changes_to(stock, [item]), f"{_SECTION}.{verb}", name=item.name, schedule=schedule)
    return report


def _doubts(before: Tenant, after: Tenant, override: ScheduleOverride, now: datetime) -> Iterator[str]:
    name, schedule = override.schedule, before.schedules[override.schedule]
    for cover in override.covers:
        horizon = cover.starts_at + schedule.reach
        old, new = (
            list(shifts(tenant, name, cover.starts_at, min(cover.ends_at, horizon))) for tenant in (before, after)
        )
        theirs = [shift for shift in old if cover.instead_of in shift.people]
        if cover.instead_of is not None and not theirs and cover.ends_at <= horizon:
            yield f"{cover.instead_of} is not on call in that time, so this changes nothing"
        for person in cover.people:
            if any(person in shift.people for shift in theirs):
                yield f"{person} is already on call beside {cover.instead_of}"
        if not (cover.people or schedule.allow_gaps) and (gap := next((s for s in new if not s.people), None)):
            yield gap_text(gap, zone_of(before, schedule), now, horizon)


def _report(tenant: Tenant, id: str, override: ScheduleOverride, now: datetime) -> ScheduleOverrideReport:
    zone = schedule_zone(tenant, override.schedule) if override.schedule in tenant.schedules else tenant.timezone
    covers = [
        CoverReport(list(c.people), local(c.starts_at, zone), local(c.ends_at, zone), c.instead_of, c.alongside)
        for c in override.covers
    ]
    state = _state(override, now)
    return ScheduleOverrideReport(id, override.schedule, state, covers, override.author, override.comment)


def _state(override: ScheduleOverride, now: datetime) -> Literal["pending", "active", "ended"]:
    if override.ends_at <= now:
        return "ended"
    return "active" if any(cover.starts_at <= now < cover.ends_at for cover in override.covers) else "pending"
