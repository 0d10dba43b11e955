"""Deliveries that are still to go: seeing them, pausing them, and changing them in bulk."""

from collections.abc import Collection
from datetime import datetime

from msgspec import structs

from ..domain.access import Right
from ..domain.approval_templates import SHIPPED
from ..domain.catalogue import Tenant
from ..domain.durations import parse_duration
from ..schema.errors import Invalid, NotFound, read_field
from ..schema.reports import Page
from ..schema.requests import Paging
from ..schema.tasks import TaskReport, TaskType
from ..schema.waiting import BulkChange, Cancellation, Expiry, PauseReport, Selection, Sweep, WaitingReport
from ..store import pauses, queue
from ..store.pages import Sight
from .calls import Call, known, operation
from .tasks import start_bulk


@operation(Right.VIEW)
async def list_waiting(call: Call, which: Selection, paging: Paging) -> Page[WaitingReport]:
    """List the deliveries that are not final, oldest first."""
    sight = Sight.of(call.caller, await call.one_tenant())
    async with call.store.session() as db:
        return await queue.search(db, sight, which, paging)


@operation(Right.OPERATE, whole_tenant=True)
async def pause(call: Call, which: Selection) -> PauseReport:
    """Keep deliveries from being sent, those that arrive later too. Pages still go, unless they are asked for."""
    tenant = await _checked(call, which)
    async with call.store.transaction() as db:
        id = pauses.id_of(db, tenant, which)
        if await pauses.add(db, id, tenant, which, call.caller.name, call.now):
            await call.audit(db, "waiting.pause", tenant=tenant, pause=id, **structs.asdict(which))
        return (await pauses.search(db, tenant, Paging(1), id)).items[0]


@operation(Right.VIEW, whole_tenant=True)
async def list_pauses(call: Call, paging: Paging) -> Page[PauseReport]:
    """List the pauses that are in force, newest first."""
    async with call.store.transaction() as db:
        return await pauses.search(db, call.tenant, paging)


@operation(Right.OPERATE, whole_tenant=True)
async def resume(call: Call, id: str) -> None:
    """End a pause. What it held goes, unless another selects it."""
    async with call.store.transaction() as db:
        if (tenant := await pauses.end(db, call.tenant, id, call.now)) is None:
            raise NotFound("no pause with that id is in force")
        await call.audit(db, "waiting.resume", tenant=tenant, pause=id)


@operation(Right.OPERATE, whole_tenant=True)
async def cancel_waiting(call: Call, asked: Cancellation) -> TaskReport:
    """Cancel the waiting deliveries that are selected. No fallback follows."""
    if not asked.all and not any(asked.filters.values()):
        raise Invalid(("all", "choose a provider, rule, template or revision, or ask for all"))
    return await _sweep(call, TaskType.CANCEL_WAITING, "waiting.cancel", asked, call.now)


@operation(Right.OPERATE, whole_tenant=True)
async def expire_waiting(call: Call, asked: Expiry) -> TaskReport:
    """Expire the selected deliveries that have waited too long. No fallback follows."""
    age = read_field("older_than", parse_duration, asked.older_than)
    return await _sweep(call, TaskType.EXPIRE_WAITING, "waiting.expire", asked, call.now - age)


@operation(Right.OPERATE, whole_tenant=True)
async def render_waiting(call: Call, asked: BulkChange) -> TaskReport:
    """Word the waiting deliveries that are selected again, with today's templates."""
    return await _sweep(call, TaskType.RENDER_WAITING, "waiting.render", asked, call.now)


async def _sweep(call: Call, type: TaskType, action: str, asked: BulkChange, until: datetime) -> TaskReport:
    sweep = Sweep(BulkChange(**asked.filters, pages=asked.pages, dry_run=asked.dry_run), until)
    return await start_bulk(call, type, await _checked(call, asked), action, asked, sweep)


async def _checked(call: Call, which: Selection) -> str:
    """Returns the tenant. A mistyped name would select nothing, and leave its author believing otherwise."""
    name, revision = await call.one_tenant(), await call.revision()
    catalogue = revision.catalogue
    tenant = catalogue.tenants.get(name, Tenant())
    if which.revision is not None and which.revision > revision.number:
        raise Invalid(("revision", f"the latest is {revision.number}"))
    names: dict[str, Collection[str]] = {
        "provider": [
            each for each, account in catalogue.providers.items() if account.serves(name, account.channels[0])
        ],
        "rule": [rule.name for rule in tenant.rules],
        "template": [*tenant.templates, *catalogue.templates, *SHIPPED],
    }
    for what, todays in names.items():
        if (given := which.filters[what]) is not None and given not in todays:
            async with call.store.session() as db:  # one that has been removed can still have work
                if not (await queue.search(db, Sight(name), Selection(**{what: given}), Paging(1))).items:
                    known(given, todays, what)
    return name
