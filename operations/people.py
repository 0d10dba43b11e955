"""Imports people from a spreadsheet."""

import asyncio
from dataclasses import replace
from typing import Any

from ..domain.access import Right
from ..domain.catalogue import Person, Tenant
from ..domain.items import Item
from ..domain.sections import Section
from ..domain.stock import Stock
from ..schema.catalogue import Edit
from ..schema.errors import Conflict, Invalid
from ..schema.people_sheet import Sheet, read_sheet
from ..schema.validation import MAX_REPORTED, spelt
from .calls import Call, operation
from .edits import commit, editing_tenant, reviewed

_NOBODY = Person()


@operation(Right.CONFIGURE, whole_tenant=True)
async def import_people(call: Call, content: bytes, encoding: str, *, dry_run: bool) -> Edit:
    """Add and update people from a CSV file: all of them in one revision, or none."""
    region = (await call.catalogue()).tenants.get(await call.one_tenant(), Tenant()).region
    sheet = await asyncio.to_thread(read_sheet, content, encoding, region)
    async with editing_tenant(call) as (db, tenant, stock):
        changes, problems = await reviewed(stock, tenant, await asyncio.to_thread(_people, stock, tenant, sheet))
        faults = list(sheet.faults)
        for place, message in problems:
            if place[0] == Section.PEOPLE:
                faults.append(sheet.fault(sheet.rows[str(place[1])].line, str(place[2]), message))
            else:
                faults.append((0, spelt(place), f"this would break: {message}"))
        if faults:
            raise Invalid(*(fault[1:] for fault in sorted(faults)[:MAX_REPORTED]))
        return await commit(call, db, changes, "people.import", dry_run=dry_run, warnings=sheet.warnings)


def _people(stock: Stock, tenant: str, sheet: Sheet) -> list[Item]:
    """Each keeps the fields that the sheet has no column for."""
    shelf, items = stock.shelf(tenant, Section.PEOPLE), []
    for id, row in sheet.rows.items():
        old = shelf.item(id)
        person = _updated(old.value if old else _NOBODY, row.fields)
        if old is None or not old.declared:
            items.append(Item(tenant, Section.PEOPLE, id, person))
        elif person != old.value:
            raise Conflict(f"line {row.line}: the configuration file declares this person, so only it can change them")
    return items


def _updated(person: Person, fields: dict[str, Any]) -> Person:
    """A cell says when their quiet hours are, and not which channels or events they are for."""
    if person.quiet_hours and (given := fields.get("quiet_hours")):
        fields = fields | {"quiet_hours": replace(person.quiet_hours, during=given.during)}
    return replace(person, **fields)
