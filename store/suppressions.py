"""Addresses that nothing more is sent to."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from ..domain.deliveries import Addressee
from ..domain.proposals import Proposal
from ..domain.state import State
from ..schema.journal import Lifted, Suppressed
from . import journal, sealed
from .database import Session
from .queries import columns
from .sending import Ref


async def add(db: Session, causes: Sequence[tuple[Ref, str]], now: datetime) -> None:
    """Suppresses the address of each of these deliveries, for its reason."""
    if causes:
        rows = [(*ref, reason) for ref, reason in causes]
        async with db.connection.transaction():
            added = await db.run("suppress", now=now, **columns("tenant received_at id reason", rows))
            await journal.note(db, ((tenant, Suppressed(*rest)) for tenant, *rest in added), now)


async def lift(
    db: Session, tenant: str | None, endpoints: Sequence[bytes], now: datetime, channel: str | None = None
) -> list[tuple[str, bytes]]:
    """Returns the tenant and endpoint of each that it lifted."""
    lifted = await db.run("lift_suppressions", tenant=tenant, endpoints=endpoints, channel=channel, now=now)
    await journal.note(db, ((tenant, Lifted(*rest)) for tenant, *rest in lifted), now)
    return [(row[0], row[1]) for row in lifted]


async def repeat(db: Session, changes: Sequence[tuple[str, Suppressed | Lifted, datetime]]) -> None:
    """For those from the journal, which has only keyed hashes of addresses. Each comes with its tenant and time."""
    if not changes:
        return
    places = [(change.endpoint, tenant, change.channel) for tenant, change, _ in changes]
    await db.run("lift_again", **columns("endpoint tenant channel", places))
    rows = []
    for place, (tenant, change, at) in zip(places, changes, strict=True):
        if isinstance(change, Suppressed):
            unnamed = sealed.ADDRESSEE.seal(db.keyring, Addressee(), tenant, change.delivery_id)
            rows.append((*place, change.reason, at, change.event_id, change.delivery_id, unnamed))
    await db.run("suppress_again", rows=rows)


async def name_addresses(db: Session, since: datetime) -> None:
    """Gives those that came from the journal the addresses of their deliveries, where the ledger has these again."""
    await db.run("name_suppressed_addresses", since=since)


async def note_dead_ends(db: Session, state: State, proposals: Iterable[Proposal]) -> bool:
    """Adds to the state the suppressed addresses that these would go to. If there are any, propose again."""
    going = [(proposal.event, d) for proposal in proposals for d in proposal.deliveries if not d.status.final]
    rows = await db.run("suppressed_among", endpoints=[db.hasher.endpoint(d.endpoint) for _, d in going])
    suppressed = {tuple(row) for row in rows}
    found = [(e, d) for e, d in going if (e.tenant, d.channel, db.hasher.endpoint(d.endpoint)) in suppressed]
    for event, delivery in found:
        state.dead_ends.setdefault(event.identity, set()).add((delivery.channel, delivery.endpoint))
    return bool(found)
