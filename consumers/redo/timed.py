"""The changes that a recovery makes in their turn, among the events of the gap."""

import asyncio
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

from msgspec import convert

from ...domain import interventions
from ...domain.approvals import ApprovalStatus, Ruling
from ...domain.catalogue import Tenant
from ...domain.causes import Command, Look, Verb
from ...domain.events import Actor
from ...domain.incidents.policies import Target
from ...domain.incidents.records import Incident
from ...operations.approval_changes import Approvals
from ...operations.incident_changes import Changes, obey
from ...runtime.clock import StoppedClock
from ...runtime.logs import log
from ...schema.errors import Conflict, Unavailable
from ...schema.journal import Answered, Decided, Ended, Entry, Hastened, Redriven, Resent
from ...store import approvals, audit, failures, incidents, journal, recalls, restores
from ...store.catalogue import Revision
from ...store.database import Session, savepoint
from ...store.erasure.tombstones import person_hash
from ...store.pages import Sight
from ...store.waiting import Locked
from ..context import Context
from ..dispatcher.doubts import put_in_doubt

_FIRST, _LAST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
_AGAIN = "done again"


class _NotYet(Exception):
    """What it is about is not in the database, or not as it was then. More of the gap may bring it."""


class Redo:
    def __init__(self, context: Context, until: datetime, since: datetime = _FIRST) -> None:
        """What happened between the two times is not in the database."""
        self._context, self._since, self._until = context, since, until
        self._people: dict[str, dict[bytes, str]] = {}  # by tenant and keyed hash
        self.counts: Counter[tuple[str, str]] = Counter()  # for a recovery's report

    async def owed(self, after: datetime | None = None, until: datetime = _LAST) -> list[tuple[datetime, str]]:
        async with self._context.store.session() as db:
            return await journal.owed(db, after or _FIRST, until)

    async def do(self, name: str, *, is_last_try: bool) -> None:
        """An answer that came too soon in its turn is tried again first, or it could undo this later one."""
        async with self._context.store.session() as db:
            earlier = await journal.owed_before(db, name)
        for each in (*earlier, name):
            await self._do(each, is_last_try)

    async def _do(self, name: str, is_last_try: bool) -> None:
        async with self._context.store.transaction() as db:
            if (entry := await journal.lock_owed(db, name)) is None:
                return
            await journal.stop_noting(db)
            counts = self.counts.copy()
            try:
                async with savepoint(db, keep=True):
                    await self._apply(db, entry, min(entry.at, self._until), is_last_try)
            except Unavailable:
                raise
            except (_NotYet, Conflict):
                self.counts = counts
                if not is_last_try:
                    return
            except Exception as error:  # one entry must not keep everything from being sent
                log.error("an entry of the journal could not be done again", exc_info=error)
                self.counts = counts + Counter([("lost", "journal entries")])
            await journal.settle(db, name)

    async def _apply(self, db: Session, entry: Entry, now: datetime, is_last_try: bool) -> None:
        tenant = entry.tenant
        match change := journal.change_in(db.hasher, entry):
            case Answered():
                await self._answer(db, entry, change, now, is_last_try)
            case Decided():
                await self._decide(db, entry, change, now)
            case Ended() | Hastened():
                await self._move(db, tenant, change, now, is_last_try)
            case Resent():
                due = [each for each in change.deliveries if each.due_at <= self._until]
                added, lacking = await restores.add_resends_in_doubt(db, tenant, due, now)
                if lacking and not is_last_try:
                    raise _NotYet
                await restores.await_events(db, entry, lacking)
                self.counts["in doubt", "unknown"] += added
                self.counts["in doubt", "not in the ledger"] += len(lacking)
            case Redriven():
                if not await restores.warn_of_redrive(db, change.letter):
                    raise _NotYet
                self.counts["in doubt", "dead letters"] += 1

    async def _answer(self, db: Session, entry: Entry, answer: Answered, now: datetime, is_last_try: bool) -> None:
        tenant, revision = entry.tenant, await self._context.catalogue.get(db)
        incident = (await incidents.load(db, [answer.incident], lock=False))[0].get(answer.incident)
        if incident is None or (incident.events < answer.events and not is_last_try):
            raise _NotYet
        if _has_moved_on(incident, answer):
            return
        now = max(now, min(incident.changed_at, self._until))
        by, *others = await self._named(db, revision, entry)
        verb = Verb(answer.verb)
        targets = convert([*({"person": id} for id in others if id), *answer.others], tuple[Target, ...])
        policy = answer.policy if answer.policy in _tenant(revision, tenant).policies else None
        if verb is Verb.REASSIGN and not (targets or policy):
            verb = Verb.ESCALATE  # whoever had it is gone, and it still needs somebody
        await self._doubt_messages_of(db, incident.id, now)
        if incident.wakes_at and incident.wakes_at <= now:  # an ack or a snooze had run out
            await _wake(db, revision, incident, now)
        command = Command(incident.id, verb, Actor(answer.via, by), until=answer.until, targets=targets, policy=policy)
        if (await obey(db, revision, tenant, command, now))[1]:
            await audit.add(db, now, tenant, "journal", f"incident.{verb}", {"incident": incident.id, "person": by})
            self.counts[_AGAIN, "answers"] += 1

    async def _decide(self, db: Session, entry: Entry, decided: Decided, now: datetime) -> None:
        approval = await approvals.of_incident(db, entry.tenant, decided.incident, lock=True)
        if approval is None or approval.verdict:
            return
        revision = await self._context.catalogue.get(db)
        [by] = await self._named(db, revision, entry)
        await self._doubt_messages_of(db, decided.incident, now)
        call = replace(self._context, clock=StoppedClock(now)).call_as("journal", entry.tenant)
        verdict = Ruling(ApprovalStatus(decided.status), now, Actor(decided.via, by))
        await Approvals(call, db, revision, entry.tenant).close_again(approval, verdict, decided.reply_id)
        self.counts[_AGAIN, "approvals"] += 1

    async def _move(self, db: Session, tenant: str, change: Ended | Hastened, now: datetime, is_last_try: bool) -> None:
        refs = await failures.by_id(db, Sight(tenant), [id.hex() for id in change.ids])
        if len(refs) < len(change.ids) and not is_last_try:
            raise _NotYet
        if isinstance(change, Ended):
            ending = change.status, change.reason, "before the database was restored", False
            ended = await recalls.end(db, [(ref.received_at, ref.id, *ending) for ref in refs], now)
            self.counts[_AGAIN, "cancellations"] += len(ended)
        else:
            locked = await Locked.take(db, refs)
            moves = {id: move for id, each in locked.waiting.items() if (move := interventions.send_now(each, now))}
            await locked.move(moves, now)

    async def _doubt_messages_of(self, db: Session, incident: str, now: datetime) -> None:
        """Before an answer calls them off as unsent. Whoever may have been paged is to hear of the resolve."""
        refs = await restores.open_of_incident(db, incident)
        doubted = await put_in_doubt(db, self._context.config, refs, (self._since, now), now)
        self.counts["in doubt", "unknown"] += doubted["in doubt", "unknown"]  # the answer can still call off the rest

    async def _named(self, db: Session, revision: Revision, entry: Entry) -> list[str | None]:
        """Its people. Whoever has been erased is not in the catalogue, and so stays unnamed."""
        tenant = entry.tenant
        if any(entry.people) and tenant not in self._people:
            hashes = ((person_hash(db.hasher, tenant, id), id) for id in _tenant(revision, tenant).people)
            self._people[tenant] = await asyncio.to_thread(lambda: dict(hashes))  # there can be a million
        return [self._people.get(tenant, {}).get(person) for person in entry.people]


def _has_moved_on(incident: Incident, answer: Answered) -> bool:
    """An event that was stored before the answer was routed after it, and needed an answer of its own."""
    return incident.events > answer.events and (answer.verb == Verb.RESOLVE or incident.lead.id != answer.lead)


async def _wake(db: Session, revision: Revision, incident: Incident, now: datetime) -> None:
    changes = Changes(db, revision, now)
    await changes.lock({incident.id: incident.tenant}, to_answer=False)
    for proposal in await changes.propose([Look(incident.id)]):
        changes.decide(proposal)
    await changes.keep()


def _tenant(revision: Revision, name: str) -> Tenant:
    return revision.catalogue.tenants.get(name, Tenant())
