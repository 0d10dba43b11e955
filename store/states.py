"""Loads the state that some decisions need, and keeps what they make of it.

Locks are taken in this order: tenants, event identities, keys, incidents, deliveries.
"""

import zlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime

from ..domain.addresses import Channel
from ..domain.catalogue import Catalogue
from ..domain.deliveries import Addressee
from ..domain.events import Event, Phase
from ..domain.incidents import holds
from ..domain.incidents.follow_ups import digest_lines
from ..domain.incidents.seats import possible_seats
from ..domain.noise.tallies import TallyName, Whereabouts
from ..domain.preferences import Choices, Subject
from ..domain.proposals import Proposal, is_counted, propose
from ..domain.readers import subjects_of
from ..domain.reasons import Refusal
from ..domain.state import Needs, Pair, State
from ..domain.withdrawals import Namesake, Withdrawal
from . import incidents, members, preferences, sealed, tallies, turns
from .database import Row, Session
from .erasure import tombstones
from .queries import columns
from .vault import Unopenable

_SLOTS = 256  # tenants share locks, since PostgreSQL has room for only so many
_MEMBERS_AT_FIRST = 8  # of each group, since the first that is not held back settles it
_MEMBERS_AT_ONCE = 500  # after that, of all groups together


async def lock_tenants(db: Session, tenants: Iterable[str], alone: Collection[str]) -> None:
    """Whoever decides anything holds this. To change tallies or take an event back, one must hold it `alone`."""
    exclusive = set(map(_slot, alone))
    if slots := sorted(set(map(_slot, tenants))):
        await db.run("lock_tenants", slot=slots, alone=[slot in exclusive for slot in slots])


class Loader:
    def __init__(self, db: Session, catalogue: Catalogue, now: datetime) -> None:
        self._db, self._catalogue, self._now = db, catalogue, now
        self._subjects: set[Subject] = set()  # that have been looked for
        self._alone: set[str] = set()  # the tenants whose tallies may be changed
        self._locks = False
        self._erasures_from: datetime | None = None
        self._choices: dict[Subject, Choices] = {}
        self.unreadable_keys: set[Pair] = set()
        self.state = State(choices=self._choices)

    async def lock_tenants_of(self, events: Collection[Event]) -> None:
        """For new events."""
        for event in events:
            if event.tenant not in self._alone and is_counted(self._catalogue.tenants[event.tenant], event):
                self._alone.add(event.tenant)
        await lock_tenants(self._db, {event.tenant for event in events}, self._alone)

    async def start(self, events: Collection[Event], *, lock: bool = True, are_new: bool = False) -> None:
        """What it takes to propose anything for these events. Only those that `are_new` bear on incidents."""
        db, state, self._locks = self._db, self.state, lock
        names = [(event, own) for event in events if (own := self._key_names(event, with_groups=are_new))]
        keys = {db.hasher.key(event.tenant, name): (event.tenant, name) for event, own in names for name in own}
        asked = columns("key tenant", [(key, tenant) for key, (tenant, _) in keys.items()])
        for key, content in await db.run("lock_keys" if lock else "read_keys", now=self._now, **asked) if keys else ():
            if content:
                try:
                    state.keys[keys[key]] = sealed.KEY.open(db.keyring, content, keys[key][0], key)
                except Unopenable:  # the order of one key is not worth stopping for
                    self.unreadable_keys.add(keys[key])
        if are_new and any(record.incidents or record.firing_in for record in state.keys.values()):
            await self._start_incidents(names, lock=lock)
        if events:
            await self._load_what_was_taken_back(events)

    async def take_incidents(self, ids: Collection[str], *, to_answer: bool) -> list[str]:
        """Returns any whose key is not in TOCSIN_KEYS. To escalate, it takes only the notices of the latest steps."""
        found, unopenable = await incidents.load(self._db, ids, lock=True)
        self.state.incidents |= found
        since = {id: incident.told_from if to_answer else incident.steps_from for id, incident in found.items()}
        self.state.notices |= await incidents.notices(self._db, since, lock=to_answer)
        return unopenable

    async def take_members(self, ids: Collection[str]) -> None:
        """Of each group that is held back as a whole, the members that stand for all. Its incident must be taken.

        A member that cannot be read may be the reason to page, so its group is not held back.
        """
        state, catalogue, limit = self.state, self._catalogue, _MEMBERS_AT_FIRST
        after = {id: b"" for id in ids if holds.rests_on_members(catalogue, state.incidents[id])}
        unread = {id: state.incidents[id].firing for id in after}
        standing: dict[str, list[Event]] = {}
        while after:
            parts, after = await members.read_on(self._db, after, limit), {}
            events = (event for part in parts.values() for event in part.values())
            await self._load(Needs(tallies={t for e in events for t in holds.tallies_behind(catalogue, e)}))
            for id, part in parts.items():
                held = holds.deciding_holds(catalogue, state, (*standing.get(id, ()), *part.values()), self._now)
                standing[id], unread[id] = [hold.event for hold in held], unread[id] - len(part)
                if held and unread[id] <= 0:
                    state.members[id] = {str(number): event for number, event in enumerate(standing[id])}
                elif held and len(part) == limit:
                    after[id] = max(part)
            limit = max(_MEMBERS_AT_FIRST, _MEMBERS_AT_ONCE // max(len(after), 1))

    async def read_incidents(self, ids: Collection[str]) -> None:
        """Only to know that they exist."""
        found, unopenable = await incidents.load(self._db, ids, lock=False)
        if unopenable:
            raise Unopenable("an incident's key is not in TOCSIN_KEYS")
        self.state.incidents = found | self.state.incidents

    async def prepare(self, proposals: list[Proposal]) -> None:
        """Loads what these need in order to be decided, and replaces any that what it loads has outdated."""
        unsure: Collection[int] = range(len(proposals))
        while unsure:
            needs, again = Needs(), []
            for number in unsure:
                proposals[number].add_needs(needs, self.state, self._now)
            await self._load(needs)
            for number in unsure:
                if (old := proposals[number]).is_stale:
                    with suppress(Refusal):  # the old one will do: its opt-outs are still found when it is screened
                        proposals[number] = propose(self._catalogue, self.state, old.cause, self._now)
                        again.append(number)
            unsure = again

    async def load_choices(self, readers: Iterable[tuple[str, Channel, Addressee]]) -> None:
        """For deliveries that have no proposal. Each comes with its tenant."""
        await self._load_subjects({subject for reader in readers for subject in subjects_of(self._catalogue, *reader)})

    async def load_tallies(self, names: set[TallyName]) -> None:
        """With any that they name."""
        known = self.state.tallies.known
        while names := names - known.keys():
            known |= (found := await tallies.load(self._db, names))
            names = {name for each in found.values() if isinstance(each, Whereabouts) for name in each.sources}

    async def keep(self) -> None:
        db, rows = self._db, []
        for tenant, name in self.state.changed_keys:
            key, record = db.hasher.key(tenant, name), self.state.keys[tenant, name]
            named = list({*record.incidents.values(), *record.firing_in}) or None
            rows.append((key, tenant, self._now, sealed.KEY.seal(db.keyring, record, tenant, key), named))
        if rows:
            await db.run("remember_keys", rows=rows)
        await tallies.keep(db, self.state.tallies)
        await incidents.keep(db, (self.state.incidents[id] for id in self.state.changed_incidents))
        await members.keep(db, self.state)

    async def keep_tallies_of(self, replay: str) -> None:
        """Its own throttles are all that a dry run keeps from step to step."""
        self.state.tallies.changed = {name for name in self.state.tallies.changed if name[2:3] == (replay,)}
        await tallies.keep(self._db, self.state.tallies)

    def _key_names(self, event: Event, *, with_groups: bool) -> Collection[str]:
        own = (event.key,) if event.key else ()
        if not with_groups or (tenant := self._catalogue.tenants.get(event.tenant)) is None:
            return own
        if not tenant.incident_rules_for(event.kind):
            return own
        return {*own, *(name for seat in possible_seats(tenant, event) for name in (seat.group, seat.member) if name)}

    async def _load_what_was_taken_back(self, events: Collection[Event]) -> None:
        """One statement gives the withdrawals, and the tenants that have had an erasure since any of the events."""
        oldest = min((event.stored_at for event in events if event.stored_at), default=None)
        asked = {"tenants": list({event.tenant for event in events}), "event_ids": [event.id for event in events]}
        erasing = []
        for tenant, *fields in await self._db.run("withdrawals_of", oldest=oldest, **asked):
            if fields[0] is None:
                erasing.append(tenant)
            else:
                self.state.withdrawals.setdefault((tenant, fields[0]), []).append(Withdrawal(*fields))
        if erasing and oldest:
            self._erasures_from = min(oldest, self._erasures_from or oldest)
            self.state.tombstones |= await tombstones.since(self._db, erasing, self._erasures_from)

    async def _start_incidents(self, names: list[tuple[Event, Collection[str]]], *, lock: bool) -> None:
        """One whose key is not in TOCSIN_KEYS is passed over: a second incident beats a missed one."""
        state, ids, ending = self.state, set(), set()
        answered = {(event.tenant, name) for event, own in names if event.status is not Phase.FIRING for name in own}
        for event, own in names:
            theirs = set[str]()
            for record in filter(None, (state.keys.get((event.tenant, name)) for name in own)):
                theirs.update(record.firing_within_reach_of(event))
                if latest := record.incidents.get(event.scope or ""):
                    theirs.add(latest)
            ids |= theirs
            if answered and any((event.tenant, name) in answered for name in own):
                ending |= theirs
        found, _ = await incidents.load(self._db, ids, lock=lock)
        state.incidents |= found
        since = {id: found[id].told_from for id in ending if id in found}
        state.notices |= await incidents.notices(self._db, since, lock=lock)
        counted = (id for id in since if found[id].tenant in self._alone)
        lines = (line for id in counted for line in digest_lines(self._catalogue, found[id], state.notices[id]))
        await self._load(Needs(tallies=set(lines)))

    async def _load(self, needs: Needs) -> None:
        state = self.state
        await self._load_subjects(needs.subjects)
        await self.load_tallies(needs.tallies)
        namesakes: dict[Pair, list[Namesake]] = {name: [] for name in needs.namesakes - state.namesakes.keys()}
        for tenant, event_id, *fields in await self._by_id("namesakes", namesakes):
            namesakes.get((tenant, event_id), []).append(Namesake(*fields))
        state.namesakes |= namesakes
        if needs.sequels and self._locks:
            state.departed |= needs.sequels - await turns.hold(self._db, needs.sequels)

    async def _load_subjects(self, subjects: set[Subject]) -> None:
        if new := subjects - self._subjects:
            found, unreadable = await preferences.load(self._db, new)
            self._choices |= found
            self.state.unreadable_choices |= unreadable
            self._subjects |= new

    async def _by_id(self, query: str, names: Collection[Pair]) -> list[Row]:
        tenants, ids = list({tenant for tenant, _ in names}), [id for _, id in names]
        return await self._db.run(query, tenants=tenants, event_ids=ids) if names else []


def _slot(tenant: str) -> int:
    return zlib.crc32(tenant.encode()) % _SLOTS
