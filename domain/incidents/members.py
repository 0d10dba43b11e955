"""Who is firing in an incident. Each key has its own record of that, so an incident keeps a count and a few names."""

import hashlib
from datetime import datetime, timedelta

from .. import values
from ..events import Event
from ..state import Membership
from .arrival import Arrival
from .records import Incident

REOPENS_WITHIN = timedelta(days=1)  # of being closed by hand; later, it is another incident
_KEYS_KEPT = 100
_TRAITS = ("severity", "key", "scope", "resource", "labels")  # with its kind, all that a selector sees of an event


def add(arrival: Arrival, incident: Incident, member: str) -> bool:
    """Returns whether it was not firing in the incident before."""
    event, record = arrival.event, arrival.key_to_change(member)
    if before := record.firing_in.get(incident.id):
        record.firing_in[incident.id] = before._replace(latest=max(event.position, before.latest))
        return False
    for id in record.firing_within_reach_of(event):
        if (other := arrival.state.incidents.get(id)) is None or is_over(other, arrival.now):
            del record.firing_in[id]
    record.firing_in[incident.id] = Membership(event.position, event.scope)
    incident.firing += 1
    if event.key is not None:
        incident.keys = [*incident.keys, member][-_KEYS_KEPT:]
    return True


def remove(arrival: Arrival, incident: Incident, member: str) -> None:
    del arrival.key_to_change(member).firing_in[incident.id]
    incident.firing -= 1
    if incident.is_group:
        arrival.state.members.get(incident.id, {}).pop(member, None)
        arrival.state.changed_members.add((incident.id, member))
    if member in incident.keys:
        incident.keys.remove(member)


def describe(arrival: Arrival, incident: Incident, member: str) -> bool:
    """Notes what a silence or an inhibition would pick a group's member by. Returns whether that has changed."""
    event, state, firing_in = arrival.event, arrival.state, arrival.key_to_change(member).firing_in
    before, traits = firing_in[incident.id], {name: getattr(event, name) for name in _TRAITS}
    # Retention may take the members of an incident that is closed, so each closing has them noted afresh.
    digest = hashlib.blake2b(values.encode_sorted((event.kind, traits, incident.told_from)), digest_size=8).digest()
    if digest == before.traits or event.position < before.latest:
        return False
    firing_in[incident.id] = before._replace(traits=digest)
    bare, scrub = Event(*event.identity, event.time, event.position, **traits), state.erased_since(event)
    state.members.setdefault(incident.id, {})[member] = scrub(bare) if scrub else bare
    state.changed_members.add((incident.id, member))
    return True


def is_over(incident: Incident, now: datetime) -> bool:
    """It is resolved, and cannot reopen."""
    if incident.resolved_at is None:
        return False
    return incident.firing <= 0 or now >= incident.resolved_at + REOPENS_WITHIN
