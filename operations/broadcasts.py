"""One message to a group, a scope or a whole tenant. The scheduler does the sending."""

import asyncio
import secrets

from msgspec import structs

from ..domain import values
from ..domain.access import Caller, Right
from ..domain.broadcast_audience import MAX_RECIPIENTS, members
from ..domain.broadcast_review import SAMPLE, check_names, try_wording
from ..domain.broadcasts import Broadcast, Run, RunStatus
from ..domain.reasons import Refusal
from ..schema.broadcasts import BroadcastReport, NewBroadcast, read_broadcast, report_of
from ..schema.errors import Conflict, Forbidden, Invalid, NotFound
from ..schema.events import substance
from ..schema.journal import BroadcastCancelled
from ..schema.reports import DeliveryReport, Page
from ..schema.requests import Paging, Search
from ..store import broadcast_pages, broadcasts, journal
from ..store.pages import Sight
from .calls import Call, operation
from .ledger import REVEALED_AT_ONCE, query_of
from .publishing import field_of


@operation(Right.BROADCAST)
async def create_broadcast(call: Call, wanted: NewBroadcast) -> tuple[BroadcastReport, bool]:
    """Send a broadcast, now or at `send_at`. The same one again, with the same id, changes nothing.

    Also returns whether it is new.
    """
    wanted, tenant = _completed(call.caller, wanted), await call.one_tenant()
    try:
        broadcast = read_broadcast(wanted, tenant, call.now)
        audience = values.encode((wanted.kind, broadcast.group, sorted(broadcast.channels)))
        fingerprint = call.store.hasher.of_bytes(substance(broadcast.event) + audience)
        if earlier := await _earlier(call, broadcast, fingerprint):
            return earlier, False
        await _review(call, broadcast)
    except Refusal as refusal:
        field = field_of(refusal)
        raise Invalid((field, refusal.detail.removeprefix(f"{field}: "))) from None
    run = Run.of(broadcast, call.caller.name, now := call.now)
    async with call.store.transaction() as db:
        if is_new := await broadcasts.add(db, run, broadcast, fingerprint, now):
            about = {"id": run.id, "kind": run.kind, "scope": run.scope, "group": run.group, "send_at": run.send_at}
            await call.audit(db, "broadcast.create", tenant=tenant, **about)
    return (None if is_new else await _earlier(call, broadcast, fingerprint)) or report_of(run), is_new


@operation(Right.BROADCAST)
async def publish_broadcast(call: Call, id: str) -> BroadcastReport:
    """Send a scheduled broadcast now."""
    number = (await _find(call, id)).number
    async with call.store.transaction() as db:
        run = await broadcasts.lock(db, number)
        if run.status is not RunStatus.SCHEDULED:
            raise Conflict(f"it is not scheduled: it is {run.status}")
        run.publish(call.now)
        await broadcasts.save(db, run, call.now)
        await call.audit(db, "broadcast.publish", tenant=run.tenant, id=id)
    return report_of(run)


@operation(Right.CANCEL_BROADCAST)
async def cancel_broadcast(call: Call, id: str) -> BroadcastReport:
    """Stop a broadcast, and cancel what has not gone. If this is cut short, the scheduler finishes it."""
    number = (await _find(call, id)).number
    async with call.store.transaction() as db:
        run, cancelled_at = await broadcasts.lock(db, number), call.now
        if run.status is not RunStatus.CANCELLED:
            if not run.is_under_way:
                raise Conflict(f"nothing is waiting: it is {run.status}")
            run.stop(RunStatus.CANCELLED, f"by {call.caller.name}", cancelled_at)
            await journal.note(db, [(run.tenant, BroadcastCancelled(id))], cancelled_at)
            await call.audit(db, "broadcast.cancel", tenant=run.tenant, id=id)
        await broadcast_pages.make_due(db, run, cancelled_at)
        await broadcasts.save(db, run, cancelled_at)
    while True:
        async with call.store.transaction() as db:
            run = await broadcasts.lock(db, number)
            if not (await broadcast_pages.recount(db, run, cancelled_at, call.now)).pages:
                return report_of(run)
            await broadcasts.save(db, run, call.now)


@operation(Right.VIEW)
async def list_broadcasts(call: Call, status: RunStatus | None, paging: Paging) -> Page[BroadcastReport]:
    """List broadcasts with their stages and counts, newest first."""
    async with call.store.transaction() as db:
        runs, cursor = await broadcasts.search(db, call.sight, status, paging)
    return Page([report_of(run) for run in runs], cursor)


@operation(Right.VIEW)
async def show_broadcast(call: Call, id: str) -> BroadcastReport:
    """Show a broadcast's stages and counts."""
    return report_of(await _find(call, id))


@operation(Right.VIEW)
async def list_broadcast_deliveries(call: Call, id: str, search: Search, paging: Paging) -> Page[DeliveryReport]:
    """List a broadcast's deliveries, newest first."""
    run = await _find(call, id)
    query = await query_of(call, search, f"the deliveries of the broadcast {id}")
    if search.reveal:
        paging = paging._replace(limit=min(paging.limit, REVEALED_AT_ONCE))
    async with call.store.transaction() as db:
        return await broadcast_pages.deliveries(db, run, query._replace(sight=Sight(run.tenant)), paging)


def _completed(caller: Caller, wanted: NewBroadcast) -> NewBroadcast:
    """With an id, and within the caller's limits."""
    if not (wanted.group or wanted.scope or wanted.everyone):
        raise Invalid(("group", "say whom it is for: a group, a scope or everyone"))
    scope = wanted.scope or (caller.scopes[0] if caller.scopes and len(caller.scopes) == 1 else None)
    if not caller.covers_kind(wanted.kind):
        raise Forbidden("kind: the token is limited to other kinds")
    if not caller.covers_scope(scope):
        raise Forbidden("scope: it must be one of those that the token is limited to")
    return structs.replace(wanted, id=secrets.token_hex(8) if wanted.id is None else wanted.id, scope=scope)


async def _earlier(call: Call, broadcast: Broadcast, fingerprint: bytes) -> BroadcastReport | None:
    async with call.store.session() as db:
        known = await broadcasts.called(db, Sight(broadcast.event.tenant), broadcast.event.id)
    if known and known[0].fingerprint != fingerprint:
        raise Conflict("id: there is a broadcast with this id already, with other content")
    return report_of(known[0].run) if known else None


async def _review(call: Call, broadcast: Broadcast) -> None:
    catalogue, event, sample = await call.catalogue(), broadcast.event, list[str]()
    tenant = check_names(catalogue, broadcast)
    if event.expires_at is not None and event.expires_at <= call.now:
        raise Invalid(("expires_at", "it has passed"))
    if not (event.scope or broadcast.group) and len(tenant.people) > MAX_RECIPIENTS:
        raise Invalid(("everyone", f"a broadcast can be for {MAX_RECIPIENTS} people"))
    for some in members(tenant, broadcast):
        if len(sample := sample + [id for id, _ in some]) >= SAMPLE:
            break
        await asyncio.sleep(0)
    if event.scope is not None and not sample:
        raise Invalid(("scope", f"nobody{' in the group' if broadcast.group else ''} has it among their scopes"))
    try_wording(catalogue, tenant, broadcast, sample[:SAMPLE])


async def _find(call: Call, id: str) -> Run:
    async with call.store.session() as db:
        known = await broadcasts.called(db, call.sight, id)
    if not known:
        raise NotFound("there is no broadcast with that id")
    if len(known) > 1:
        raise Invalid(("tenant", "several tenants have a broadcast with that id; say which"))
    return known[0].run
