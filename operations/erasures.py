"""Erases a person, or an address. What must hold from the answer on is done here, and a task does the rest."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from ..bus import journal
from ..domain.access import Right
from ..domain.catalogue import Tenant
from ..domain.erasure.items import changes_for, place_of
from ..domain.items import Change
from ..domain.sections import Section
from ..domain.stock import Stock
from ..schema.erasures import Erasure, ErasurePlan, Marks, NewErasure
from ..schema.errors import Conflict, Invalid, Unavailable
from ..schema.preferences import Whose
from ..schema.tasks import TaskReport, TaskType
from ..store import items, journal_items, tasks
from ..store.database import Session
from ..store.erasure import choices, deliveries, subjects, tombstones
from ..store.erasure.deliveries import Reach
from ..store.erasure.subjects import Found
from ..store.states import lock_tenants
from ..store.vault import Unopenable
from .calls import Call, operation
from .edits import editing_tenant
from .endings import report_endings
from .preferences import endpoint_named
from .tasks import start

_AT_ONCE = 200  # of their newest deliveries, while the tenant's events wait
_MOST_NAMED = 20


class Progress(Struct):
    """The state of its task."""

    reach: Reach
    stage: int = 0
    place: list[Any] | None = None
    passed_over: bool = False  # something whose key is missing
    insists: bool = False  # on the second round, it waits for such a key


@operation(Right.ADMINISTER, whole_tenant=True)
async def plan_erasure(call: Call, whose: Whose) -> ErasurePlan:
    """Tell what erasing a person or an address would remove. It changes nothing."""
    tenant, revision = await call.one_tenant(), await call.revision()
    async with call.store.transaction() as db:
        marks, shared = found = await find(db, revision.stock, tenant, whose)
        changes = await _allowed_changes(db, revision.stock, marks)
        count, waiting = await deliveries.count(db, marks)
        in_inbox = await db.value("count_inbox_items", inbox=marks.inbox)
    notes = _notes(found, changes)
    if not (count or in_inbox or changes):
        notes.append("they have no deliveries and are not in the catalogue; check the spelling")
    places = sorted(place_of(change.after) for change in changes)
    return ErasurePlan(tenant, len(marks.addresses), shared, count, waiting, in_inbox, places, notes)


@operation(Right.ADMINISTER, whole_tenant=True)
async def erase(call: Call, wanted: NewErasure) -> TaskReport:
    """Remove the addresses and content of a person, or of an address. It cannot be undone or cancelled."""
    if not wanted.confirm:
        raise Invalid(("confirm", "must be true: an erasure cannot be undone"))
    async with editing_tenant(call) as (db, tenant, stock):
        found = await find(db, stock, tenant, wanted)
        changes = await _allowed_changes(db, stock, found.marks)
        # The journal comes first. If the rest is lost, it is done from there.
        erasure = await journal.write(call.streams, tombstones.entry(db.hasher, secrets.token_hex(8), found.marks))
        return await enact(call, db, erasure, changes, _notes(found, changes), "people.erase")


async def enact(
    call: Call, db: Session, erasure: Erasure, changes: Sequence[Change], notes: Sequence[str], action: str
) -> TaskReport:
    """Needs the lock on the tenant's catalogue. No event is routed between the tombstone and the catalogue's change."""
    marks, tenant = erasure.marks, erasure.marks.tenant
    await lock_tenants(db, [tenant], [tenant])
    await tombstones.add(db, erasure)
    now = call.now
    if changes:
        await items.save(db, changes, action, call.caller.name, now)
        await journal_items.note_erasure(db, changes, now)
    if marks.person:
        removed = (old for old, new in changes if old and new.value is None)
        await choices.leave_with_addresses(db, marks, [c for old in removed for c in old.value.preferences], now)
    until = max(now, await db.value("latest_arrival", tenant=tenant) or now)  # a router's clock may be ahead
    reach = Reach(marks, until, await db.value("latest_revision") or 0)

    about = {"of": "a person" if marks.person else "an address", "subject": (marks.person or marks.addresses[0]).hex()}
    report = tasks.new_report(TaskType.ERASURE, tenant, call.caller.name, now, **about)
    report.id, report.can_cancel, report.notes = erasure.id, False, list(notes)
    report.count("erased", "catalogue", len(changes))
    endpoints = (await deliveries.endpoints(db, marks))[:_AT_ONCE]
    newest = [ref for e in endpoints for ref in await deliveries.at(db, reach, e, None, _AT_ONCE // len(endpoints))]
    try:
        async with db.connection.transaction():
            record(report, await deliveries.erase(db, marks, newest, now))
    except Unopenable:
        pass  # the task comes to them, and says which key it needs
    return await start(call, db, report, Progress(reach), action)


def record(report: TaskReport, erased: deliveries.Erased) -> None:
    for what, count in erased.counts.items():
        report.count("erased", what, count)
    report_endings(Counter(erased.endings))


async def find(db: Session, stock: Stock, name: str, whose: Whose) -> Found:
    tenant = stock.tenants.get(name, Tenant())
    if (whose.person is None) == (whose.address is None):
        raise Invalid(("person", "name either a person or an address"))
    if whose.person is None:
        return subjects.of_address(db, name, tenant, endpoint_named(stock.catalogue(), tenant, whose.address or "")[1])
    try:
        return await subjects.of_person(db, name, tenant, whose.person)
    except Unopenable as error:
        raise Unavailable(f"their addresses cannot be read: {error}") from None


async def changes_to(db: Session, stock: Stock, marks: Marks) -> list[Change]:
    """In a thread, since there can be a million people."""
    looking = asyncio.ensure_future(
        asyncio.to_thread(list, changes_for(tombstones.scrubber_of(db.hasher, marks), stock, marks.tenant))
    )
    while not (await asyncio.wait([looking], timeout=1))[0]:
        await db.stay_busy()
    return looking.result()


async def _allowed_changes(db: Session, stock: Stock, marks: Marks) -> list[Change]:
    changes = await changes_to(db, stock, marks)
    if declared := [change for change in changes if change.after.declared]:
        raise Conflict(
            f"the configuration file names them, in {_listed(declared)}, and would bring them back;"
            " take them out of the file, apply it, and then erase them"
        )
    return changes


def _notes(found: Found, changes: Sequence[Change]) -> list[str]:
    notes = []
    if found.shared:
        notes.append(f"addresses that others have too ({found.shared}) stay theirs")
    if short := [change for change in changes if change.after.section not in (Section.PEOPLE, Section.GROUPS)]:
        notes.append(f"these name them, and may need somebody else: {_listed(short)}")
    if found.marks.person is None and any(change.after.section is Section.PEOPLE for change in changes):
        notes.append("a person has this address, and keeps all else; to erase them too, name them")
    return notes


def _listed(changes: Sequence[Change]) -> str:
    places = sorted({place_of(change.after) for change in changes})
    more = f" and {len(places) - _MOST_NAMED} more" if len(places) > _MOST_NAMED else ""
    return ", ".join(places[:_MOST_NAMED]) + more
