"""Routes dead letters again, or discards them."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

from ...bus.streams import ROUTER, source_consumer
from ...domain.catalogue import Catalogue
from ...domain.events import Event, EventOutcome
from ...domain.failures import Obstacle
from ...domain.reasons import Reason
from ...operations.batch import Arrival, Batch, Reader, internal_fault, read_arrival
from ...schema.cloud_events import read_any_event
from ...schema.dead_letters import LetterSweep
from ...schema.errors import Unavailable
from ...schema.journal import Redriven
from ...schema.tasks import TaskReport
from ...store import dead_letters, journal, partitions, restores
from ...store.catalogue import Revision
from ...store.database import Session, savepoint
from ...store.dead_letters import Letter
from ...store.entries import Entries
from ...store.states import Loader
from ...store.vault import Unopenable
from ..context import Context
from ..dispatcher.doubts import put_in_doubt

_ROUTED_AT_ONCE = 50
_DISCARDED_AT_ONCE = 200
_STILL_DEAD = "still dead"


async def discard(_context: Context, db: Session, report: TaskReport, sweep: LetterSweep) -> timedelta | None:
    letters, rest = await _next(db, report, sweep, _DISCARDED_AT_ONCE)
    for letter in letters:
        report.count("discarded", letter.reason)
    if not sweep.asked.dry_run:
        await dead_letters.remove(db, letters)
    return rest


async def redrive(context: Context, db: Session, report: TaskReport, sweep: LetterSweep) -> timedelta | None:
    await context.precedence.give_way()
    await partitions.ensure(db, now := context.clock.now())
    letters, rest = await _next(db, report, sweep, _ROUTED_AT_ONCE)
    revision, sources = await context.catalogue.get(db), context.config.sources.items()
    readers: dict[str, Reader] = {
        source_consumer(name, source, now).name: source.read_event for name, source in sources
    }
    readers[ROUTER.name] = read_any_event
    ready = []
    for letter in letters:
        arrival = _read(revision.catalogue, readers, letter)
        if isinstance(arrival, Arrival):
            ready.append((letter, arrival))
        else:
            report.count(_STILL_DEAD, str(arrival))
    if ready:
        await _route(context, db, revision, report, ready, keep=not sweep.asked.dry_run)
    return rest


async def _next(
    db: Session, report: TaskReport, sweep: LetterSweep, limit: int
) -> tuple[list[Letter], timedelta | None]:
    letters = await dead_letters.lock(db, report.tenant, sweep, report.created_at, limit)
    report.done += len(letters)
    sweep.after = letters[-1].place if letters else sweep.after
    return letters, timedelta() if len(letters) == limit else None


def _read(catalogue: Catalogue, readers: dict[str, Reader], letter: Letter) -> Arrival | str:
    """By today's mapping, or the code of why it stays as it is."""
    if letter.envelope is None:
        return Obstacle.CONTENT_GONE if letter.is_gone else Reason.KEY_MISSING
    if letter.place.consumer not in readers:
        return "no_source"
    arrival = read_arrival(readers[letter.place.consumer], letter.envelope)
    event = arrival.event
    tenant = catalogue.tenants.get(event.tenant or "")
    return Obstacle.EPHEMERAL if tenant and event.kind and tenant.is_ephemeral(event.kind) else arrival


async def _route(
    context: Context,
    db: Session,
    revision: Revision,
    report: TaskReport,
    ready: Sequence[tuple[Letter, Arrival]],
    *,
    keep: bool,
) -> None:
    """The batch buries again whatever it refuses. If one of them breaks it, they are tried one by one."""
    now, catalogue, arrivals = context.clock.now(), revision.catalogue, [arrival for _, arrival in ready]
    batch = Batch(db, catalogue, Entries(db, revision.number, now), now)
    try:
        async with savepoint(db, keep=keep):
            events = [event for _, event in arrivals if isinstance(event, Event) and event.tenant in catalogue.tenants]
            await Loader(db, catalogue, now).lock_tenants_of(events)  # which comes before any lock on an identity
            await dead_letters.exhume(db, [letter for letter, _ in ready])
            await batch.route(arrivals)  # the scheduler publishes the work
            doubts = await _note_redrives(context, db, report.tenant, ready, now)
    except (Unavailable, Unopenable):
        raise
    except Exception as error:
        if len(ready) == 1:
            return report.count(_STILL_DEAD, internal_fault(error).reason)
        for each in ready:
            await _route(context, db, revision, report, [each], keep=keep)
        return None
    for outcome, count in batch.outcomes.items():
        if outcome not in (EventOutcome.DEAD_LETTER, EventOutcome.CONFLICT):
            report.count("redriven", outcome, count)
    report.count_all(doubts)
    for refusal in batch.refusals:
        report.count(_STILL_DEAD, refusal.reason)
    return batch.report() if keep else None


async def _note_redrives(
    context: Context, db: Session, tenant: str, routed: Sequence[tuple[Letter, Arrival]], now: datetime
) -> Counter[tuple[str, str]]:
    """Notes them in the journal. What comes of one that is there already was lost in a restore, and is in doubt."""
    still_dead = await restores.letters_among(db, [letter.id for letter, _ in routed])
    events = {letter.id: arrival.event.id for letter, arrival in routed if letter.id not in still_dead}
    before = await journal.redriven_at(db, tenant, events)
    await journal.note(db, ((tenant, Redriven(id)) for id in events.keys() - before.keys()), now)
    if not before:
        return Counter()
    refs = await restores.open_of_events(db, tenant, now, [events[id] or "" for id in before])
    return await put_in_doubt(db, context.config, refs, (min(before.values()), now), now, is_made_anew=True)
