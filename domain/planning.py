"""Turns one action, or one recipient of a direct message, into deliveries."""

from collections.abc import Callable, Container
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import structs

from .addresses import ACCOUNT_BOUND, Channel, endpoint_on, host_of
from .addressing import addressees_of
from .catalogue import Action, Catalogue, Rule, Tenant
from .deliveries import ERASED, NOBODY, NOT_TO_THE_ERASED, Addressee, Delivery, Fallback, Lane, Status, Transition
from .events import Event, Phrasing, Recipient
from .messages import Message
from .noise.controls import Control
from .noise.handling import CLEARED, PLAIN, Handling, of_action
from .order import earliest_send
from .preferences import Topic
from .readers import reader_of
from .reasons import Reason, Refusal
from .retry import EXPIRED, REPLIES_WAIT
from .rosters import Roster
from .routes import routes_of
from .sections import Section
from .state import State
from .wording import Reader

MAX_MEMBERS = 10_000  # an event is routed in one transaction

_PASSED_OVER = (Reason.ADDRESS_SUPPRESSED, Reason.OPTED_OUT, Reason.ERASED)
_ON_PURPOSE = (Reason.TEMPLATE_RETIRED, Reason.NO_CLEARANCE)
_SUPPRESSED = Transition(Status.SUPPRESSED, Reason.ADDRESS_SUPPRESSED, "its address is suppressed")

_Addressees = list[tuple[Addressee, Refusal | None]]


class Origin(NamedTuple):
    """The rule behind a delivery."""

    rule: str | None
    ttl: timedelta | None
    declared: bool  # in the file
    handling: Handling = PLAIN


class Planner:
    """Plans the deliveries of one event.

    It never raises for a fault of one delivery: that comes back failed, with the cause.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        tenant: Tenant,
        event: Event,
        received_at: datetime,
        now: datetime,
        state: State,
        opt_out: Callable[[Delivery], Transition | None] | None,
        is_settled: Callable[[Delivery], bool] | None = None,  # so that a replay need not word it
    ) -> None:
        self._is_settled = is_settled
        self._without_address = 0  # whom the action in hand has passed over
        self._dead_ends = state.dead_ends.get(event.identity, ()) if state.dead_ends else ()
        self._erased = state.erased_since(event) if state.tombstones else None
        self._members_left, self._members_each, self._opt_out = MAX_MEMBERS, state.members_each, opt_out
        self._catalogue, self._routes, self._tenant, self._event = catalogue, routes_of(catalogue), tenant, event
        self._writer = state.writer_for(catalogue, tenant, event)
        self.variables = self._writer.variables

        self._lane = Lane.PAGE if event.is_page else Lane.NORMAL
        self._first_due_at = max(earliest_send(event, received_at), event.send_at or received_at)
        self._due_at = max(self._first_due_at, now)
        patience = max(catalogue.expire_after, REPLIES_WAIT) if event.reply else catalogue.expire_after
        self._default_expiry = None if event.is_page else self._due_at + patience

    def direct(self, recipient: Recipient, handling: Handling) -> list[Delivery]:
        if recipient.locale or recipient.timezone:
            handling = structs.replace(handling, locale=recipient.locale, timezone=recipient.timezone)
        phrasing, origin = recipient.phrasing.over(self._event.phrasing), Origin(None, None, False, handling)
        if members := self._take_members(recipient.group):
            return [d for id in members for d in self._plan(Recipient(recipient.channel, person=id), phrasing, origin)]
        return self._plan(recipient, phrasing, origin)

    def rule(
        self, rule: Rule, base: Handling, notes: list[str], also_told: Container[tuple[Channel, str]] | None = None
    ) -> list[Delivery]:
        declared, planned = self._tenant.is_declared(Section.RULES, rule.name), []
        for number, action in enumerate(rule.notify):
            handling = of_action(base, (rule.name, number), action, self._event, self.variables, notes)
            origin = Origin(rule.name, rule.ttl, declared, handling)
            self._without_address = 0
            planned += self.act(action.chain, origin)
            if count := self._without_address:
                notes.append(f"rule {rule.name} passed over {count} with no address for {action.channel}")
            if also_told:
                planned += self._follow_up(action.chain, origin, also_told)
        return planned

    def page(self, action: Action, phrasing: Phrasing, origin: Origin) -> list[Delivery]:
        return self._plan(action, phrasing, origin)

    def again(self, channel: Channel, addressee: Addressee, phrasing: Phrasing, origin: Origin) -> Delivery:
        """To where an earlier message went, whatever has become of its rule or destination."""
        order = Action(channel, addressee.owner, mandatory=True)
        [delivery] = self._plan(order, phrasing, origin, [(addressee, None)])
        if channel is Channel.PAGER:  # which pages until it hears
            delivery.lane, delivery.expires_at = Lane.PAGE, None
        return delivery

    def act(self, chain: tuple[Action, ...], origin: Origin) -> list[Delivery]:
        """The deliveries of its first action. If none of them can even start, those of the next come with them."""
        action, rest = chain[0], chain[1:]
        if origin.declared and (roster := self._routes.rosters.get(action.provider or "")):
            return self._share(action, roster, origin)
        if members := self._take_members(action.group):
            return [delivery for id in members for delivery in self.act(_for_member(chain, id), origin)]
        deliveries = self._plan(action, Phrasing(action.template), origin)
        if action.optional and deliveries[0].reason is Reason.NO_ADDRESS and len(deliveries) == 1:
            self._without_address += 1
            return self.act(rest, origin) if rest else []
        if not rest:
            return deliveries
        at = action.fallback_after and self._due_at + action.fallback_after
        fallback = Fallback(
            action, rest, origin.rule or "", origin.ttl, at or None, origin.declared, self._event.incident
        )
        for delivery in deliveries:
            if self._opt_out and (ending := self._opt_out(delivery)):
                delivery.end(ending)
        if all(d.status is Status.FAILED or d.reason in _PASSED_OVER for d in deliveries):
            return deliveries + self.fall_back(fallback, origin.handling)
        for delivery in deliveries:
            if not delivery.status.final:
                delivery.fallbacks = (fallback,)
        return deliveries

    def fall_back(self, fallback: Fallback, handling: Handling = PLAIN) -> list[Delivery]:
        deliveries = self.act(fallback.chain, Origin(fallback.rule, fallback.ttl, fallback.declared, handling))
        for delivery in deliveries:
            delivery.instead_of = delivery.instead_of or fallback.after.channel
        return deliveries

    def failure(self, fallback: Fallback, refusal: Refusal) -> Delivery:
        """Stands for a link that could not be planned at all."""
        action = fallback.chain[0]
        origin = action.name, fallback.rule, action.template
        delivery = Delivery(action.channel, Addressee(), _nobody(action), *origin, self._lane, self._due_at, None)
        delivery.end(Transition(Status.FAILED, refusal.reason, refusal.detail))
        return delivery

    def _share(self, action: Action, roster: Roster, origin: Origin) -> list[Delivery]:
        """Each event goes by itself, since a digest or a storm's summary would have no marking."""
        names = roster.subscribers if action.address is None else (action.address.strip(),)
        names = names or ("",)  # which fails, and so says why
        subscribers = (Addressee(name, trusted=True, via=action.provider, subscribes=True) for name in names)
        origin = origin._replace(handling=origin.handling.excusing(Control.STORM_BREAKERS, Control.DIGESTS))
        return self._plan(action, Phrasing(action.template), origin, [(each, None) for each in subscribers])

    def _follow_up(
        self, chain: tuple[Action, ...], origin: Origin, told: Container[tuple[Channel, str]]
    ) -> list[Delivery]:
        """For the later links that an earlier event of the key came to use."""
        planned = (delivery for action in chain[1:] for delivery in self.act((action,), origin))
        return [delivery for delivery in planned if (delivery.channel, delivery.endpoint) in told]

    def _take_members(self, group: str | None) -> tuple[str, ...]:
        """None if they would be too many."""
        if group is None or len(members := self._tenant.members(group)) > self._members_left:
            return ()
        self._members_left -= len(members)
        return members[: self._members_each]

    def _plan(
        self, order: Action | Recipient, phrasing: Phrasing, origin: Origin, addressees: _Addressees | None = None
    ) -> list[Delivery]:
        expires_at = self._writer.expiry(phrasing, origin.ttl, self._first_due_at)
        marks = order if isinstance(order, Action) else self._event
        handling = origin.handling.excusing(Control.QUIET_HOURS) if marks.urgent else origin.handling
        topic, deliveries = self._topic(marks, phrasing), []
        name, incident = order.name if isinstance(order, Action) else None, self._event.incident
        if incident is not None and incident.must_acknowledge:
            handling, topic = structs.replace(CLEARED, locale=handling.locale, timezone=handling.timezone), None
        if incident is not None:  # which can tell one address many times
            name = f"{name or ''} {incident.id}#{incident.serial}".lstrip()
        for addressee, fault in addressees or self._addressees(order, origin):
            endpoint = endpoint_on(order.channel, addressee.address) or _nobody(order)
            delivery = Delivery(
                channel=order.channel,
                addressee=structs.replace(
                    addressee, owner=order.person or self._tenant.owner_of(endpoint, order.channel), topic=topic
                ),
                endpoint=endpoint,
                action=name,
                rule=origin.rule,
                template=phrasing.template,
                lane=self._lane,
                due_at=self._due_at,
                expires_at=expires_at or self._default_expiry,
                handling=handling,
                incident=incident,
            )
            fault = fault or choose_provider(self._catalogue, self._event, delivery)
            if ERASED in (order.person, addressee.address) or (
                self._erased and self._erased.covers(delivery.addressee)
            ):
                delivery.addressee = NOBODY  # its endpoint stays, so that it has the id that it had
                delivery.end(NOT_TO_THE_ERASED)
                deliveries.append(delivery)
                continue
            if self._is_settled and self._is_settled(delivery):
                deliveries.append(delivery)
                continue
            if fault is None:
                reader = reader_of(self._tenant, delivery.addressee, handling)
                delivery.message, fault = self._message(order.channel, phrasing, reader, expires_at)
            if fault is not None:
                delivery.reason, delivery.detail = fault.reason, fault.detail
            if delivery.message is None:
                delivery.status = Status.SUPPRESSED if delivery.reason in _ON_PURPOSE else Status.FAILED
            elif expires_at is not None and expires_at <= self._due_at:
                delivery.end(EXPIRED)
            elif self._dead_ends and (delivery.channel, delivery.endpoint) in self._dead_ends:
                delivery.end(_SUPPRESSED)
            deliveries.append(delivery)
        return deliveries

    def _message(
        self, channel: Channel, phrasing: Phrasing, reader: Reader, expires_at: datetime | None
    ) -> tuple[Message | None, Refusal | None]:
        try:
            return self._writer.message(channel, phrasing, reader, expires_at)
        except Refusal as too_large:
            if self._event.incident is None:
                raise
            return None, too_large  # an incident cannot be refused: it goes on with those who fitted

    def _topic(self, marks: Action | Event, phrasing: Phrasing) -> Topic | None:
        if marks.mandatory or self._lane is Lane.PAGE:
            return None
        template = self._catalogue.template(self._tenant, phrasing.template) if phrasing.template else None
        return Topic(marks.category or (template.category if template else None), phrasing.template)

    def _addressees(self, order: Action | Recipient, origin: Origin) -> _Addressees:
        if order.group is None:
            return addressees_of(self._routes, self._tenant, order, self.variables, declared=origin.declared)
        if order.group not in self._tenant.groups:
            return [(Addressee(), Refusal(Reason.UNKNOWN_PERSON, "group: the tenant has none of that name"))]
        if not self._tenant.members(order.group):
            return [(Addressee(), Refusal(Reason.NO_ADDRESS, "group: it has no members"))]
        too_many = f"group: an event can have {MAX_MEMBERS} messages for members of groups"
        return [(Addressee(), Refusal(Reason.TOO_MANY_RECIPIENTS, too_many))]


def choose_provider(catalogue: Catalogue, event: Event, delivery: Delivery) -> Refusal | None:
    routes, channel, addressee = routes_of(catalogue), delivery.channel, delivery.addressee
    route = routes.route(event.tenant, event.scope, channel, addressee)
    if channel in ACCOUNT_BOUND and route.named:
        account = catalogue.providers[route.named[0]]
        delivery.account = "" if host_of(delivery.endpoint) else route.named[0]
        delivery.threaded = account.threads
        # Whatever becomes of the configuration, the address stays with this service.
        delivery.addressee = structs.replace(addressee, via=addressee.via or f"{account.type}:")
    elif addressee.subscribes:
        delivery.account = addressee.via or ""
    elif channel is Channel.WEBHOOK and route.named and (account := catalogue.providers[route.named[0]]).plugin:
        delivery.addressee = structs.replace(addressee, only_type=account.type)  # a plain webhook is no substitute
    if refusal := routes.refusal(channel, addressee, route):
        return refusal
    delivery.provider = route.usable[0]
    if addressee.subscribes:
        try:
            routes.rosters[delivery.provider].marking_for(addressee.address, event.labels)
        except Refusal as barred:
            return barred
    return None


def _for_member(chain: tuple[Action, ...], person: str) -> tuple[Action, ...]:
    """Wherever the chain names its first action's group, that stands for this one member."""
    return tuple(replace(link, group=None, person=person) if link.group == chain[0].group else link for link in chain)


def _nobody(order: Action | Recipient) -> str:
    """In place of an endpoint, so that each recipient without an address has a failure of its own."""
    if order.group or order.destination:
        return f"no group:{order.group}" if order.group else f"no destination:{order.destination}"
    return f"nobody:{order.person or order.address}"
