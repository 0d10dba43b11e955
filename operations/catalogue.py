"""Reads and writes one item of a tenant's catalogue, of whatever section."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Any

from msgspec import structs

from ..domain.access import Right
from ..domain.addresses import endpoint_of
from ..domain.catalogue import Destination, Person, Tenant
from ..domain.items import Item
from ..domain.on_call.overrides import overrides_needing
from ..domain.on_call.review import gap_warnings
from ..domain.sections import Section
from ..domain.stock import Shelf, Stock
from ..schema.catalogue import ItemReport, OneDevice, Precondition
from ..schema.errors import Invalid, NotFound
from ..schema.items import item_report, read_value, stored_name
from ..schema.reports import Page
from ..schema.requests import Paging
from ..schema.silences import SavedItem
from ..store import items
from .calls import Call, operation
from .edits import editing_tenant, latest_of, require_writable, save_item, warnings_of


@operation(Right.CONFIGURE, whole_tenant=True)
async def list_items(call: Call, section: Section, paging: Paging, search: str | None = None) -> Page[ItemReport]:
    """List the items of a section, the file's and the API's. A `search`, even an empty one, goes by name."""
    tenant = await call.one_tenant()
    if search is None:
        async with call.store.transaction() as db:
            page = await items.listed(db, tenant, section, paging)
    else:
        page = await asyncio.to_thread(_found, (await call.revision()).stock.shelf(tenant, section), search, paging)
    await _audit_reading(call, tenant, section, None)
    return page.map(item_report)


@operation(Right.CONFIGURE, whole_tenant=True)
async def show_item(call: Call, section: Section, name: str) -> ItemReport:
    """Show one item."""
    tenant, revision = await call.one_tenant(), await latest_of(call).current(call.store)
    if (item := revision.stock.shelf(tenant, section).item(stored_name(section, name))) is None:
        raise _missing(section)
    await _audit_reading(call, tenant, section, name)
    return item_report(item)


@operation(Right.CONFIGURE, whole_tenant=True)
async def put_item(
    call: Call, section: Section, name: str, plain: Any, precondition: Precondition
) -> tuple[SavedItem, bool]:
    """Make an item, or replace it. Also tells whether it is new."""
    name = stored_name(section, name)
    value = read_value(section, name, plain)
    before, after, stock = await _edit(call, section, name, lambda old: _with_secret(value, old), precondition, "put")
    warnings = warnings_of(stock, after)
    if section is Section.SCHEDULES:
        warnings += await asyncio.to_thread(list, gap_warnings(stock.tenants[after.tenant], value, call.now))
    return SavedItem(**structs.asdict(item_report(after)), warnings=warnings), before is None


@operation(Right.CONFIGURE, whole_tenant=True)
async def delete_item(call: Call, section: Section, name: str, precondition: Precondition) -> None:
    """Remove an item that nothing refers to."""
    await _edit(call, section, stored_name(section, name), lambda _: None, precondition, "delete")


@operation(Right.CONFIGURE, whole_tenant=True)
async def add_device(call: Call, person: str, wanted: OneDevice) -> ItemReport:
    """Add one device to a person. A Web Push subscription replaces the one with its endpoint."""
    device = _device(wanted)

    def added(old: Person) -> Person:
        return old if device in old.devices else replace(old, devices=(*_others(old, device), device))

    return item_report((await _edit(call, Section.PEOPLE, person, added, Precondition(), "add_device"))[1])


@operation(Right.CONFIGURE, whole_tenant=True)
async def remove_device(call: Call, person: str, unwanted: OneDevice) -> ItemReport:
    """Take one device from a person, if they have it."""
    device = _device(unwanted)

    def removed(old: Person) -> Person:
        return replace(old, devices=_others(old, device))

    return item_report((await _edit(call, Section.PEOPLE, person, removed, Precondition(), "remove_device"))[1])


async def _edit(
    call: Call, section: Section, name: str, change: Callable[[Any], Any], precondition: Precondition, verb: str
) -> tuple[Item | None, Item, Stock]:
    """The item before and after, and the stock before. `change` runs under the lock, so no other writer's is lost."""
    async with editing_tenant(call) as (db, tenant, stock):
        before = stock.shelf(tenant, section).item(name)
        if before is None and verb != "put":
            raise _missing(section)
        require_writable(before, precondition)
        after = Item(tenant, section, name, change(before.value if before else None))
        if section is Section.PEOPLE and after.value is None:
            _require_no_override(stock.tenants[tenant], name, call.now)
        return before, await save_item(call, db, stock, after, verb), stock


def _found(shelf: Shelf, search: str, paging: Paging) -> Page[Item]:
    """In memory, since people's names are sealed in the database. The cursor is the last name of the page before."""
    words = search.casefold().split()

    def fits(item: Item) -> bool:
        names = f"{item.name} {getattr(item.value, 'name', None) or ''}".casefold()
        return all(word in names for word in words)

    rest = filter(None, map(shelf.item, shelf.names_after(paging.cursor or "")))
    found = list(islice(filter(fits, rest), paging.limit + 1))
    return Page(found[: paging.limit], found[-2].name if len(found) > paging.limit else None)


def _require_no_override(tenant: Tenant, person: str, now: datetime) -> None:
    if ids := overrides_needing(tenant.schedule_overrides, person, now):
        raise Invalid(("", f"this would break: they are on call by the override {ids[0]}; undo it first"))


def _with_secret(new: Any, old: Any) -> Any:
    """Nobody can read a secret in order to write it back, so one that is left out stays."""
    if isinstance(new, Destination) and new.secret is None and old and old.channel is new.channel:
        return replace(new, secret=old.secret)
    return new


def _device(given: OneDevice) -> str:
    person: Person = read_value(Section.PEOPLE, "anyone", {"devices": [given.device]})
    return person.devices[0].strip()


def _others(person: Person, device: str) -> tuple[str, ...]:
    return tuple(other for other in person.devices if endpoint_of(other) != endpoint_of(device))


async def _audit_reading(call: Call, tenant: str, section: Section, name: str | None) -> None:
    if section in (Section.PEOPLE, Section.DESTINATIONS, Section.RULES):  # which hold addresses
        await call.note_reading(section, tenant=tenant, name=name)


def _missing(section: Section) -> NotFound:
    return NotFound(f"there is no such item in {section}")
