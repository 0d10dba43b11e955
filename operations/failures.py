"""Deliveries that came to nothing: seeing them by cause, retrying them and dismissing them."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import structs

from ..domain import failures as policy
from ..domain.access import SYSTEM_TENANT, Right
from ..domain.catalogue import Catalogue
from ..domain.causes import Decision
from ..domain.failures import Obstacle, WhyNot
from ..domain.state import State
from ..schema.errors import Invalid, NotFound
from ..schema.failures import CauseReport, Dismissal, Dismissing, FailureReport, FailureSearch, Retries, RetryReport
from ..schema.reports import Page
from ..schema.requests import Paging
from ..schema.tasks import TaskReport, TaskType
from ..store import circuits, failures, incidents, journal_notes, replays
from ..store.database import Session
from ..store.entries import Entries
from ..store.failures import Stored
from ..store.states import Loader, lock_tenants
from ..store.waiting import Locked
from .calls import Call, operation
from .ledger import REVEALED_AT_ONCE
from .tasks import start_bulk

_ANY_AGE = timedelta(days=400)
_SUMMARISED = timedelta(days=7)


@operation(Right.VIEW)
async def list_failures(call: Call, which: FailureSearch, paging: Paging, *, handled_too: bool) -> Page[FailureReport]:
    """List the failures that need attention, newest first, each with whether it can be retried."""
    catalogue, tenants, now = await call.catalogue(), await _tenants(call), call.now
    paging = paging._replace(limit=min(paging.limit, REVEALED_AT_ONCE))  # a verdict takes the message
    async with call.store.transaction() as db:
        found, cursor = await failures.search(db, call.sight, tenants, which, paging, handled_too=handled_too)
    async with call.store.session() as db:
        stored = await failures.read(db, [each.ref for each in found])
        state = await _state_for(db, catalogue, stored, now, lock=False)
    verdicts = [(each, policy.retry(catalogue, state, each.failure, now)) for each in stored]
    return Page([each.report(verdict if isinstance(verdict, WhyNot) else None) for each, verdict in verdicts], cursor)


@operation(Right.VIEW)
async def summarise_failures(call: Call, which: FailureSearch, *, newest: int | None = None) -> list[CauseReport]:
    """Count failures by cause, over a week unless it is told otherwise."""
    reach = _SUMMARISED if newest is None else _ANY_AGE  # then it reads only so many of each status
    which = structs.replace(which, since=which.since or (which.until or call.now) - reach)
    tenants = await _tenants(call)
    async with call.store.transaction() as db:
        return await failures.causes(db, call.sight, tenants, which, newest)


@operation(Right.RETRY)
async def retry(call: Call, asked: Retries) -> list[RetryReport]:
    """Send failed deliveries again, each as a new one that follows it. Each has a verdict."""
    ids = list(dict.fromkeys(id.strip().lower() for id in asked.ids))
    if asked.accept_duplicate_risk and len(ids) > 1:
        raise Invalid(("accept_duplicate_risk", "that risk is accepted for one delivery at a time"))
    revision, now = await call.revision(), call.now
    reports = {id: RetryReport(id, False, None, Obstacle.NOT_FOUND, "there is no delivery with that id") for id in ids}
    async with call.store.transaction() as db:
        refs = await failures.by_id(db, call.sight, ids)
        await replays.lock_followers(db, tenants := {ref.tenant for ref in refs})
        await lock_tenants(db, tenants, ())
        state = await _state_for(db, revision.catalogue, await failures.read(db, refs), now, lock=True)
        await Locked.take(db, refs)
        entries, made = Entries(db, revision.number, now), defaultdict[str, dict[str, str]](dict)
        going, resends = [], []
        for ref, failure, _ in await failures.read(db, refs):  # again, to see what whoever had the lock has done
            id = ref.id.hex()
            verdict = policy.retry(
                revision.catalogue, state, failure, now, accepts_duplicate=asked.accept_duplicate_risk
            )
            if isinstance(verdict, WhyNot):
                follower = failure.follower.hex() if failure.follower else None
                reports[id] = RetryReport(id, False, follower, verdict.code, verdict.detail)
            else:
                entries.add_sequel(failure.event, ref.received_at, Decision(deliveries=[verdict]))
                going.append(ref)
                resends.append((failure.event, verdict))
                made[ref.tenant][id] = entries.id_of(failure.event, verdict).hex()
                reports[id] = RetryReport(id, True, made[ref.tenant][id])
        await entries.flush()  # the scheduler publishes the work
        await journal_notes.resends(db, resends, now)
        await circuits.probe_now(db, going, now)
        for tenant, followers in made.items():
            risk = asked.accept_duplicate_risk or None
            await call.audit(db, "delivery.retry", tenant=tenant, followers=followers, accept_duplicate_risk=risk)
    return list(reports.values())


@operation(Right.OPERATE, whole_tenant=True)
async def dismiss(call: Call, asked: Dismissal) -> TaskReport:
    """Mark failures as needing no attention. Their status and history stay as they are."""
    tenant = await call.one_tenant()
    if asked.ids is None:
        asked = structs.replace(asked, status=asked.status or "unknown")
    else:
        async with call.store.session() as db:
            found = {ref.id.hex() for ref in await failures.by_id(db, call.sight._replace(tenant=tenant), asked.ids)}
        if missing := [id for id in asked.ids if id.lower() not in found]:
            raise NotFound(f"there is no delivery with the id {missing[0]}")
    return await start_bulk(call, TaskType.DISMISS_FAILURES, tenant, "failures.dismiss", asked, Dismissing(asked))


async def _tenants(call: Call) -> set[str]:
    return {call.tenant} if call.tenant else {*await call.tenant_names(), SYSTEM_TENANT}


async def _state_for(
    db: Session, catalogue: Catalogue, stored: Sequence[Stored], now: datetime, *, lock: bool
) -> State:
    """With `lock`, no resolve or answer can come between a verdict and its commit."""
    loader = Loader(db, catalogue, now)
    events = [failure.message.event for _, failure, _ in stored if failure.message]
    await loader.start(events, lock=lock)
    await loader.load_choices((f.tenant, f.channel, f.addressee) for _, f, _ in stored if f.addressee and f.message)
    loader.state.incidents, _ = await incidents.load(db, {e.incident.id for e in events if e.incident}, lock=lock)
    return loader.state
