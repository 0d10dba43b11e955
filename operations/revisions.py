"""A tenant's history of its catalogue: revisions, diffs and rollback."""

import asyncio
from functools import partial

from ..domain.access import Right
from ..domain.editing import undoing
from ..schema.catalogue import ChangeReport, Edit, Precondition, RevisionReport
from ..schema.errors import Invalid, NotFound
from ..schema.items import change_report, invalid
from ..schema.reports import Page
from ..schema.requests import Paging
from ..store import items
from ..store.database import Session
from .calls import Call, every_item, operation
from .edits import commit, editing_tenant, reviewed


@operation(Right.CONFIGURE, whole_tenant=True)
async def list_revisions(call: Call, paging: Paging) -> Page[RevisionReport]:
    """List the revisions that changed the tenant's catalogue, newest first."""
    tenant = await call.one_tenant()
    async with call.store.transaction() as db:
        return await items.revisions(db, tenant, paging)


@operation(Right.CONFIGURE, whole_tenant=True)
async def diff(call: Call, revision: int, since: int | None, paging: Paging) -> Page[ChangeReport]:
    """List what a revision changed, or all that differs from an earlier one."""
    tenant = await call.one_tenant()
    async with call.store.transaction() as db:
        await _require(db, tenant, revision)
        if since is not None and not 0 <= since <= revision:
            raise Invalid(("since", f"must be from 0 to {revision}"))
        if since and await items.is_forgotten(db, tenant, since):
            raise Invalid(("since", "that revision is past its retention"))
        page = await items.changes(db, tenant, revision - 1 if since is None else since, revision, paging)
        await call.audit(db, "content.read", tenant=tenant, of="a diff", revision=revision)
    return Page([change_report(change, with_values=True) for change in page.items], page.next)


@operation(Right.CONFIGURE, whole_tenant=True)
async def roll_back(call: Call, revision: int, precondition: Precondition, *, dry_run: bool) -> Edit:
    """Put what the API wrote back as it was at a revision, except silences and overrides. That makes a new one."""
    async with editing_tenant(call) as (db, tenant, stock):
        await _require(db, tenant, revision)
        [latest] = (await items.revisions(db, tenant, Paging(1))).items
        precondition.check(latest.revision)
        since = every_item(partial(items.changes, db, tenant, revision, latest.revision))
        wanted, taken_over = await asyncio.to_thread(undoing, stock, [change async for change in since])
        changes, problems = await reviewed(stock, tenant, wanted)
        if problems:
            raise invalid(problems)
        warnings = [f"items that the file now declares ({taken_over}) stay as it has them"] if taken_over else []
        return await commit(call, db, changes, "catalogue.rollback", dry_run=dry_run, warnings=warnings, to=revision)


async def _require(db: Session, tenant: str, revision: int) -> None:
    if not await items.has_revision(db, tenant, revision):
        raise NotFound("the tenant has no revision with that number")
