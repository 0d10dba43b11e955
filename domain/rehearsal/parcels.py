"""Deliveries as a rehearsal keeps them, in place of the ledger's rows."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from ..deliveries import Delivery, Fallback, Status
from ..events import Event
from ..failover import Waiting
from ..noise.tallies import TallyName

K = TypeVar("K")

# Of a storm's items, which have no cap. Earlier ones are only counted, and can no longer be taken back.
_ITEMS_KEPT = 1000


@dataclass(slots=True, eq=False)
class Parcel:
    event: Event  # that it belongs to in the ledger
    received_at: datetime
    delivery: Delivery  # as it was last decided
    status: Status
    reason: str | None
    at: datetime  # when it got that status
    is_shared: bool  # it stands for the same one under another configuration
    chain: "Chain | None" = None
    digest: "OpenDigest | None" = None

    @property
    def id(self) -> bytes:
        return repr((self.event.kind, self.event.id, self.delivery.identity)).encode()

    @property
    def waiting(self) -> Waiting:
        d = self.delivery
        return Waiting(
            tenant=self.event.tenant,
            scope=self.event.scope,
            channel=d.channel,
            addressee=d.addressee,
            lane=d.lane,
            provider=d.provider or "",
            status=self.status,
            reason=self.reason,
            due_at=d.due_at,
            expires_at=d.expires_at,
        )


@dataclass(slots=True, eq=False)
class Chain:
    """Parcels that have a fallback. Only they refer to it, so it is forgotten with them."""

    fallbacks: tuple[Fallback, ...]
    members: list[Parcel]
    siblings: dict[tuple[str, ...], Parcel]  # by identity: what the event has already, and a fallback cannot repeat
    is_taken: bool = False


@dataclass(slots=True, eq=False)
class OpenDigest:
    id: bytes
    line: TallyName
    items: dict[Parcel, None]  # the oldest first
    count: int = 0

    def add(self, item: Parcel) -> Parcel | None:
        """Returns an item that is only counted from now on."""
        self.items[item], item.digest, self.count = None, self, self.count + 1
        if len(self.items) <= _ITEMS_KEPT:
            return None
        del self.items[oldest := next(iter(self.items))]
        oldest.digest = None
        return oldest

    def take_out(self, item: Parcel) -> None:
        del self.items[item]
        item.digest, self.count = None, self.count - 1


class Unsent:
    """The parcels that are waiting for their time, in a hold or in a digest."""

    def __init__(self) -> None:
        self._all: dict[Parcel, None] = {}
        self._by_event: dict[str, dict[Parcel, None]] = {}
        self._by_incident: dict[str, dict[Parcel, None]] = {}

    def add(self, parcel: Parcel) -> None:
        self._all[parcel] = None
        self._by_event.setdefault(parcel.event.id, {})[parcel] = None
        if mention := parcel.delivery.incident:
            self._by_incident.setdefault(mention.id, {})[parcel] = None

    def discard(self, parcel: Parcel) -> None:
        if parcel in self._all:
            del self._all[parcel]
            _take_out(self._by_event, parcel.event.id, parcel)
            if mention := parcel.delivery.incident:
                _take_out(self._by_incident, mention.id, parcel)

    def of_events_called(self, event_id: str) -> Collection[Parcel]:
        return list(self._by_event.get(event_id, ()))

    def of_incident(self, id: str) -> Collection[Parcel]:
        return list(self._by_incident.get(id, ()))

    def __iter__(self) -> Iterator[Parcel]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)


def _take_out(index: dict[K, dict[Parcel, None]], key: K, parcel: Parcel) -> None:
    del index[key][parcel]
    if not index[key]:
        del index[key]
