"""Pairs the messages of two rehearsals, and finds those that only one of them sends."""

from collections import deque
from collections.abc import Callable, Container
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import IntEnum, StrEnum, auto
from typing import NamedTuple

from ..addresses import Channel
from ..deliveries import Lane, Status
from ..events import Phase
from .parcels import Parcel

NOT_PLANNED = "not_planned"
NOTICEABLE = timedelta(minutes=1)  # a shift in time

_MAX_AHEAD = 1000  # reminders that one side has sent, and that the other may yet catch up with


class Side(IntEnum):
    CURRENT = 0
    PROPOSED = 1


class Effect(StrEnum):
    LOST = auto()
    ADDED = auto()
    LATER = auto()
    SOONER = auto()


class Gist(NamedTuple):
    """What makes two messages the same. A person is the same at another address, and wording does not count."""

    event: tuple[str, str]  # its kind and id
    channel: Channel
    person: str | None
    endpoint: str | None  # if it is nobody's
    is_page: bool
    is_answer: bool  # it tells what somebody did about the incident that the event opened


class Sending(NamedTuple):
    at: datetime
    rule: str | None
    endpoint: str


class Difference(NamedTuple):
    shift: Effect
    gist: Gist
    sending: Sending  # under the current configuration, unless it is added
    reason: str | None = None  # why the other does not send it
    proposed_at: datetime | None = None  # if both do


@dataclass(slots=True)
class _Unpaired:
    side: Side  # that sent these
    sendings: deque[Sending]
    reasons: list[str]  # by side, why it last did not send one


class Pairing:
    def __init__(self, report: Callable[[Difference], None]) -> None:
        self._report = report
        self._unpaired: dict[Gist, _Unpaired] = {}

    def add(self, side: Side, parcel: Parcel) -> None:
        d, event = parcel.delivery, parcel.event
        person, is_answer = d.addressee.owner, bool(d.incident and d.incident.by and event.status is Phase.FIRING)
        endpoint = None if person else d.endpoint
        gist = Gist((event.kind, event.id), d.channel, person, endpoint, d.lane is Lane.PAGE, is_answer)
        if (own := self._unpaired.get(gist)) is None:
            own = self._unpaired[gist] = _Unpaired(side, deque(), [NOT_PLANNED, NOT_PLANNED])
        if parcel.status is not Status.SENT:
            own.reasons[side] = parcel.reason or parcel.status
        elif own.side is side or not own.sendings:
            own.side = side
            own.sendings.append(Sending(parcel.at, d.rule, d.endpoint))
            if len(own.sendings) > _MAX_AHEAD:
                self._report_unpaired(gist, own, own.sendings.popleft())
        elif abs(parcel.at - (other := own.sendings.popleft()).at) >= NOTICEABLE:
            mine = Sending(parcel.at, d.rule, d.endpoint)
            current, proposed = (mine, other) if side is Side.CURRENT else (other, mine)
            shift = Effect.LATER if proposed.at > current.at else Effect.SOONER
            self._report(Difference(shift, gist, current, proposed_at=proposed.at))

    def settle(self, but: Container[tuple[str, str]]) -> None:
        """For all events but those for which either side may still send something."""
        unpaired, self._unpaired = self._unpaired, {}
        for gist, own in unpaired.items():
            if gist.event in but:
                self._unpaired[gist] = own
                continue
            for sending in own.sendings:
                self._report_unpaired(gist, own, sending)

    def _report_unpaired(self, gist: Gist, own: _Unpaired, sending: Sending) -> None:
        shift = Effect.LOST if own.side is Side.CURRENT else Effect.ADDED
        self._report(Difference(shift, gist, sending, own.reasons[1 - own.side]))

    def __len__(self) -> int:
        return len(self._unpaired)
