"""What the journal is told of answers, and of what operators do to deliveries. Each is noted in its own transaction."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from ..domain.approvals import Approval
from ..domain.causes import Command, Verb
from ..domain.deliveries import Delivery, Status
from ..domain.events import Event
from ..domain.failover import Move
from ..domain.incidents.records import Incident
from ..domain.replay import TEST_COPY
from ..schema.journal import Answered, Change, Decided, Ended, Hastened, Resend, Resent
from . import journal
from .database import Session
from .delivery_rows import delivery_id
from .erasure.tombstones import person_hash

_IN_AN_ENTRY = 200  # deliveries


async def command(db: Session, incident: Incident, given: Command, now: datetime) -> None:
    """Not a note, which is content; nor the resolve that closes an approval, which its verdict stands for."""
    if given.verb is not Verb.NOTE and given.template is None:
        others = [target.whom for target in given.targets if target.group or target.schedule or target.destination]
        seen = incident.events, incident.lead.id
        change = Answered(incident.id, given.verb, given.by.via, *seen, given.until, given.policy, others)
        people = [given.by.person, *(target.person for target in given.targets if target.person)]
        await journal.note(db, [(incident.tenant, change)], now, _hashes(db, incident.tenant, people))


async def verdict(db: Session, approval: Approval) -> None:
    given = approval.verdict
    assert given
    change = Decided(approval.incident, given.status, given.by.via, approval.reply_id or "")
    await journal.note(db, [(approval.tenant, change)], given.at, _hashes(db, approval.tenant, [given.by.person]))


async def moves(db: Session, tenant: str, made: Mapping[bytes, Move], now: datetime) -> None:
    """Of waiting deliveries, on an operator's word."""
    alike = defaultdict(list)
    for id, move in made.items():
        if (next_ := move.transition).status is not Status.SENDING:
            alike[(next_.status, next_.reason) if next_.status.final else None].append(id)
    changes: list[Change] = [
        Ended(ids[start : start + _IN_AN_ENTRY], *ending) if ending else Hastened(ids[start : start + _IN_AN_ENTRY])
        for ending, ids in alike.items()
        for start in range(0, len(ids), _IN_AN_ENTRY)
    ]
    await journal.note(db, ((tenant, change) for change in changes), now)


async def resends(db: Session, made: Sequence[tuple[Event, Delivery]], now: datetime) -> None:
    """Of a retry or a replay. The first deliveries of an incident cannot stand in the ledger without it."""
    by_tenant = defaultdict(list)
    for event, d in made:
        may_go = not d.status.final or d.status is Status.DIGESTED
        if may_go and (d.follows or not d.incident) and not (d.action or "").startswith(TEST_COPY):
            id = delivery_id(db.hasher, event.tenant, event.kind, event.id, d.identity)
            how = d.channel, d.lane, d.provider, d.rule, d.action, d.template, d.follows, d.replay, d.due_at
            by_tenant[event.tenant].append(Resend(id, event.kind, event.id, event.scope, *how))
    changes = (
        (tenant, Resent(own[start : start + _IN_AN_ENTRY]))
        for tenant, own in by_tenant.items()
        for start in range(0, len(own), _IN_AN_ENTRY)
    )
    await journal.note(db, changes, now)


def _hashes(db: Session, tenant: str, people: Iterable[str | None]) -> list[bytes]:
    return [person_hash(db.hasher, tenant, person) if person else b"" for person in people]
