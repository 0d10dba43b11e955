"""One tenant's past, lived through twice: under the current configuration and under a proposed one."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from msgspec import structs

from ..catalogue import Tenant
from ..events import Event
from ..incidents.commands import Untimely
from ..incidents.records import IncidentStatus
from ..items import WHOLE, Change, Item
from ..sections import Section
from ..stock import Stock
from .answers import Answer
from .differences import Difference, Pairing, Side
from .likeness import Likeness
from .parcels import Parcel
from .surroundings import Surroundings
from .totals import Totals
from .world import World

# What the API writes to these is what people did about the moment, and counts from when they did it.
OF_THE_MOMENT = (Section.SILENCES, Section.OVERRIDES, Section.SCHEDULE_OVERRIDES)

_BOTH = tuple(Side)
_LEAST_BETWEEN_SWEEPS = 1000  # events and parcels


class Backtest:
    """What is sent before `since` only warms the state up. `observe` and `report` hear of all the rest."""

    def __init__(
        self,
        stock: Stock,
        tenant: str,
        changes: Collection[Change],
        surroundings: Surroundings,
        start: datetime,
        since: datetime,
        observe: Callable[[Side, Parcel], None] | None,
        report: Callable[[Difference], None],
    ) -> None:
        self._name, self._since, self._observe, self._report = tenant, since, observe, report
        self._proposed = {change.after[:3] for change in changes}
        stocks = [stock, stock.after(change.after for change in changes)]
        self.is_in_shadow = all(each.tenants[tenant].shadow for each in stocks)
        self._stocks = [self._at_the_outset(side, stocks[side]) for side in Side]
        self._worlds = [
            World(self._stocks[side].catalogue(), start, partial(self._count, side), surroundings) for side in Side
        ]
        addresses: set[str] = set()
        self.totals = [Totals(self.tenant(side), addresses) for side in Side]
        self._likeness = Likeness(self.tenant(Side.CURRENT), self.tenant(Side.PROPOSED), changes)
        for world in self._worlds:
            world.state.writer_for = self._likeness.writer_for
        self._pairing, self._until_sweep = Pairing(self._note), _LEAST_BETWEEN_SWEEPS

    def tenant(self, side: Side) -> Tenant:
        return self._stocks[side].tenants[self._name]

    def step_towards(self, until: datetime) -> bool:
        """Returns False once both clocks are there."""
        current, proposed = self._worlds
        return current.step_towards(until) | proposed.step_towards(until)

    def take(self, event: Event) -> None:
        is_shared = self._likeness.holds_for(event)
        for side in (Side.CURRENT,) if is_shared else _BOTH:
            world, is_refused, matched = self._worlds[side], False, []
            try:
                matched = world.take(event, is_shared=is_shared)
            except Exception:  # whatever it is, the router makes a dead letter of it
                is_refused = True
            if world.now >= self._since:
                for totals in self.totals if is_shared else (self.totals[side],):
                    totals.refused += is_refused
                    for rule in matched:
                        totals.matches[rule] += 1
        self._tick()

    def answer(self, answer: Answer) -> None:
        """It goes to each incident that those events are in, unless that is known to have been another one."""
        current, proposed = ({id: None for e in answer.events for id in w.incidents_of(e)} for w in self._worlds)
        own = answer.command.incident
        others = current.keys() - {own} if own in self._worlds[Side.CURRENT].state.incidents else set()
        for world, ids in zip(self._worlds, (current, proposed), strict=True):
            for id in ids | {own: None}:
                if id in world.state.incidents and id not in others:
                    with suppress(Untimely):
                        world.look(structs.replace(answer.command, incident=id))

    def revise(self, items: Collection[Item]) -> None:
        """Versions of items that are of the moment."""
        for side, stock in enumerate(self._stocks):
            wanted = [item for item in items if self._follows_history(Side(side), stock, item)]
            if wanted:
                # One that the file had declared is not the API's, and the file is what it is today.
                stock = stock.after(
                    item._replace(value=None, declared=False) if item.declared else item for item in wanted
                )
                self._stocks[side] = stock
                self._worlds[side].revise(stock.catalogue(), {item.section for item in wanted})

    def finish(self) -> None:
        """What is still waiting counts as not sent."""
        for side in Side:
            for parcel in self._worlds[side].unsent:
                parcel.at = self._worlds[side].now
                self._count(side, parcel)
        self._pairing.settle(but=())

    def unanswered(self, side: Side) -> int:
        """How many incidents are still paging."""
        incidents = self._worlds[side].state.incidents.values()
        return sum(each.status is IncidentStatus.OPEN and each.next_at is not None for each in incidents)

    @property
    def forgotten_keys(self) -> int:
        return max(world.forgetting.unsettled_keys for world in self._worlds)

    def _at_the_outset(self, side: Side, stock: Stock) -> Stock:
        """With indexes of its own, since those of the service remember what time it is."""
        settings = stock.shelf(self._name, Section.SETTINGS).item(WHOLE)
        assert settings
        if self.is_in_shadow:  # or there would be nothing to compare
            settings = settings._replace(value=replace(settings.value, shadow=False))
        items = (item for section in OF_THE_MOMENT for item in stock.shelf(self._name, section).every_item())
        to_come = [item._replace(value=None) for item in items if self._follows_history(side, stock, item)]
        return replace(stock, keeps_owners=True).after([settings, *to_come])

    def _follows_history(self, side: Side, stock: Stock, item: Item) -> bool:
        """What the file declares, and what is being proposed, holds all along."""
        is_declared = (known := stock.counterpart(item)) is not None and known.declared
        return not is_declared and not (side is Side.PROPOSED and item[:3] in self._proposed)

    def _count(self, side: Side, parcel: Parcel) -> None:
        self._until_sweep -= 1
        if not parcel.is_shared:
            self._pairing.add(side, parcel)
        if parcel.at >= self._since:
            for each in _BOTH if parcel.is_shared else (side,):
                self.totals[each].add(parcel)
                if self._observe:
                    self._observe(each, parcel)

    def _note(self, difference: Difference) -> None:
        if max(difference.sending.at, difference.proposed_at or difference.sending.at) >= self._since:
            self._report(difference)

    def _tick(self) -> None:
        """A sweep looks at all that is held, so the more that is, the longer until the next.

        It comes only after an event, when both clocks show the same time.
        """
        self._until_sweep -= 1
        if self._until_sweep > 0:
            return
        for world in self._worlds:
            world.forget()
        self._pairing.settle(but={event for world in self._worlds for event in world.unfinished_events()})
        self._until_sweep = max(_LEAST_BETWEEN_SWEEPS, len(self._pairing) + sum(w.size for w in self._worlds))
