"""The rows that stand for decided deliveries. Each is in its table's order of columns."""

from collections import defaultdict
from collections.abc import Container, Sequence
from datetime import datetime
from typing import Any

from ..domain.causes import Decision
from ..domain.deliveries import Delivery, Fallback, Status
from ..domain.events import Event
from ..domain.noise.tallies import TallyName
from ..domain.preferences import Subject
from ..domain.reasons import Reason
from ..domain.repairs import GRACE
from . import preferences, sealed, tallies, turns, work
from .database import Session
from .sending import Ref
from .timers import Timer, TimerKind
from .vault import Hasher

Rows = list[tuple[Any, ...]]

_BYTES_IN_A_WEIGHT = 16 * 1024
_DIGEST_WEIGHT = 5
_NO_INCIDENT = None, None
_TO_BE_SCREENED = (Status.SCHEDULED, Status.DIGESTED)


def delivery_id(hasher: Hasher, tenant: str, kind: str, event_id: str, identity: tuple[str, ...]) -> bytes:
    return hasher.of("delivery", tenant, "event", kind, event_id, *identity)


class DeliveryRows:
    def __init__(self, db: Session, revision: int, now: datetime) -> None:
        self._keyring, self._hasher, self._revision, self._now = db.keyring, db.hasher, revision, now
        self.size = 0  # roughly, in bytes of memory
        self.messages: Rows = []
        self.deliveries: Rows = []
        self.revised: Rows = []
        self.turns: Rows = []
        self.links: Rows = []
        self.joined: Rows = []
        self.gathered: Rows = []
        self.belated: list[Ref] = []  # open, and in a stretch of the ledger that reconciliation may have read
        self.timers: list[Timer] = []
        self.queue = work.Queue()

    def add(self, event: Event, at: datetime, decision: Decision, known: Container[bytes]) -> None:
        """The deliveries that are `known` exist already, and are not made again."""
        hasher, tenant = self._hasher, event.tenant
        stored: dict[int, tuple[bytes, int]] = {}  # the id and size of each message object's row
        links: dict[tuple[Fallback, ...], list[bytes]] = {}
        scheduled: list[tuple[bytes, Delivery]] = []
        planned_at, trace_id = None if at == self._now else self._now, event.trace.id if event.trace else None
        self.size += 1024 * len(decision.deliveries)
        for d in decision.deliveries:
            own_id, message_id, link = delivery_id(hasher, tenant, event.kind, event.id, d.identity), None, d.link
            if d.fallbacks:
                members = links.setdefault(d.fallbacks, [])
                members.append(own_id)
                link = members[0]
            if own_id in known:
                continue
            if planned_at and not d.status.final and planned_at - at > GRACE / 2:
                self.belated.append(Ref(tenant, at, own_id))
            if d.link:
                self.joined.append((at, d.link, own_id))
            destination = hasher.destination(d.channel, d.endpoint)
            about = d.message.event if d.incident and d.message else event
            if d.message is not None:
                if id(d.message) not in stored:
                    content = sealed.MESSAGE.seal(self._keyring, d.message, tenant, own_id)
                    self.messages.append((at, own_id, tenant, content, self._revision))
                    stored[id(d.message)] = own_id, len(content)
                    self.size += len(content)
                message_id, size = stored[id(d.message)]
                self._send_on(tenant, at, own_id, d, destination, size, scheduled)
                if (line_name := about.line) is not None and d.status is not Status.DIGESTED:
                    line = turns.line_of(hasher, tenant, line_name, d.channel, d.endpoint, d.account)
                    self.turns.append((own_id, at, tenant, line, about.status, *about.place_in_line, d.threaded))
            owner = d.addressee.owner and preferences.hash_of(hasher, Subject(tenant, d.addressee.owner, True))
            endpoint = b"" if d.addressee.erased else hasher.endpoint(d.endpoint)
            self.deliveries.append((
                at, d.due_at, self._now, d.expires_at, None, None, None, self._revision, d.status, own_id,
                tenant, event.kind, event.id, event.scope, d.channel, d.lane, d.provider, d.rule, d.action, d.template,
                d.reason, d.detail, d.held_for, self._digest(d), owner or None, endpoint,
                destination, message_id, about.line is not None, link, d.instead_of,
                d.status if d.status.final else None,
                sealed.ADDRESSEE.seal(self._keyring, d.addressee, tenant, own_id), self._handling(tenant, own_id, d),
                *((d.incident.id, d.incident.firing_serial) if d.incident else _NO_INCIDENT), d.follows,
                d.replay, planned_at, trace_id, None,
            ))  # fmt: skip
        self._schedule(tenant, at, scheduled)
        for fallbacks, members in links.items():
            self._add_link(event, at, fallbacks, members, look_now=any(member in known for member in members))

    def revise(self, tenant: str, at: datetime, revised: dict[bytes, Delivery]) -> None:
        scheduled: list[tuple[bytes, Delivery]] = []
        for id, d in revised.items():
            if d.message is not None:
                destination = self._hasher.destination(d.channel, d.endpoint)
                self._send_on(tenant, at, id, d, destination, d.message.size, scheduled)
            if d.link and d.status is Status.QUEUED:  # the time that its fallback allows it starts now
                self.timers.append(Timer(self._now, TimerKind.LINK, tenant, at, d.link))
            self.revised.append((
                at, id, d.provider, d.status, d.reason, d.detail, d.due_at, d.expires_at,
                d.held_for, self._digest(d), self._handling(tenant, id, d),
            ))  # fmt: skip
        self._schedule(tenant, at, scheduled)

    def _send_on(
        self,
        tenant: str,
        at: datetime,
        id: bytes,
        d: Delivery,
        destination: bytes,
        size: int,
        scheduled: list[tuple[bytes, Delivery]],
    ) -> None:
        if d.status is Status.QUEUED:
            assert d.provider
            self.queue.add((tenant, d.provider, d.lane, destination, at), id, size)
        elif d.status is Status.SCHEDULED:
            scheduled.append((id, d))
        elif d.place and (digest := self._digest(d)):
            self.gathered.append((digest, d.place.number, tenant, at, id, d.reason == Reason.STORM))
            if d.place.sets_time:
                ids = digest + tallies.id_of(self._hasher, d.place.line)
                weight = _DIGEST_WEIGHT + (size + d.handling.data_size) // _BYTES_IN_A_WEIGHT
                self.timers.append(Timer(d.due_at, TimerKind.DIGEST, tenant, at, ids, weight))

    def _schedule(self, tenant: str, at: datetime, scheduled: list[tuple[bytes, Delivery]]) -> None:
        if not scheduled:
            return
        alike: dict[tuple[datetime, str | None, TallyName | None], list[tuple[bytes, Delivery]]] = defaultdict(list)
        for id, d in scheduled:
            alike[min(d.due_at, d.expires_at or d.due_at), d.reason if d.is_held else None, d.tally].append((id, d))
        kind = TimerKind.releasing(scheduled[0][1].lane)
        for (due_at, held_for, tally), together in alike.items():
            hold = held_for, self._revision, tallies.id_of(self._hasher, tally) if tally else None
            for chunk in work.chunks(together):
                weight = sum(1 + d.message.size // _BYTES_IN_A_WEIGHT for _, d in chunk if d.message)
                self.timers.append(Timer(due_at, kind, tenant, at, b"".join(id for id, _ in chunk), weight, *hold))

    def _digest(self, d: Delivery) -> bytes | None:
        return self._hasher.of("digest", *d.place.line, *d.place.first) if d.place else None

    def _handling(self, tenant: str, id: bytes, d: Delivery) -> bytes | None:
        return sealed.HANDLING.seal(self._keyring, d.handling, tenant, id) if d.status in _TO_BE_SCREENED else None

    def _add_link(
        self, event: Event, at: datetime, fallbacks: tuple[Fallback, ...], members: Sequence[bytes], *, look_now: bool
    ) -> None:
        tenant, id = event.tenant, members[0]
        content = sealed.FALLBACK.seal(self._keyring, fallbacks, tenant, id)
        self.links.append((at, event.position.sequence, id, tenant, event.kind, event.id, b"".join(members), content))
        for due_at in filter(None, {*(fallback.at for fallback in fallbacks), self._now if look_now else None}):
            self.timers.append(Timer(due_at, TimerKind.LINK, tenant, at, id))
