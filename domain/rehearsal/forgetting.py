"""Drops from a rehearsal's state what can no longer matter, so that its size follows what is open."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import islice

from ..events import Phase
from ..incidents.members import is_over
from ..state import KeyRecord, Pair, State
from .parcels import Parcel

MAX_IDLE_KEYS = 20_000  # with no incident and nothing unsent. A producer that never resolves can have any number.
MAX_WITHDRAWALS = 20_000

_STRAGGLERS = timedelta(days=1)  # how long after its resolve a firing may still arrive


class Forgetting:
    def __init__(self) -> None:
        self._changed_at: dict[Pair, datetime] = {}  # of keys, the longest ago first
        self.unsettled_keys = 0  # that were dropped for want of room, though they could still matter

    def sweep(self, state: State, unsent: Iterable[Parcel], now: datetime) -> None:
        awaited_keys, awaited_incidents = set(), set()
        for parcel in unsent:
            awaited_keys.add((parcel.event.tenant, parcel.event.key or ""))
            awaited_incidents.add(parcel.delivery.incident and parcel.delivery.incident.id)
        incidents, tallies = state.incidents.items(), state.tallies.known.items()
        state.incidents = {id: each for id, each in incidents if id in awaited_incidents or not is_over(each, now)}
        state.members = {id: members for id, members in state.members.items() if id in state.incidents}
        state.tallies.known = {name: tally for name, tally in tallies if tally and tally.expires_at > now}
        for name in _oldest(state.withdrawals, len(state.withdrawals) - MAX_WITHDRAWALS):
            del state.withdrawals[name]
        self._sweep_keys(state, awaited_keys, now)
        state.changed_keys, state.changed_incidents, state.tallies.changed = set(), {}, set()
        state.changed_members = set()

    def _sweep_keys(self, state: State, awaited: set[Pair], now: datetime) -> None:
        changed_at = self._changed_at
        for name in state.keys:
            if name in state.changed_keys or name not in changed_at:
                changed_at.pop(name, None)
                changed_at[name] = now
        idle = [name for name in changed_at if name not in awaited and not _has_incident(state, state.keys[name])]
        settled = [name for name in idle if _is_settled(state.keys[name])]
        excess = len(idle) - MAX_IDLE_KEYS
        gone = {name for number, name in enumerate(settled) if number < excess or changed_at[name] < now - _STRAGGLERS}
        unsettled = _oldest((name for name in idle if name not in gone), excess - len(gone))
        self.unsettled_keys += len(unsettled)
        for name in (*gone, *unsettled):
            del state.keys[name], changed_at[name]


def _oldest(names: Iterable[Pair], count: int) -> list[Pair]:
    return list(islice(names, max(count, 0)))


def _has_incident(state: State, record: KeyRecord) -> bool:
    return any(id in state.incidents for id in (*record.firing_in, *record.incidents.values()))


def _is_settled(record: KeyRecord) -> bool:
    """It is as good as new for any event that is not late."""
    latest = max(record.history, key=lambda phase: record.history[phase].position, default=Phase.RESOLVED)
    return latest is Phase.RESOLVED and not (record.hearing.heard or record.hearing.held or record.inhibits)
