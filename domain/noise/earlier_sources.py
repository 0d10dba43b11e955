"""Brings a tenant's inhibitions, after a change, up to date with what was already firing."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from msgspec import structs

from ..catalogue import Tenant
from ..events import Event, Phase
from ..state import State
from . import inhibition
from .tallies import Sources, TallyName


class Earlier(NamedTuple):
    event: Event
    routed_at: datetime


def still_firing(state: State, firings: Iterable[Earlier]) -> list[Earlier]:
    """Those that are the last word on their keys."""
    return [each for each in firings if state.key_of(each.event).firing == each.event.position]


def tallies_of(tenant: Tenant, state: State, firings: Iterable[Earlier]) -> set[TallyName]:
    return {name for e, _ in firings for name in inhibition.tallies_to_note(tenant, e, state.key_of(e).inhibits)}


def note(tenant: Tenant, state: State, firings: Iterable[Earlier], now: datetime) -> set[TallyName]:
    """Returns the tallies that may no longer hold all that they did."""
    freed = set[TallyName]()
    for event, routed_at in firings:
        record = state.key_of(event)
        standing = structs.replace(event, status=Phase.RESOLVED) if state.withdrawn(event) else event
        inhibits, left = inhibition.note(tenant, state.tallies, standing, record.inhibits, routed_at, now)
        freed.update(left)
        if inhibits != record.inhibits:
            record.inhibits = inhibits
            state.changed_keys.add((event.tenant, event.key or ""))
    for name in state.tallies.changed:
        if isinstance(sources := state.tallies.known[name], Sources):
            for rank, alike in sources.firing.items():
                sources.firing[rank] = dict(sorted(alike.items(), key=lambda entry: entry[1].fired_at))
    return freed
