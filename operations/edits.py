"""What every change to the catalogue goes through: the lock, the review, the revision and the audit record."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from itertools import islice
from typing import Any

from ..domain import editing
from ..domain.items import Change, Item
from ..domain.problems import Problem
from ..domain.stock import Stock
from ..schema.catalogue import Edit, Precondition
from ..schema.errors import Conflict, NotFound, Unavailable
from ..schema.items import change_report, invalid
from ..schema.validation import MAX_REPORTED, spelt
from ..store import items, journal_items
from ..store.catalogue import Latest
from ..store.database import Session
from .calls import Call


def latest_of(call: Call) -> Latest:
    if call.services.latest is None:
        raise Unavailable("this needs the database")
    return call.services.latest


async def own_stock(call: Call) -> tuple[str, Stock]:
    """The caller's tenant, and what is in force. That is nothing for a tenant that the file no longer has."""
    tenant, stock = await call.one_tenant(), (await call.revision()).stock
    return tenant, stock if tenant in stock.tenants else Stock()


@asynccontextmanager
async def editing_tenant(call: Call) -> AsyncIterator[tuple[Session, str, Stock]]:
    tenant = await call.one_tenant()
    async with latest_of(call).editing(call.store, tenant) as (db, _, stock):
        if tenant not in stock.tenants:
            raise NotFound(f"the tenant {tenant} is not in the configuration")
        yield db, tenant, stock


async def reviewed(stock: Stock, tenant: str, wanted: Iterable[Item]) -> tuple[list[Change], list[Problem]]:
    """In a thread, since a large import takes seconds and this process also sends pages."""

    def review() -> tuple[list[Change], list[Problem]]:
        changes = editing.changes_to(stock, wanted)
        return changes, list(islice(editing.edit_problems(stock, tenant, changes), MAX_REPORTED))

    return await asyncio.to_thread(review)


def require_writable(item: Item | None, precondition: Precondition) -> None:
    if item and item.declared:
        raise Conflict("the configuration file declares this, so only the file can change it")
    precondition.check(item.revision if item else None)


async def save_item(call: Call, db: Session, stock: Stock, item: Item, verb: str, **detail: Any) -> Item:
    """Returns it with its revision. Raises Invalid."""
    changes, problems = await reviewed(stock, item.tenant, [item])
    if problems:
        raise invalid(_seen_from(item, problem) for problem in problems)
    edit = await commit(call, db, changes, f"{item.section}.{verb}", name=item.name, **detail)
    before = stock.counterpart(item)
    return item._replace(revision=edit.revision or (before.revision if before else 0))


def warnings_of(stock: Stock, item: Item) -> list[str]:
    doubts = islice(editing.edit_doubts(stock, item), MAX_REPORTED)
    return [f"{spelt(place)}: {message}" if place else message for place, message in doubts]


async def commit(
    call: Call,
    db: Session,
    changes: Sequence[Change],
    action: str,
    *,
    dry_run: bool = False,
    warnings: Sequence[str] = (),
    **detail: Any,
) -> Edit:
    """Every worker uses the new revision from its next batch on."""
    revision = None
    if changes and not dry_run:
        revision = await items.save(db, changes, action, call.caller.name, call.now)
        await journal_items.note(db, changes, call.now)
        for tenant in sorted({change.after.tenant for change in changes}):
            await call.audit(db, action, tenant=tenant, revision=revision, **detail)
    return Edit(revision, await asyncio.to_thread(lambda: list(map(change_report, changes))), list(warnings))


def _seen_from(item: Item, problem: Problem) -> Problem:
    """A field of the item's own is named as in its body, and another item's in full."""
    if problem.place[:2] == (item.section, item.name):
        return problem._replace(place=problem.place[2:])
    return problem._replace(message=f"this would break: {problem.message}")
