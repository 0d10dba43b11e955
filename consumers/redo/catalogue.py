"""Takes out of a restored catalogue what had been taken out since, and puts silences and overrides as they were."""

import asyncio
from collections.abc import Sequence

from ...domain.access import SYSTEM_TENANT
from ...domain.editing import edit_problems
from ...domain.items import Change, Item
from ...domain.sections import Section
from ...domain.stock import Stock
from ...operations.edits import commit
from ...runtime.logs import log
from ...schema.journal import Controlled, Narrowed
from ...store import journal_items
from ...store.database import Session
from ...store.vault import Unopenable
from ..context import Context

# What took the place of one of these is lost, so it stays while it is needed. Each can need those after it.
_NEEDED = (Section.POLICIES, Section.SCHEDULES, Section.GROUPS, Section.TEMPLATES, Section.LOCALES)


async def change_again(context: Context, db: Session, said: Sequence[tuple[str, Narrowed | Controlled]]) -> None:
    """Needs the catalogue's lock. Each comes with its tenant, and no two are about one item."""
    if not said:
        return
    changes = []
    for (tenant, entry), old in zip(said, await journal_items.latest(db, said), strict=True):
        try:
            new = None if old and _stays(old) else journal_items.as_it_became(db, tenant, entry, old)
        except Unopenable as error:  # it must not keep everything from being sent
            log.error("an entry of the journal could not be done again", tenant=tenant, cause=str(error))
            continue
        if new and (change := Change(old, new)).is_real:
            changes.append(change)
    if any(map(_may_be_needed, changes)):
        changes = await asyncio.to_thread(_but_the_needed, (await context.catalogue.get(db)).stock, changes)
    await commit(context.call_as("journal", SYSTEM_TENANT), db, changes, "catalogue.recover")


def _stays(item: Item) -> bool:
    """The file's items are left to the file. A rule or a heartbeat may have given way to one that is lost."""
    return item.declared or item.section in (Section.RULES, Section.HEARTBEATS)


def _may_be_needed(change: Change) -> bool:
    return change.after.value is None and change.after.section in _NEEDED


def _but_the_needed(stock: Stock, changes: Sequence[Change]) -> list[Change]:
    made = [change for change in changes if not _may_be_needed(change)]
    stock = stock.after(change.after for change in made)
    for change in sorted(filter(_may_be_needed, changes), key=lambda each: _NEEDED.index(each.after.section)):
        if (tenant := change.after.tenant) in stock.tenants and not any(edit_problems(stock, tenant, [change])):
            made.append(change)
            stock = stock.after([change.after])
    return made
