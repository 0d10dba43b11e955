"""A dry run enters no event in the ledger. It notes here what the real replay would learn by entering them."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec import structs

from ..domain import order
from ..domain.events import Event, EventOutcome, Phase, Position
from ..domain.state import State
from ..domain.withdrawals import Withdrawal, withdrawal_by
from ..schema.events import Envelope
from .database import Session
from .queries import columns
from .replays import Received


async def note(db: Session, replay: str, read: Iterable[tuple[Envelope, Event]]) -> None:
    rows = []
    for envelope, event in read:
        is_sequel = event.status is not Phase.FIRING and not event.cancels
        key = db.hasher.key(event.tenant, event.key) if event.key and is_sequel else None
        withdrawn = (own.event_id, own.kind, own.reason) if (own := withdrawal_by(event)) else (None, None, None)
        place = envelope.stream, envelope.sequence, event.position.time
        rows.append((replay, event.id, event.kind, event.tenant, *place, event.status, key, event.scope, *withdrawn))
    await db.run("note_unentered", rows=rows)


async def received(
    db: Session, replay: str, read: Sequence[tuple[Envelope, Event]], now: datetime
) -> list[Received | None]:
    """As `replays.received` would have it."""
    found: list[Received | None] = [None] * len(read)
    asked = columns("event_id kind", [(event.id, event.kind) for _, event in read])
    for number, stream, sequence in await db.run("first_unentered", replay=replay, **asked):
        envelope, _ = read[number - 1]
        is_first = (envelope.stream, envelope.sequence) == (stream, sequence)
        found[number - 1] = Received(now, EventOutcome.NO_RULE_MATCHED if is_first else None, has_content=True)
    return found


async def add_to(db: Session, replay: str, state: State, events: Sequence[Event], now: datetime) -> None:
    """The acks, resolves and withdrawals that bear on these events of one tenant."""
    by_key = {db.hasher.key(event.tenant, event.key): event for event in events if event.key}
    for key, status, *position in await db.run("unentered_sequels", replay=replay, keys=list(by_key)):
        sequel = structs.replace(by_key[key], status=Phase(status), position=Position(*position))
        record = state.key_of(sequel)
        record.history = order.with_event(record.history, sequel, [], now)
    for row in await db.run("unentered_withdrawals", replay=replay, event_ids=list({event.id for event in events})):
        state.withdrawals.setdefault((events[0].tenant, row[0]), []).append(Withdrawal(*row))
