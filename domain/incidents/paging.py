"""Pages the targets of a step, and each person in their own order of contact."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import islice

from ..addresses import Channel, endpoint_on
from ..addressing import addresses_on, checksum
from ..catalogue import Action, Person, Tenant
from ..deliveries import Delivery, Status, Transition
from ..events import Phrasing
from ..noise.controls import Control
from ..noise.handling import PLAIN
from ..on_call.shifts import on_call
from ..planning import MAX_MEMBERS, Origin
from ..reasons import Reason
from .desk import Desk
from .policies import DEFAULT_CONTACTS, Contact, Target
from .records import ContactTurn, Escalation, NoticeFate, Spot

# Silences and inhibitions hold the whole escalation, and not a page of it.
_OF_A_STEP = PLAIN.excusing(*set(Control) - {Control.QUIET_HOURS})


def contacts_of(id: str, person: Person) -> tuple[Contact, ...]:
    usual = tuple(contact for contact in DEFAULT_CONTACTS if addresses_on(contact.channel, id, person))
    return person.contact or usual or (Contact(Channel.EMAIL),)  # which fails, and so says why


def people_in(tenant: Tenant, target: Target, now: datetime) -> tuple[str, ...]:
    if target.schedule is not None:
        return on_call(tenant, target.schedule, now)
    if target.group is not None:
        return tenant.members(target.group)
    return () if target.person is None else (target.person,)


def action_of(tenant: Tenant, target: Target) -> Action:
    """For one that is not a schedule. A destination knows its own channel."""
    destination = tenant.destinations.get(target.destination or "")
    channel = target.channel or (destination.channel if destination else Channel.WEBHOOK)
    return Action(
        channel, target.person, target.address, target.template, target.provider, target.group, target.destination
    )


class EscalationPages:
    """The pages of one escalation, in one decision."""

    def __init__(self, desk: Desk, escalation: Escalation) -> None:
        self._desk, self._escalation = desk, escalation
        self._origin = Origin(escalation.rule, None, escalation.declared, _OF_A_STEP)
        self.quiet_until: datetime | None = None  # the soonest that somebody who was spared could be paged

    def step(self, targets: Iterable[Target]) -> list[Delivery]:
        escalation, now, deliveries = self._escalation, self._desk.now, []
        escalation.serial, escalation.tried = self._desk.serial, {}
        for target, person in islice(dict.fromkeys(self._each(targets)), MAX_MEMBERS):
            template = target.template or escalation.policy.template
            escalation.tried.setdefault(person or "", set())
            if person is None:
                deliveries += self._page(action_of(self._desk.tenant, target), template)
            elif target.channel is not None:
                deliveries += self._page(Action(target.channel, person, provider=target.provider), template)
            else:
                escalation.pending += (
                    ContactTurn(now + (contact.after or timedelta()), person, contact.channel, template)
                    for contact in contacts_of(person, self._desk.tenant.people.get(person, Person()))
                )
        return deliveries + self.attempts()

    def attempts(self) -> list[Delivery]:
        """Those that are due, and the next of anyone whom nothing has reached."""
        escalation, now, deliveries = self._escalation, self._desk.now, []
        waiting, escalation.pending = sorted(escalation.pending, key=lambda attempt: attempt.at), []
        begun = self._failed_people()
        latest: dict[str, datetime] = {}  # attempts that share a time stay together
        for attempt in waiting:
            person = attempt.person
            is_unreached = person in begun and escalation.tried.get(person) == set()
            if attempt.at <= now or is_unreached or latest.get(person) == attempt.at:
                deliveries += self._page(Action(attempt.channel, person), attempt.template)
                latest[person] = attempt.at
                begun.add(person)
            else:
                escalation.pending.append(attempt)
        return self._without_idle_channels(deliveries)

    @property
    def reaches_somebody(self) -> bool:
        tried = self._escalation.tried
        return any(tried.values()) or any(attempt.person in tried for attempt in self._escalation.pending)

    def _failed_people(self) -> set[str]:
        """Forgets the pages of this step that came to nothing, and returns whose they were."""
        escalation, fates = self._escalation, dict[Spot, bool]()
        for notice in self._desk.notices:
            if notice.serial >= escalation.serial:
                spot = notice.channel, checksum(endpoint_on(notice.channel, notice.addressee.address))
                fates[spot] = fates.get(spot, True) and notice.fate is NoticeFate.LOST
        lost = {spot for spot, is_lost in fates.items() if is_lost}
        failed = {person for person, spots in escalation.tried.items() if spots & lost}
        for person in failed:
            escalation.tried[person] -= lost
        return failed

    def _page(self, action: Action, template: str | None) -> list[Delivery]:
        desk, spots = self._desk, self._escalation.tried.get(action.person or "")  # none if it is of an earlier step
        phrasing = Phrasing(template) if template else desk.host.phrasing
        deliveries = desk.step_planner.page(action, phrasing, self._origin)
        for delivery in deliveries:
            if delivery.status is Status.QUEUED:
                desk.step_screen.check(delivery)
            if delivery.status is Status.SCHEDULED:  # by morning the escalation will be somewhere else
                self.quiet_until = min(delivery.due_at, self.quiet_until or delivery.due_at)
                delivery.end(Transition(Status.SUPPRESSED, delivery.reason, delivery.detail))
            if delivery.status is Status.QUEUED and spots is not None:
                spots.add((delivery.channel, checksum(delivery.endpoint)))
        return deliveries

    def _each(self, targets: Iterable[Target]) -> Iterator[tuple[Target, str | None]]:
        for target in targets:
            if target.destination is None and target.address is None:
                way = Target(channel=target.channel, template=target.template, provider=target.provider)
                yield from ((way, person) for person in people_in(self._desk.tenant, target, self._desk.now))
            else:
                yield target, None

    def _without_idle_channels(self, deliveries: list[Delivery]) -> list[Delivery]:
        """A channel that the deployment does not have is no failure, if they did not ask for it and are reached."""
        people, tried = self._desk.tenant.people, self._escalation.tried

        def is_idle(delivery: Delivery) -> bool:
            person = delivery.addressee.person or ""
            is_usual = person in people and not people[person].contact
            return delivery.reason == Reason.NO_PROVIDER and is_usual and tried.get(person) != set()

        return [delivery for delivery in deliveries if not is_idle(delivery)]
