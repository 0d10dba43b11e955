"""What an incident's whole escalation can have to wait for. A group waits only while every member is held back."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import reduce
from typing import NamedTuple

from msgspec import structs

from ..catalogue import Catalogue
from ..events import Event
from ..noise import inhibition
from ..noise.screen import Screen
from ..noise.tallies import TallyName
from ..reasons import Reason
from ..state import State
from .desk import Desk
from .records import Alarm, Happening, Incident

_LOOK_AGAIN = timedelta(minutes=1)  # where nothing would say that the hold is over


class Hold(NamedTuple):
    event: Event
    alarm: Alarm
    detail: str | None


def is_held(desk: Desk, judged_by: Event | None = None) -> bool:
    """If it is, the desk has the alarm for looking again. `judged_by` is a member that settles it for a group."""
    incident = desk.incident
    if incident.tenant not in desk.catalogue.tenants:  # nobody could answer, and it may have been in shadow mode
        desk.hold = Alarm(desk.now + _LOOK_AGAIN)
        _note(desk, Reason.UNKNOWN_TENANT, "until its tenant is in the configuration again")
        return True
    if incident.must_acknowledge:
        return False
    events: Iterable[Event] = (judged_by or incident.lead,)
    if incident.is_group and judged_by is None:
        events = desk.state.members.get(incident.id, {}).values()
    if not (holds := deciding_holds(desk.catalogue, desk.state, events, desk.now)):
        return False
    desk.hold = reduce(lambda one, other: _for_both(one, other, desk.now), (hold.alarm for hold in holds))
    _note(desk, str(holds[0].alarm.held_for), holds[0].detail, until=holds[0].alarm.at)
    return True


def watch_too(desk: Desk, member: Hold) -> None:
    """A member of a group that is waiting may be let go before the others are."""
    if desk.incident.held_by and desk.incident.alarm:
        desk.hold = _for_both(desk.incident.alarm, member.alarm, desk.now)


def hold_on(event: Event, screen: Screen) -> Hold | None:
    if (found := screen.hold()) is None:
        return None
    verdict, tally = found
    assert verdict.due_at
    return Hold(event, Alarm(verdict.due_at, verdict.reason, tally), verdict.detail)


def deciding_holds(catalogue: Catalogue, state: State, events: Iterable[Event], now: datetime) -> list[Hold]:
    """Empty unless all are held back. Then the hold that ends first, and any one that something else can end.

    The events of those two stand for all the rest, so a large group can be judged a part at a time.
    """
    holds = []
    for event in events:
        if (hold := hold_on(event, Screen(catalogue, catalogue.tenants[event.tenant], state, event, now))) is None:
            return []
        holds.append(hold)
    if not holds:
        return []
    first = min(holds, key=lambda hold: (hold.alarm.at, hold.detail or "", hold.alarm.tally or ()))
    unlike = next((hold for hold in holds if not _end_alike(hold.alarm, first.alarm)), None)
    return [first, unlike] if unlike else [first]


def rests_on_members(catalogue: Catalogue, incident: Incident) -> bool:
    """Whether a look at it needs them in the state."""
    tenant = catalogue.tenants.get(incident.tenant)
    return bool(incident.is_group and tenant and (tenant.silences or tenant.inhibitions) and incident.next_at)


def tallies_behind(catalogue: Catalogue, member: Event) -> list[TallyName]:
    targets = catalogue.tenants[member.tenant].noise.targets.find(member)
    return [inhibition.tally_name(name, rule, member) for name, rule in targets]


def _for_both(one: Alarm, other: Alarm, now: datetime) -> Alarm:
    """An alarm can watch for only one early end."""
    at = min(one.at, other.at)
    return structs.replace(one, at=at if _end_alike(one, other) else min(at, now + _LOOK_AGAIN))


def _end_alike(one: Alarm, other: Alarm) -> bool:
    return (one.held_for, one.tally) == (other.held_for, other.tally)


def _note(desk: Desk, reason: str, detail: str | None, **facts: object) -> None:
    if desk.incident.held_by != detail:
        desk.incident.held_by = detail
        desk.record(Happening.HELD, None, None, reason=str(reason), detail=detail, **facts)
