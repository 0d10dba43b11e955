"""What earlier decisions left behind. A decision reads it, and brings it up to date for the next."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct
from msgspec import field as struct_field

from .addresses import Channel
from .catalogue import Catalogue, Tenant
from .deliveries import Transition
from .erasure.scrubbing import Scrubber
from .erasure.tombstones import Tombstones
from .events import Event, Phase, Position
from .failover import Waiting
from .incidents.records import Incident, Notice
from .noise.hearing import Hearing
from .noise.tallies import Tallies, TallyName
from .order import KeyHistory, Sequel, outdated
from .preferences import Choices, Subject
from .withdrawals import Namesake, Withdrawal
from .wording import Writer

Pair = tuple[str, str]


class Membership(NamedTuple):
    """A key's place in an incident."""

    latest: Position
    scope: str | None
    traits: bytes = b""  # in a group, a digest of what the state's `members` have of it


class KeyRecord(Struct, omit_defaults=True):
    history: KeyHistory = {}
    hearing: Hearing = struct_field(default_factory=Hearing)
    firing: Position | None = None  # of its latest firing, told or not, until that is resolved
    inhibits: tuple[TallyName, ...] = ()
    incidents: dict[str, str] = {}  # by scope, the id of the latest of the events that it groups
    firing_in: dict[str, Membership] = {}  # by incident
    acks: dict[str, Position] = {}  # these two are the latest of each scope
    resolves: dict[str, Position] = {}

    def firing_within_reach_of(self, event: Event) -> list[str]:
        """The incidents of its scope. An ack or a resolve that has none reaches them all."""
        reaches_all = event.scope is None and event.status is not Phase.FIRING
        return [id for id, firing in self.firing_in.items() if reaches_all or firing.scope == event.scope]


@dataclass(slots=True)
class Needs:
    """What must be in the state before some proposals are decided, apart from their keys."""

    subjects: set[Subject] = field(default_factory=set)
    tallies: set[TallyName] = field(default_factory=set)
    namesakes: set[Pair] = field(default_factory=set)
    sequels: set[Sequel] = field(default_factory=set)  # to be held


@dataclass(slots=True)
class State:
    keys: dict[Pair, KeyRecord] = field(default_factory=dict)  # by tenant and key
    changed_keys: set[Pair] = field(default_factory=set)
    departed: set[Sequel] = field(default_factory=set)  # that were to be held, and may have gone
    incidents: dict[str, Incident] = field(default_factory=dict)  # these three by id
    changed_incidents: dict[str, None] = field(default_factory=dict)  # in the order of their first change
    notices: dict[str, list[Notice]] = field(default_factory=dict)  # not of one that only has a repeat
    # By group and name, what silences and inhibitions pick each by. A store loads only those that stand for all.
    members: dict[str, dict[str, Event]] = field(default_factory=dict)
    changed_members: set[Pair] = field(default_factory=set)  # those that have left too
    choices: Mapping[Subject, Choices] = field(default_factory=dict)
    unreadable_choices: dict[Subject, str] = field(default_factory=dict)  # with the cause
    tallies: Tallies = field(default_factory=Tallies)
    withdrawals: dict[Pair, list[Withdrawal]] = field(default_factory=dict)  # these two by tenant and event id
    namesakes: dict[Pair, list[Namesake]] = field(default_factory=dict)
    waiting: dict[bytes, Waiting] = field(default_factory=dict)  # by delivery id
    # By tenant, kind and id: endpoints that an event cannot reach. A delivery to one would only find that out later.
    dead_ends: dict[tuple[str, str, str], set[tuple[Channel, str]]] = field(default_factory=dict)
    members_each: int | None = None  # for a quick look, only so many of each group are planned
    tombstones: dict[str, Tombstones] = field(default_factory=dict)  # by tenant, if some event is older than they
    writer_for: Callable[[Catalogue, Tenant, Event], Writer] = Writer  # a backtest's two sides can share one

    def erased_since(self, event: Event) -> Scrubber | None:
        tombstones = self.tombstones.get(event.tenant)
        return tombstones.scrubber_for(event.stored_at) if tombstones and event.stored_at else None

    def withdrawn(self, event: Event) -> Transition | None:
        withdrawals = self.withdrawals.get((event.tenant, event.id), ())
        return next((each.ending for each in withdrawals if each.covers(event.kind, event.scope)), None)

    def obsolete(self, event: Event) -> Transition | None:
        """The ending for anything more that it would send, if it was taken back or is no longer true of its key."""
        return self.withdrawn(event) or (outdated(self.key_of(event).history, event) if event.tracks_key else None)

    def key_of(self, event: Event) -> KeyRecord:
        return self.key_named(event.tenant, event.key or "")

    def key_named(self, tenant: str, name: str) -> KeyRecord:
        if (record := self.keys.get((tenant, name))) is None:
            record = self.keys[tenant, name] = KeyRecord()
        return record
