"""A person's inbox: how repeats collapse into one item, and what reading and archiving do."""

import unicodedata
from datetime import datetime, timedelta
from enum import StrEnum

from msgspec import Struct, structs

from .events import Event

LONGEST_GAP = timedelta(minutes=15)  # between repeats that leave a read item read


class ReadState(StrEnum):
    """In the only order that an item goes through them."""

    UNREAD = "unread"
    READ = "read"
    ARCHIVED = "archived"


class View(StrEnum):
    ACTIVE = "active"
    UNREAD = "unread"
    ARCHIVED = "archived"

    @property
    def states(self) -> list[ReadState]:
        return [ReadState.UNREAD, ReadState.READ] if self is View.ACTIVE else [ReadState(self)]


class Note(Struct, frozen=True):
    """One delivery, ready for an inbox."""

    delivery_id: bytes
    person: str
    event: Event
    subject: str
    body: str
    link: str | None

    @property
    def group(self) -> tuple[str, ...] | None:
        """What its repeats have in common. Scopes stay apart, since a token may see one and not another."""
        event = self.event
        if event.resource is None:
            return None
        resource = unicodedata.normalize("NFD", event.resource).casefold()
        return event.tenant, self.person, event.scope or "", event.kind.casefold(), resource


class InboxItem(Struct, frozen=True):
    """A message and its repeats. The fields are the columns of `inbox_items`."""

    id: bytes
    owner: bytes
    tenant: str
    scope: str
    group: bytes | None
    kind: str  # these five are of the latest event
    happened_at: datetime
    sequence: int
    delivery_id: bytes
    sealed: bytes
    first_seen_at: datetime
    last_seen_at: datetime
    count: int = 1
    state: str = ReadState.UNREAD
    read_at: datetime | None = None
    place: int = 0  # in the list: the inbox's version when the item was last seen
    version: int = 0  # the inbox's, when the item last changed

    def showing_latest(self, other: "InboxItem") -> "InboxItem":
        """The delivery's id settles between two messages of one event, whichever comes first."""
        latest = max(self, other, key=lambda item: (item.happened_at, item.sequence, item.delivery_id))
        return structs.replace(self, **{name: getattr(latest, name) for name in _OF_THE_LATEST})


_OF_THE_LATEST = ("kind", "happened_at", "sequence", "delivery_id", "sealed")


class Inbox:
    """Changes to one inbox, by whoever holds its lock. Each gets the next version, so followers miss none."""

    def __init__(self, version: int) -> None:
        self.version = version
        self.active: dict[bytes, InboxItem] = {}  # by group, for the groups in play
        self.changed: dict[bytes, InboxItem] = {}  # an item that is archived comes before the one that takes its slot

    def receive(self, arrival: InboxItem, *, is_new_event: bool) -> None:
        item = self.active.get(arrival.group) if arrival.group else None
        if not is_new_event:
            if item and (shown := item.showing_latest(arrival)) != item:
                self._keep(shown)
            return
        now = arrival.last_seen_at
        if item and item.state == ReadState.READ and now - item.last_seen_at > LONGEST_GAP:
            self.mark(item, ReadState.ARCHIVED, now)
        elif item:
            seen = max(item.last_seen_at, now)
            arrival = structs.replace(item.showing_latest(arrival), count=item.count + 1, last_seen_at=seen)
        self._keep(structs.replace(arrival, place=self.version + 1))

    def mark(self, item: InboxItem, state: ReadState, now: datetime) -> InboxItem:
        if item.state in (state, ReadState.ARCHIVED):
            return item
        return self._keep(structs.replace(item, state=state, read_at=now if state is ReadState.READ else item.read_at))

    def _keep(self, item: InboxItem) -> InboxItem:
        self.version += 1
        self.changed[item.id] = item = structs.replace(item, version=self.version)
        if item.group and item.state == ReadState.ARCHIVED:
            self.active.pop(item.group, None)
        elif item.group:
            self.active[item.group] = item
        return item
