"""The terms of each lane, and sends that are found to be in doubt by someone other than its dispatcher."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from ...channels.registry import provider_class
from ...domain.addresses import PORTABLE
from ...domain.claims import Claim
from ...domain.deliveries import Ending, Lane, Status
from ...domain.outcomes import RESTORED, Outcome
from ...domain.retry import Terms, after_attempt
from ...domain.routes import routes_of
from ...operations.endings import report_endings
from ...runtime import metrics
from ...schema.config import Config
from ...store import repairs, sending
from ...store.database import Session
from ...store.sending import Attempt, DeliveryChange, Ref

_NO_WORKER = 0


class Doubt(NamedTuple):
    ref: Ref
    provider: str
    lane: Lane
    claim: Claim | None
    since: datetime  # the earliest that it may have arrived, from which its far end would remember it


def terms_of(config: Config, provider: str, lane: Lane) -> Terms:
    if (settings := config.providers.get(provider)) is None or settings.unavailable:
        return Terms(config.retry, lane, None)
    peers = routes_of(config.catalogue()).peers(provider)
    least_rounds = 1 + len(peers) if PORTABLE.issuperset(settings.channels) else 1
    return Terms(config.retry, lane, provider_class(settings.type).deduplicates, settings.on_unknown, least_rounds)


async def settle(
    db: Session, config: Config, doubts: Sequence[Doubt], outcome: Outcome, now: datetime
) -> Counter[Status]:
    """Gives each an attempt with this outcome, which uses up no try. Returns what became of those that it moved."""
    lanes, endings = defaultdict(list), Counter[Ending]()
    for doubt in doubts:
        lanes[doubt.provider, doubt.lane].append(doubt)
    for (provider, lane), together in lanes.items():
        terms, histories = terms_of(config, provider, lane), await sending.histories(db, [d.ref for d in together])
        changes = [
            DeliveryChange(
                ref,
                after_attempt(terms, outcome, histories[ref.id], since, counted=False, chance=random.random()),
                claim,
                Attempt(outcome, False, now),
            )
            for ref, _, _, claim, since in together
        ]
        overtaken = await sending.record(db, provider, _NO_WORKER, changes, now)
        moved = [change.transition for change in changes if change.ref.id not in overtaken]
        metrics.ATTEMPTS.labels(provider, outcome.result).inc(len(moved))
        endings.update((provider, transition.status, transition.reason) for transition in moved)
    report_endings(endings)
    return Counter(status for _, status, _ in endings.elements())


async def put_in_doubt(
    db: Session,
    config: Config,
    refs: Sequence[Ref],
    lost: tuple[datetime, datetime],
    now: datetime,
    *,
    is_made_anew: bool = False,
) -> Counter[tuple[str, str]]:
    """Those that a database which was lost may have sent between two times. Returns counts for a task's report.

    One that `is_made_anew` may have been sent long before it is due.
    """
    since, until = lost
    doubts = [
        Doubt(ref, d.provider, d.lane, d.claim, since if is_made_anew else max(since, d.due_at))
        for ref, d in (await repairs.open_among(db, refs)).items()
        if d.status is not Status.SCHEDULED and d.due_at <= until
    ]
    moved = await settle(db, config, doubts, RESTORED, now)
    return Counter(("in doubt", "unknown" if status.final else "sent again") for status in moved.elements())
