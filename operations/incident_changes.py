"""Changes incidents within a transaction. Whoever calls it has checked who is asking, and sees to the audit."""

import secrets
from collections.abc import Sequence
from datetime import datetime

from msgspec import structs

from ..domain.causes import Command, Decision, Look, Verb
from ..domain.decide import decide
from ..domain.events import Event, Position
from ..domain.incidents.commands import Untimely
from ..domain.incidents.records import Incident
from ..domain.proposals import Proposal, propose
from ..schema.errors import Conflict, Invalid, NotFound
from ..store import incidents, journal_notes
from ..store.catalogue import Revision
from ..store.database import Session
from ..store.entries import Entries
from ..store.states import Loader, lock_tenants
from ..store.vault import Unopenable
from .own_events import route_own


class Changes:
    """Some incidents, locked, and what is decided about them."""

    def __init__(self, db: Session, revision: Revision, now: datetime) -> None:
        self._db, self._catalogue, self._now = db, revision.catalogue, now
        self._loader = Loader(db, revision.catalogue, now)
        self.incidents = self._loader.state.incidents
        self.entries = Entries(db, revision.number, now)

    async def lock(self, tenants: dict[str, str], *, to_answer: bool) -> list[str]:
        """`tenants` has the tenant of each id. Returns any whose key is not in TOCSIN_KEYS."""
        await lock_tenants(self._db, tenants.values(), ())
        return await self._loader.take_incidents(tenants, to_answer=to_answer)

    async def propose(self, causes: Sequence[Look | Command]) -> list[Proposal]:
        proposals = [propose(self._catalogue, self._loader.state, cause, self._now) for cause in causes]
        await self._loader.prepare(proposals)
        await self._loader.take_members([cause.incident for cause in causes if isinstance(cause, Look)])
        return proposals

    def decide(self, proposal: Proposal) -> Decision:
        decision = decide(self._catalogue, self._loader.state, proposal, self._now)
        self.entries.add_sequel(proposal.event, proposal.received_at, decision)
        return decision

    async def keep(self) -> None:
        """The scheduler publishes any new work, unless the caller releases `entries.shares` itself."""
        await self.entries.flush()
        await self._loader.keep()


async def obey(db: Session, revision: Revision, tenant: str, command: Command, now: datetime) -> tuple[Incident, bool]:
    """Returns the incident as it is afterwards, and whether that changed it. Raises NotFound or Conflict."""
    changes = Changes(db, revision, now)
    if await changes.lock({command.incident: tenant}, to_answer=True):
        raise Unopenable("the incident's key is not in TOCSIN_KEYS")
    if (incident := changes.incidents.get(command.incident)) is None or incident.tenant != tenant:
        raise NotFound("there is no such incident")
    [proposal] = await changes.propose([command])
    try:
        decision = changes.decide(proposal)
    except Untimely as cause:
        raise Conflict(str(cause)) from None
    await changes.keep()
    if decision.timeline:
        await journal_notes.command(db, incident, command, now)
    if command.verb is Verb.RESOLVE and decision.timeline:
        await incidents.doubt_keys(db, incident, now)
    return incident, bool(decision.timeline)


async def raise_incident(db: Session, revision: Revision, event: Event, now: datetime) -> tuple[Incident | None, bool]:
    """Routes an event that `raises`. Returns the incident that it is in, and whether it is a new one.

    There is none if the event's id has been used, or if a later event has resolved its key.
    """
    assert event.raises
    placed = structs.replace(event, position=Position(now, secrets.randbits(62)))  # it is in no stream
    batch = await route_own(db, revision, [placed], now)
    if batch.refusals:
        raise Invalid(("", batch.refusals[0].detail))
    if not batch.incidents:
        return None, False
    incident = batch.incidents[0]
    return incident, incident.opened_at == now and incident.events == 1
