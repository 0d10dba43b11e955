"""What an operator can do about deliveries that are under way, and about suppressed addresses."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

from ..domain import interventions
from ..domain.access import Right
from ..domain.failover import Move, Waiting
from ..schema.errors import Conflict, Invalid, NotFound
from ..schema.reports import DeliveryChangeReport, DeliveryReport, Page
from ..schema.requests import Paging, Search
from ..store import circuits, journal_notes, pauses, search, suppressions
from ..store.sending import Ref
from ..store.waiting import Locked
from .calls import Call, every_item, operation
from .ledger import query_of


@operation(Right.OPERATE)
async def cancel(call: Call, which: Search) -> list[DeliveryChangeReport]:
    """Cancel a delivery, or those of an event, unless they are being sent or are final. No fallback follows."""
    return await _change(call, which, "delivery.cancel", interventions.cancel)


@operation(Right.RETRY)
async def send_now(call: Call, which: Search) -> list[DeliveryChangeReport]:
    """Send a scheduled or waiting delivery now, or those of an event."""
    return await _change(call, which, "delivery.send_now", interventions.send_now)


@operation(Right.OPERATE, whole_tenant=True)
async def lift_suppression(call: Call, address_or_id: str) -> None:
    """Let messages go to a suppressed address again."""
    endpoints = (await query_of(call, Search(address=address_or_id), "")).endpoints or []
    async with call.store.transaction() as db:
        sought = [*endpoints, search.id_bytes(address_or_id)]
        if not (lifted := await suppressions.lift(db, call.tenant, sought, call.now)):
            raise NotFound("that address is not suppressed")
        for tenant, endpoint in lifted:
            await call.audit(db, "suppression.lift", tenant=tenant, id=endpoint.hex())


async def _change(
    call: Call, which: Search, action: str, next_move: Callable[[Waiting, datetime], Move | None]
) -> list[DeliveryChangeReport]:
    found = [delivery async for delivery in every_item(partial(_deliveries, call, which))]
    if not found:
        raise NotFound("there is no such delivery")
    if len({(delivery.tenant, delivery.kind) for delivery in found}) > 1:
        raise Invalid(("kind", "several events have that id; say which, by its kind or tenant"))
    refs = [Ref(delivery.tenant, delivery.received_at, bytes.fromhex(delivery.id)) for delivery in found]
    async with call.store.transaction() as db:
        locked, now = await Locked.take(db, refs), call.now
        moves = {id: move for id, delivery in locked.waiting.items() if (move := next_move(delivery, now))}
        if not moves:
            raise Conflict(
                f"nothing is waiting: it is {' or '.join(sorted({d.status for d in locked.waiting.values()}))}"
            )
        await locked.move(moves, now)  # the scheduler publishes any new work
        await journal_notes.moves(db, found[0].tenant, moves, now)
        going = [ref for ref in refs if ref.id in moves and not moves[ref.id].transition.status.final]
        await circuits.probe_now(db, going, now)
        await pauses.let_through(db, going)
        about = {"event_id": found[0].event_id, "kind": found[0].kind, "deliveries": [id.hex() for id in moves]}
        await call.audit(db, action, tenant=found[0].tenant, **about)
    return [
        DeliveryChangeReport(id.hex(), id in moves, moves[id].transition.status if id in moves else delivery.status)
        for id, delivery in locked.waiting.items()
    ]


async def _deliveries(call: Call, which: Search, paging: Paging) -> Page[DeliveryReport]:
    async with call.store.transaction() as db:
        return await search.deliveries(db, search.Query(call.sight, which, None), paging)
