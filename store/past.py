"""Reads what happened to one tenant, the oldest first. No connection is held between two pages."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from ..domain.addresses import Channel
from ..domain.events import Event, Phase
from ..domain.incidents.records import Entry
from ..domain.items import Item
from ..domain.noise.spans import NEVER
from ..domain.preferences import Choices, Subject
from ..domain.proposals import ONLY_ENTERED
from ..domain.rehearsal.answers import EVENTS_CONSULTED, Answer, command_behind
from ..domain.rehearsal.surroundings import Surroundings
from ..domain.sections import Section
from . import incidents, items, preferences, sealed
from .database import Row, Store
from .erasure import tombstones
from .queries import columns
from .vault import Unopenable

_ROWS_AT_ONCE = 1000
_BYTES_AT_ONCE = 2 * 1024 * 1024
_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)


class Absence(Enum):
    """Why an event of the ledger cannot be lived through again."""

    GONE = auto()
    REPLAYED = auto()  # its row has the time of the replay, and not its own


class Past(Surroundings):
    def __init__(self, store: Store, tenant: str) -> None:
        self._store, self._tenant = store, tenant
        # Each version with when it ended, the oldest first.
        self._choices = defaultdict[bytes, list[tuple[datetime, bytes]]](list)  # sealed, by subject
        self._suppressions = defaultdict[tuple[bytes, str], list[tuple[datetime, datetime]]](list)  # with its start
        self._versions_of, self._opened = lru_cache(4096)(self._find_versions), lru_cache(4096)(self._open_choices)
        self._unopenable: set[bytes] = set()
        self.unreadable = Counter[str]()  # by what they are, apart from events

    async def load_surroundings(self, start: datetime) -> None:
        async for rows in self._pages("former_preferences", {"subject": b"", "until": start}, start=start):
            for subject, until, content in rows:
                self._choices[subject].append((until, content))
        async for rows in self._pages("tenants_preferences", {"subject": b""}):
            for subject, content in rows:
                self._choices[subject].append((NEVER, content))
        first: dict[str, Any] = {"endpoint": b"", "channel": ""}
        async for rows in self._pages("former_suppressions", first | {"until": start}, start=start):
            for endpoint, channel, since, until in rows:
                self._suppressions[endpoint, channel].append((until, since))
        async for rows in self._pages("tenants_suppressions", first):
            for endpoint, channel, since in rows:
                self._suppressions[endpoint, channel].append((NEVER, since))
        self.has_choices = bool(self._choices)
        async with self._store.session() as db:
            self.tombstones = await tombstones.since(db, [self._tenant], _LONG_AGO)

    def choices_of(self, subject: Subject, now: datetime) -> Choices | None:
        id, versions = self._versions_of(subject)
        return next((self._opened(id, content) for until, content in versions if now < until), None)

    def is_suppressed(self, channel: Channel, endpoint: str, now: datetime) -> bool:
        spans = (
            self._suppressions.get((self._store.hasher.endpoint(endpoint), channel), ()) if self._suppressions else ()
        )
        return any(since <= now < until for until, since in spans)

    def hash(self, *parts: str) -> bytes:
        """So that a digest has the id that it has in the ledger."""
        return self._store.hasher.of(*parts)

    async def events(
        self, since: datetime, until: datetime
    ) -> AsyncIterator[Iterator[tuple[datetime, Event | Absence]]]:
        """Page by page, each with the time at which it was routed."""
        start = {"received_at": since, "sequence": -1, "stored_at": _LONG_AGO, "stream": ""}
        async for rows in self._pages("past_events", start, until=until, bytes=_BYTES_AT_ONCE):
            yield ((at, self._event(kind, id, content)) for at, _, _, _, kind, id, content in rows)

    async def answers(self, since: datetime, until: datetime) -> AsyncIterator[tuple[datetime, Answer | None]]:
        """None stands for an entry that an event made, and will make again."""
        async for rows in self._pages("past_answers", {"at": since, "incident": "", "number": 0}, until=until):
            for at, incident, number, content in rows:
                entry = self._entry(incident, number, content)
                if entry is None:
                    self.unreadable["Answers to incidents"] += 1
                command = command_behind(entry) if entry else None
                yield at, Answer(command, await self._events_before(incident, number)) if command else None

    async def versions(self, section: Section) -> AsyncIterator[tuple[datetime, Item]]:
        """Every one that its items have had."""
        async for rows in self._pages("past_versions", {"revision": 0, "key": b""}, section=section):
            for revision, key, content, at in rows:
                try:
                    item = items.opened(self._store.keyring, self._tenant, section, key, revision, content)
                except Unopenable:
                    self.unreadable[f"Old versions of {section}"] += 1
                else:
                    yield at or _LONG_AGO, item

    async def _events_before(self, incident: str, number: int) -> Sequence[Event]:
        async with self._store.session() as db:
            rows = await db.run("arrivals_before", incident=incident, number=number, limit=EVENTS_CONSULTED)
            entries = filter(None, (self._entry(incident, *row) for row in rows))
            asked = {(entry.at, entry.facts["event_id"]) for entry in entries if "event_id" in entry.facts}
            rows = await db.run("past_events_called", tenant=self._tenant, **columns("received_at event_id", [*asked]))
        return [event for _, *fields in rows if isinstance(event := self._event(*fields), Event)]

    async def _pages(self, query: str, place: dict[str, Any], **values: Any) -> AsyncIterator[list[Row]]:
        """`place` has the columns that the statement is sorted by, with values that come before all of its rows."""
        while True:
            async with self._store.session() as db:
                rows = await db.run(query, tenant=self._tenant, limit=_ROWS_AT_ONCE, **place, **values)
            if not rows:
                return
            place = {column: rows[-1][column] for column in place}
            yield rows

    def _event(self, kind: str, id: str, content: bytes | None) -> Event | Absence:
        if content is None:
            return Absence.GONE
        try:
            record = sealed.open_event(self._store.keyring, content, self._tenant, kind, id)
        except Unopenable:
            return Absence.GONE
        if ONLY_ENTERED in record.notes:
            return Absence.REPLAYED
        event = record.event
        # What ends another event does so without its content, and an incident would otherwise page on.
        return Absence.GONE if event.is_emptied and event.status is Phase.FIRING and not event.cancels else event

    def _entry(self, incident: str, number: int, content: bytes | None) -> Entry | None:
        with suppress(Unopenable):
            if content is not None:
                row = incidents.entry_row(incident, number)
                return incidents.ENTRY.open(self._store.keyring, content, self._tenant, row)
        return None

    def _find_versions(self, subject: Subject) -> tuple[bytes, Sequence[tuple[datetime, bytes]]]:
        id = preferences.hash_of(self._store.hasher, subject)
        return id, self._choices.get(id, ())

    def _open_choices(self, id: bytes, content: bytes) -> Choices | None:
        try:
            return preferences.opened(self._store.keyring, content, self._tenant, id)
        except Unopenable:
            self._unopenable.add(id)
            self.unreadable["Recipients' preferences"] = len(self._unopenable)
            return None
