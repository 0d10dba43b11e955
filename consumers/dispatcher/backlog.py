"""The deliveries that a lane has in hand, handed out in turn by tenant and by destination."""

import math
from collections import OrderedDict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from nats.aio.msg import Msg

from ...domain.circuits import Circuit
from ...domain.claims import Wait
from ...domain.limits import Demand, Rival, fair_share
from ...domain.window import Window
from ...schema.work import Work
from ...store.sending import Ref

_TURN = 16  # deliveries
_MAX_BYTES = 32 * 1024 * 1024  # of messages in flight
_HOST_SHARE = 0.75  # of the slots that other hosts leave
_MAX_IDLE_WINDOWS = 1024


@dataclass(slots=True, eq=False)
class Parcel:
    """A work message in hand."""

    message: Msg
    work: Work
    open: int  # deliveries that are neither final nor in `waits`
    waits: dict[bytes, Wait] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Ticket:
    """One delivery of a parcel."""

    parcel: Parcel
    ref: Ref
    probing: Circuit | None = None
    ahead: int = 0  # in its key's line, when it was last looked into
    looks: int = 0  # since that last changed
    stalled: bool = False  # it has just failed a round of tries
    sampled: bool = False  # by its destination's window


class Elsewhere:
    """What other workers hold of the same slots, and which hosts they are waiting for."""

    def __init__(self, peers: Iterable[tuple[Demand, bool]] = ()) -> None:
        self.held: dict[bytes, int] = {}
        self.rivals: dict[bytes, list[Rival]] = {}
        for peer, is_ahead in peers:
            for destination, count in peer.destinations.items():
                self.held[destination] = self.held.get(destination, 0) + count
            for destination in peer.awaited:
                self.rivals.setdefault(destination, []).append(Rival(peer.destinations.get(destination, 0), is_ahead))


class Backlog:
    def __init__(self, slots: int, *, many_hosts: bool) -> None:
        self._slots, self._many_hosts = slots, many_hosts
        self._queues: OrderedDict[str, OrderedDict[bytes, deque[Ticket]]] = OrderedDict()
        self._windows: dict[bytes, Window] = {}
        self._bytes = 0
        self.waiting = 0
        self.busy = 0

    @property
    def wanted(self) -> int:
        """At most how many `take` could give."""
        return min(self.waiting, self._slots - self.busy)

    def add(self, tickets: list[Ticket], *, first: bool = False) -> None:
        """The tickets are of one parcel."""
        work = tickets[0].parcel.work
        queue = self._queues.setdefault(work.tenant, OrderedDict()).setdefault(work.destination, deque())
        queue.extendleft(tickets) if first else queue.extend(tickets)
        self.waiting += len(tickets)

    def busy_by_destination(self) -> dict[bytes, int]:
        return {destination: window.busy for destination, window in self._windows.items() if window.busy}

    def awaited(self, elsewhere: Elsewhere) -> list[bytes]:
        """The hosts that other workers are using or waiting for, and that we would send more to."""
        if not self._many_hosts or self._bytes > _MAX_BYTES:
            return []
        contested = elsewhere.held.keys() | elsewhere.rivals.keys()
        queued = {each for destinations in self._queues.values() for each in contested if each in destinations}
        return sorted(each for each in queued if each not in self._windows or self._windows[each].room)

    def take(self, limit: int, elsewhere: Elsewhere) -> list[Ticket]:
        """Each holds a slot until it is given to `free`."""
        slots = self._slots - sum(elsewhere.held.values())
        taken: list[Ticket] = []
        blocked = 0  # tenants in a row that had nothing to give
        while len(taken) < limit and blocked < len(self._queues):
            tenant, destinations = next(iter(self._queues.items()))
            turn = self._take_turn(destinations, min(limit - len(taken), _TURN), slots, elsewhere)
            taken += turn
            blocked = 0 if turn else blocked + 1
            self._queues.move_to_end(tenant) if destinations else self._queues.pop(tenant)
        return taken

    def free(self, ticket: Ticket, seconds: float | None = None, *, healthy: bool = True) -> None:
        """`seconds` is how long its send took, if there was one."""
        work = ticket.parcel.work
        window = self._windows[work.destination]
        if ticket.sampled:
            window.judge(seconds, healthy=healthy)
        window.busy -= 1
        self.busy -= 1
        self._bytes -= work.largest
        if not window.busy and len(self._windows) > _MAX_IDLE_WINDOWS + self.busy:
            del self._windows[work.destination]

    def _take_turn(
        self, destinations: OrderedDict[bytes, deque[Ticket]], limit: int, slots: int, elsewhere: Elsewhere
    ) -> list[Ticket]:
        for _ in range(len(destinations)):
            destination, queue = next(iter(destinations.items()))
            window = self._windows.get(destination) or Window()
            turn: list[Ticket] = []
            room = slots - self.busy
            if self._many_hosts:
                held = window.busy + elsewhere.held.get(destination, 0)
                most = math.ceil(_HOST_SHARE * (room + held))
                room = min(room, most - held)
                if rivals := elsewhere.rivals.get(destination):
                    room = min(room, fair_share(most, rivals) - window.busy)
            for _ in range(min(limit, len(queue), window.room, room)):
                if self._bytes > _MAX_BYTES:
                    break
                turn.append(queue.popleft())
                turn[-1].sampled = window.take()
                self.busy += 1
                self._bytes += turn[-1].parcel.work.largest
            destinations.move_to_end(destination) if queue else destinations.pop(destination)
            if turn:
                self._windows[destination] = window
                self.waiting -= len(turn)
                return turn
        return []
