"""An episode is one stretch for which an alert fires, however often and by however many it is sent."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime, timedelta
from enum import StrEnum, auto

from msgspec import Struct, structs

from . import firings
from .access import Caller
from .alerts import Facts, Signal
from .events import Phase
from .firings import Firing, Listener

_TICK = timedelta(microseconds=1)


class EpisodeEnd(StrEnum):
    RESOLVED = auto()  # its senders said so
    LAPSED = auto()  # they stopped sending it
    REPLACED = auto()  # it started afresh, with no resolve in between


class Episode(Struct):
    id: str
    tenant: str
    key: str
    facts: Facts
    status: Phase
    opened_at: datetime
    changed_at: datetime
    heard_at: datetime
    firings: list[Firing]
    events: int = 0
    ending: EpisodeEnd | None = None
    check_at: datetime | None = None  # whether it has lapsed
    is_latest: bool = True  # of its key and scope
    earlier: list[Facts] = []  # as it was told before each rise in severity

    @property
    def is_open(self) -> bool:
        return self.status is not Phase.RESOLVED

    @property
    def origins(self) -> set[str]:
        """Of the alerts that are firing in it."""
        return {firing.origin for firing in firings.live(self.firings) if firing.origin}


class OwedEvent(Struct, frozen=True):
    """An event that is owed to the stream. It is kept as it is, so that publishing it twice is harmless."""

    id: str
    tenant: str
    key: str
    kind: str
    body: bytes


class EpisodeChanges:
    """What a batch does to episodes, for the store to commit."""

    def __init__(self, now: datetime) -> None:
        self.now = now
        self.touched: dict[str, Episode] = {}
        self.changed: set[str] = set()  # those that have more to record than that they were heard of
        self.notices: list[OwedEvent] = []

    def check(self, episode: Episode, listeners: Collection[Listener]) -> None:
        """For one whose `check_at` has come."""
        self.touched[episode.id] = episode
        times = [firing.next_check(listeners, self.now) for firing in firings.live(episode.firings)]
        episode.check_at = max(filter(None, times), default=None)
        if episode.check_at is None:
            self._end(episode, EpisodeEnd.LAPSED)

    def _end(self, episode: Episode, ending: EpisodeEnd) -> None:
        episode.firings = [firing for firing in episode.firings if firing.ended_at]  # the others may yet come back
        episode.ending, episode.check_at = ending, None
        self._tell(episode, Phase.RESOLVED)

    def _tell(self, episode: Episode, status: Phase) -> None:
        """What follows goes out once for each firing that was told, since each may have matched other rules."""
        for facts in (*(() if status is Phase.FIRING else episode.earlier), episode.facts):
            self._owe(episode, status, facts)

    def _owe(self, episode: Episode, status: Phase, facts: Facts) -> None:
        # Events of a key are ordered by their times, and machines' clocks differ.
        episode.status, episode.changed_at = status, max(self.now, episode.changed_at + _TICK)
        episode.events += 1
        id = f"{episode.id}-{episode.events}"
        body = facts.event(id, episode.key, status, episode.changed_at)
        self.notices.append(OwedEvent(id, episode.tenant, episode.key, facts.kind, body))
        self.changed.add(episode.id)


class Intake(EpisodeChanges):
    """One caller's signals. To them, an episode outside their scopes and kinds does not exist."""

    def __init__(
        self,
        latest: Iterable[Episode],
        caller: Caller,
        tenant: str,
        now: datetime,
        listener: int,
        new_id: Callable[[], str],
    ) -> None:
        super().__init__(now)
        self._tenant, self._listener, self._new_id = tenant, listener, new_id
        self.doubted: set[str] = set()  # event keys whose incident was closed by hand; their next firing is told
        self._by_key = defaultdict[str, list[Episode]](list)
        self._by_origin = defaultdict[str, list[Episode]](list)
        for episode in latest:
            if caller.covers_scope(episode.facts.scope) and caller.covers_kind(episode.facts.kind):
                self._by_key[episode.key].append(episode)
                for origin in episode.origins:
                    self._by_origin[origin].append(episode)

    def hear(self, signal: Signal) -> str | None:
        """Gives the id of the episode that it belongs to. A new mapping counts from an alert's next episode."""
        ids = []
        for episode, as_before in self._mapped_before(signal):
            firing = Firing.of(as_before, self.now, self._listener)
            if signal.status is Phase.FIRING and firings.is_fresh_start(episode.firings, firing):
                self._end(episode, EpisodeEnd.REPLACED)
                self.touched[episode.id] = episode
            else:
                ids.append(self._hear(as_before))
        if not ids or signal.status is Phase.RESOLVED:  # its echoes will have the new mapping
            ids.append(self._hear(signal))
        return ids[0]

    def event_keys(self, signal: Signal) -> list[str]:
        """That it may be told under."""
        signals = signal, *(as_before for _, as_before in self._mapped_before(signal))
        return [each.facts.event_key(each.key) for each in signals if each.facts]

    def _mapped_before(self, signal: Signal) -> Iterator[tuple[Episode, Signal]]:
        """Each episode that another mapping put it in and where it still fires, with what that made of it."""
        for episode in self._by_origin.get(signal.origin, ()):
            own = (firing for firing in firings.live(episode.firings) if firing.origin == signal.origin)
            if signal.facts and (old := next((each for each in own if each.mapping != signal.mapping), None)):
                facts = structs.replace(signal.facts, scope=episode.facts.scope)
                names = {"key": episode.key, "series": old.series, "replica": old.replica, "mapping": old.mapping}
                yield episode, structs.replace(signal, facts=facts, **names)

    def _hear(self, signal: Signal) -> str | None:
        firing, found = Firing.of(signal, self.now, self._listener), self._episodes_for(signal)
        if signal.facts and signal.status is Phase.FIRING:
            found = [self._fire(found[0] if found else None, signal.key, signal.facts, firing)]
        elif signal.facts and not found:  # nobody is told, but its firing may still be on the way
            found = [self._open(None, signal.key, signal.facts)]
        for episode in found:
            if signal.status is Phase.RESOLVED:
                episode.firings = firings.with_resolve(episode.firings, structs.replace(firing))
                if episode.is_open and not firings.live(episode.firings):
                    self._end(episode, EpisodeEnd.RESOLVED)
            elif signal.status is Phase.ACKNOWLEDGED and episode.status is Phase.FIRING:
                self._tell(episode, Phase.ACKNOWLEDGED)
            episode.heard_at, episode.check_at = self.now, firings.deadline(episode.firings)
            self.touched[episode.id] = episode
        return found[0].id if found else None

    def _episodes_for(self, signal: Signal) -> list[Episode]:
        latest = [each for each in self._by_key[signal.key] if each.is_latest and signal.episode in (None, each.id)]
        latest.sort(key=lambda episode: not episode.is_open)
        in_scope = [episode for episode in latest if episode.facts.scope == (signal.facts and signal.facts.scope)]
        if signal.facts:
            return in_scope
        # A bare key does not tell which scope its firing was given. A repeat must not go on to end another sender's.
        unscoped = [episode for episode in in_scope if episode.is_open]
        own = [each for each in latest if any(firing.sender == signal.sender for firing in each.firings)]
        return list({episode.id: episode for episode in (*unscoped, *own)}.values()) or latest

    def _fire(self, episode: Episode | None, key: str, facts: Facts, firing: Firing) -> Episode:
        if episode and firings.is_late(episode.firings, firing):
            return episode
        if episode and episode.is_open and firings.is_fresh_start(episode.firings, firing):
            self._end(episode, EpisodeEnd.REPLACED)
        if episode is None or not episode.is_open:
            episode = self._open(episode, key, facts)
            episode.ending = None
            self._tell(episode, Phase.FIRING)
        elif not episode.facts.severity.at_least(facts.severity):
            episode.earlier.append(episode.facts)
            episode.facts = structs.replace(facts, kind=episode.facts.kind, resource=episode.facts.resource)
            self._tell(episode, Phase.FIRING)
        elif facts.event_key(key) in self.doubted:
            self._tell(episode, Phase.FIRING)
        self.doubted.discard(facts.event_key(key))
        if firing.origin and firing.origin not in episode.origins:
            self.changed.add(episode.id)
        episode.firings = firings.with_firing(episode.firings, firing)
        return episode

    def _open(self, last: Episode | None, key: str, facts: Facts) -> Episode:
        """It counts as resolved until its firing is told."""
        now = self.now
        episode = Episode(self._new_id(), self._tenant, key, facts, Phase.RESOLVED, now, now, now, [])
        episode.ending = EpisodeEnd.RESOLVED
        if last is not None:  # whose echoes must not be taken for this one's
            episode.firings, episode.changed_at, last.is_latest = list(last.firings), last.changed_at, False
            self.touched[last.id] = last
        self._by_key[key].append(episode)
        self.changed.add(episode.id)
        return episode
