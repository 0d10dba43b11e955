"""Takes alerts, and publishes an event for each change in an episode."""

import asyncio
import uuid
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from msgspec import structs

from ..bus.publisher import Publisher, PublishError, prepare
from ..domain.access import Right
from ..domain.alerts import Alert, Format, Signal
from ..domain.episodes import Intake
from ..domain.events import Phase
from ..domain.reasons import Reason, Refusal
from ..runtime import metrics
from ..runtime.tasks import in_turns
from ..runtime.uptime import UPTIME
from ..schema.alert_mapping import Mapper
from ..schema.episodes import AlertVerdict, EpisodeReport
from ..schema.errors import FieldError, NotFound, Unavailable
from ..schema.reports import Page
from ..schema.requests import Paging, Search
from ..store import episodes, incidents, notices
from ..store.database import Store
from .calls import Call, operation
from .ledger import REVEALED_AT_ONCE, query_of
from .publishing import field_of, prepare_event

TIME_TO_PUBLISH = timedelta(seconds=5)  # after which a job takes an event over from whoever had it

_AT_ONCE = 250  # alerts in one transaction


@operation(Right.PUBLISH)
async def receive_alerts(call: Call, alerts: Sequence[Alert | FieldError]) -> list[AlertVerdict]:
    """Take alerts, and wait until JetStream has the events of their episodes.

    Sending them again is always safe, and is what to do after Unavailable.
    """
    call = replace(call, tenant=(tenant := await call.one_tenant()))
    scopes = call.caller.scopes or ()
    mapper = Mapper(call.config.alerts, tenant, scopes[0] if len(scopes) == 1 else None, call.now)
    verdicts: list[AlertVerdict] = []
    owed = notices.Owed()
    for start in range(0, len(alerts), _AT_ONCE):
        batch = [await _signal(call, mapper, alert) async for alert in in_turns(alerts[start : start + _AT_ONCE])]
        verdicts += await _record(call, tenant, batch, owed)
        await asyncio.sleep(0)
    refused = sum(verdict.detail is not None for verdict in verdicts)
    metrics.ALERTS.labels("taken").inc(len(verdicts) - refused)
    metrics.ALERTS.labels("refused").inc(refused)
    metrics.ALERT_TEMPLATE_FAILURES.inc(mapper.failed_templates)
    await publish_owed(call.store, call.publisher, owed)  # last, so that without NATS every re-send still counts
    return verdicts


@operation(Right.VIEW)
async def list_episodes(call: Call, search: Search, status: Phase | None, paging: Paging) -> Page[EpisodeReport]:
    """List episodes of alerts, newest first."""
    query = await query_of(call, search, "episodes")
    if search.reveal:
        paging = paging._replace(limit=min(paging.limit, REVEALED_AT_ONCE))
    async with call.store.transaction() as db:
        return await episodes.search(db, query.sight, search, paging, status=status)


@operation(Right.PUBLISH)
async def find_episode(call: Call, id: str) -> EpisodeReport:
    """Tell a sender where the episode that it was given stands."""
    if (found := await _find(call, id, Search())) is None:
        raise NotFound("there is no episode with that id")
    return found


async def publish_owed(store: Store, publisher: Publisher, owed: notices.Owed) -> None:
    """Raises Unavailable unless JetStream has them all."""
    if not owed:
        return
    events = [prepare(notice.tenant, notice.kind, notice.body) async for notice in in_turns(owed.values())]
    results = await publisher.send(events)
    failures = {n: result for n, result in zip(owed, results, strict=True) if isinstance(result, PublishError)}
    async with store.session() as db:
        await notices.forget(db, [number for number in owed if number not in failures])
    if failures:
        raise Unavailable(f"JetStream does not have every alert's event yet: {failures.popitem()[1]}")


async def _signal(call: Call, mapper: Mapper, alert: Alert | FieldError) -> Signal | AlertVerdict:
    if isinstance(alert, FieldError):
        return AlertVerdict(None, *alert)
    try:
        signal = mapper.signal(alert)
        if signal.facts:  # held to the caller's limits, even if it turns out to change nothing
            prepare_event(call, signal.facts.event("trial", signal.key, signal.status, call.now))
    except Refusal as refusal:
        field = field_of(refusal)
        return AlertVerdict(None, field, refusal.detail.removeprefix(f"{field}: "), refusal.reason is Reason.FORBIDDEN)
    except RecursionError:
        return AlertVerdict(detail="the JSON is nested too deeply")
    signal = structs.replace(signal, sender=call.store.hasher.of("sender", call.caller.name, signal.replica).hex())
    if alert.format is Format.PROMETHEUS:
        UPTIME.reached_by(signal.sender, call.now)
    if alert.episode is None:
        return signal
    named = await _find(call, alert.episode, Search(reveal=True))
    return structs.replace(signal, key=str(named.key), episode=named.id) if named else AlertVerdict()


async def _record(
    call: Call, tenant: str, batch: list[Signal | AlertVerdict], owed: notices.Owed
) -> list[AlertVerdict]:
    """Adds to `owed` whatever these keys have unpublished, from this request or an earlier one."""
    signals = [item for item in batch if isinstance(item, Signal)]
    keys = {signal.key for signal in signals}
    async with call.store.transaction() as db:
        latest = await episodes.lock_latest(db, tenant, keys, {signal.origin for signal in signals if signal.origin})
        intake = Intake(latest, call.caller, tenant, call.now, UPTIME.id, lambda: str(uuid.uuid4()))
        firing = (key for signal in signals if signal.status is Phase.FIRING for key in intake.event_keys(signal))
        intake.doubted = await incidents.take_doubted(db, tenant, firing)
        verdicts = [AlertVerdict(intake.hear(item)) if isinstance(item, Signal) else item for item in batch]
        await episodes.save(db, intake)
        await notices.add(db, intake.notices, intake.now + TIME_TO_PUBLISH)
        owed |= await notices.of_keys(db, tenant, keys | {episode.key for episode in latest})
    return verdicts


async def _find(call: Call, id: str, search: Search) -> EpisodeReport | None:
    async with call.store.transaction() as db:
        return next(iter((await episodes.search(db, call.sight, search, Paging(1), id=id)).items), None)
