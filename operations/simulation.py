"""Tells what an event would cause, by the router's own decision. It stores and sends nothing."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import structs

from ..domain.access import Right
from ..domain.catalogue import Catalogue, Tenant
from ..domain.causes import Decision
from ..domain.decide import decide
from ..domain.deliveries import Delivery, Lane
from ..domain.events import Event, Position
from ..domain.messages import event_variables
from ..domain.proposals import propose, tenant_of
from ..domain.reasons import Reason, Refusal
from ..domain.rules import why_not
from ..domain.state import State
from ..domain.templating import Variables, plain
from ..schema.backtests import ProposedItem
from ..schema.errors import Forbidden, Invalid
from ..schema.reports import PlannedDelivery, RuleReport, Simulation
from ..schema.requests import Search
from ..store import suppressions
from ..store.database import Session
from ..store.states import Loader
from .calls import Call, operation
from .drafts import catalogue_with
from .ledger import query_of
from .publishing import field_of, prepare_event

FOR_OTHER_KINDS = "it is for other kinds"
_LAST_IN_THE_STREAM = 2**62


@operation(Right.VIEW)
async def simulate(call: Call, body: bytes, *, reveal: bool, changes: Sequence[ProposedItem] = ()) -> Simulation:
    """Tell which rules match an event, why the others do not, and what would be sent."""
    catalogue, now = await catalogue_with(call, changes), call.now
    try:
        event = prepare_event(call, body).event
        event = structs.replace(event, position=Position(event.position.time, _LAST_IN_THE_STREAM))
        if call.services.store is None:
            decision = decide(catalogue, State(), event, now)
        else:
            await query_of(call, Search(event.kind, reveal=reveal), "a simulation")
            async with call.store.session() as db:
                decision = await _decide(db, catalogue, event, now)
    except Refusal as refusal:
        if refusal.reason is Reason.FORBIDDEN:
            raise Forbidden(refusal.detail) from None
        raise Invalid((field_of(refusal), refusal.detail.removeprefix(f"{field_of(refusal)}: "))) from None
    deliveries = [_planned(delivery, reveal=reveal) for delivery in decision.deliveries]
    return Simulation(decision.outcome, _rules(tenant_of(catalogue, event), event), decision.notes, deliveries)


async def _decide(db: Session, catalogue: Catalogue, event: Event, now: datetime) -> Decision:
    loader = Loader(db, catalogue, now)
    await loader.start([event], lock=False, are_new=True)
    while True:
        await loader.prepare(proposals := [propose(catalogue, loader.state, event, now)])
        if not await suppressions.note_dead_ends(db, loader.state, proposals):
            return decide(catalogue, loader.state, proposals[0], now)


def _rules(tenant: Tenant, event: Event) -> list[RuleReport]:
    variables = Variables(event_variables(event))
    of_its_kind = {rule.name: why_not(rule, event, variables) for rule in tenant.rules_for(event.kind)}
    obstacles = ((rule.name, of_its_kind.get(rule.name, FOR_OTHER_KINDS)) for rule in tenant.rules)
    return [RuleReport(name, obstacle is None, obstacle) for name, obstacle in obstacles]


def _planned(d: Delivery, *, reveal: bool) -> PlannedDelivery:
    report = PlannedDelivery(
        **{name: getattr(d, name) for name in _SAME_FIELDS},
        person=d.addressee.person,
        page=d.lane is Lane.PAGE,
        fallback=[action.channel for fallback in d.fallbacks for action in fallback.chain],
    )
    if reveal:
        report.address, report.subject, report.body = d.addressee.address, None, None
        if d.message is not None:
            report.subject, report.body = plain(d.message.content.subject), plain(d.message.content.body)
    return report


_SAME_FIELDS = (
    "channel",
    "status",
    "reason",
    "detail",
    "provider",
    "rule",
    "template",
    "due_at",
    "expires_at",
    "instead_of",
)
