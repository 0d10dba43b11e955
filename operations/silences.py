"""Silences and overrides. They are items of the catalogue, but an operator's and not an editor's."""

import asyncio
import secrets
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice

from ..domain.access import Right
from ..domain.base64url import from_base64url, to_base64url
from ..domain.editing import OPERATORS_OWN, changes_to
from ..domain.items import Item
from ..domain.noise.spans import SpanState, ended, placed, standing
from ..domain.reach import overreach
from ..domain.sections import Section
from ..domain.selector_text import selector_fields, selector_words
from ..domain.stock import Shelf, Stock
from ..schema.catalogue import Precondition
from ..schema.errors import Conflict, Forbidden, Invalid, NotFound, read_field
from ..schema.items import plain_of
from ..schema.reports import Page
from ..schema.requests import Paging
from ..schema.silence_terms import control_report, read_terms
from ..schema.silences import ControlReport, NewOverride, NewSilence, Terms
from ..store.database import Session
from .actors import author_of
from .calls import Call, operation
from .edits import commit, editing_tenant, own_stock, require_writable, save_item, warnings_of

MAX_UNEXPIRED = 10_000  # of each section, in a tenant
KEPT = timedelta(days=7)  # after it has expired


@operation(Right.OPERATE)
async def add_control(call: Call, section: Section, wanted: NewSilence | NewOverride) -> ControlReport:
    """Make a silence or an override."""
    if wanted.name and call.caller.is_limited:
        raise Forbidden("names are shared by the whole tenant, so a limited token cannot choose one")
    async with editing_tenant(call) as (db, tenant, stock):
        shelf, now = stock.shelf(tenant, section), call.now
        if wanted.name in shelf:
            raise Conflict(f"the {section} already have one with that name")
        unexpired = (one for one in shelf.every_item() if one.declared or not _has_ended(one, now))
        if len(shelf) >= MAX_UNEXPIRED and sum(1 for _ in unexpired) >= MAX_UNEXPIRED:
            raise Conflict(f"a tenant can have {MAX_UNEXPIRED} {section} that have not expired")
        new = Item(tenant, section, wanted.name or secrets.token_hex(6), None)
        return await _write(call, db, stock, new, wanted, "add")


@operation(Right.OPERATE)
async def list_controls(
    call: Call, section: Section, states: Collection[SpanState], matchers: Sequence[str], paging: Paging
) -> Page[ControlReport]:
    """List silences or overrides, the latest written first. With no states, those that have not expired."""
    tenant, stock = await own_stock(call)
    words = read_field("matcher", lambda: set(selector_words(selector_fields(matchers))))
    after, now, states = _place_in(paging.cursor), call.now, states or (SpanState.ACTIVE, SpanState.PENDING)

    def listed() -> Iterator[ControlReport]:
        shelf = stock.shelf(tenant, section)
        items = shelf.derived(_latest_first)
        for item in islice(items, bisect_right(items, after, key=_place) if after else 0, None):
            if words and not words <= shelf.derived(_words_by_name)[item.name]:
                continue
            if _state(stock, item, now) in states and not overreach(item.value.match, call.caller):
                yield _report(stock, item, now)

    reports = await asyncio.to_thread(list, islice(listed(), paging.limit + 1))
    return Page(reports[: paging.limit], _cursor(reports[-2]) if len(reports) > paging.limit else None)


@operation(Right.OPERATE)
async def show_control(call: Call, section: Section, name: str) -> ControlReport:
    """Show one silence or override."""
    tenant, stock = await own_stock(call)
    return _report(stock, _visible(call, stock, tenant, section, name), call.now)


@operation(Right.OPERATE)
async def change_control(
    call: Call, section: Section, name: str, terms: Terms, precondition: Precondition
) -> ControlReport:
    """Change one that has not expired. The caller becomes its author."""
    async with editing_tenant(call) as (db, tenant, stock):
        item = _visible(call, stock, tenant, section, name)
        require_writable(item, precondition)
        if _is_expired(stock, item, call.now):
            raise Conflict("it has expired; make a new one")
        return await _write(call, db, stock, item, terms, "change")


@operation(Right.OPERATE)
async def end_control(call: Call, section: Section, name: str) -> ControlReport:
    """End one now, unless it has expired already."""
    async with editing_tenant(call) as (db, tenant, stock):
        item, now = _visible(call, stock, tenant, section, name), call.now
        require_writable(item, Precondition())
        if not _is_expired(stock, item, now):
            item = item._replace(value=ended(item.value, now))
            edit = await commit(call, db, changes_to(stock, [item]), f"{section}.end", name=name)
            item = item._replace(revision=edit.revision or item.revision)
        return _report(stock, item, now)


async def forget_expired(call: Call, limit: int) -> int:
    """Removes the tenant's that have been expired for KEPT, and returns how many."""
    tenant, stock = await own_stock(call)
    if not await asyncio.to_thread(any, _long_expired(stock, tenant, call.now)):  # without taking the lock
        return 0
    async with editing_tenant(call) as (db, tenant, stock):
        due = await asyncio.to_thread(list, islice(_long_expired(stock, tenant, call.now), limit))
        await commit(call, db, changes_to(stock, (item._replace(value=None) for item in due)), "silences.forget")
    return len(due)


async def _write(call: Call, db: Session, stock: Stock, item: Item, terms: Terms, verb: str) -> ControlReport:
    now, tenant = call.now, stock.tenants[item.tenant]
    control = await asyncio.to_thread(read_terms, item, terms, author_of(call.caller, tenant), tenant.timezone, now)
    if lacking := overreach(control.match, call.caller):
        raise Forbidden(f"this reaches beyond the token: `match` needs {lacking}")
    item = item._replace(value=control)
    report = _report(stock, item, now)
    ends_at, bypass = control.ends_at and control.ends_at.isoformat(), report.bypass or None
    report.revision = (await save_item(call, db, stock, item, verb, ends_at=ends_at, bypass=bypass)).revision
    report.warnings = warnings_of(stock, item)
    return report


def _visible(call: Call, stock: Stock, tenant: str, section: Section, name: str) -> Item:
    item = stock.shelf(tenant, section).item(name)
    if item is None or overreach(item.value.match, call.caller):
        raise NotFound(f"the {section} have none with that name")
    return item


def _report(stock: Stock, item: Item, now: datetime) -> ControlReport:
    return control_report(item, stock.tenants[item.tenant].timezone, now)


def _long_expired(stock: Stock, tenant: str, now: datetime) -> Iterator[Item]:
    items = (item for section in OPERATORS_OWN for item in stock.shelf(tenant, section).every_item())
    return (item for item in items if not item.declared and _has_been_expired(stock, item, now - KEPT))


def _has_been_expired(stock: Stock, item: Item, since: datetime) -> bool:
    return _has_ended(item, since) if item.value.ends_at else _is_expired(stock, item, since)


def _is_expired(stock: Stock, item: Item, now: datetime) -> bool:
    return _state(stock, item, now) is SpanState.EXPIRED


def _state(stock: Stock, item: Item, now: datetime) -> SpanState:
    zone = stock.tenants[item.tenant].timezone
    return standing(placed(item.value, zone), zone, now)


def _has_ended(item: Item, now: datetime) -> bool:
    return item.value.ends_at is not None and item.value.ends_at <= now


def _latest_first(shelf: Shelf) -> list[Item]:
    return sorted(shelf.every_item(), key=_place)


def _words_by_name(shelf: Shelf) -> dict[str, set[str]]:
    return {item.name: set(selector_words(plain_of(item.value.match))) for item in shelf.every_item()}


def _place(item: Item) -> tuple[int, str]:
    return -item.revision, item.name


def _cursor(last: ControlReport) -> str:
    return to_base64url(f"{last.revision} {last.name}".encode())


def _place_in(cursor: str | None) -> tuple[int, str] | None:
    if not cursor:
        return None
    try:
        revision, name = from_base64url(cursor).decode().split(" ", 1)
        return -int(revision), name
    except ValueError:
        raise Invalid(("cursor", "not a cursor of this listing")) from None
