"""While one alert fires, it holds back lesser ones."""

from datetime import datetime

from ..catalogue import Tenant
from ..events import Event, Phase
from ..withdrawals import Withdrawal
from .controls import Control, Inhibition
from .tallies import Source, Sources, Tallies, TallyName, Whereabouts

Inhibitor = tuple[str, TallyName, str, datetime]  # the inhibition, its tally, the source's event and when that lapses


def tally_name(name: str, inhibition: Inhibition, event: Event) -> TallyName:
    """A source and a target have the same one if they agree on all that must be `equal`."""
    own = {"scope": event.scope, "resource": event.resource}
    values = (event.labels.get(field) or own.get(field) or "" for field in inhibition.equal)
    return event.tenant, Control.INHIBITIONS, name, *values


def whereabouts_name(tenant: str, event_id: str) -> TallyName:
    return tenant, "sources", event_id


def as_source(tenant: Tenant, event: Event) -> list[tuple[str, Inhibition]]:
    """Without a key, nothing could say that it has ended."""
    return tenant.noise.sources.find(event) if event.key and event.status is Phase.FIRING else []


def tallies_to_note(tenant: Tenant, event: Event, before: tuple[TallyName, ...]) -> list[TallyName]:
    """Those that `note` reads."""
    own = [tally_name(name, inhibition, event) for name, inhibition in as_source(tenant, event)]
    return [*before, *own, whereabouts_name(event.tenant, event.id)] if own else [*before]


def inhibitor(tenant: Tenant, tallies: Tallies, event: Event, now: datetime) -> Inhibitor | None:
    for name, inhibition in tenant.noise.targets.find(event):
        tally, is_source_too = tally_name(name, inhibition, event), (name, inhibition) in as_source(tenant, event)
        for (severity, is_target_too), alike in tallies.read(tally, Sources, now).firing.items():
            are_peers = is_source_too and is_target_too and severity is event.severity
            latest = next((source for key, source in reversed(alike.items()) if key != event.key), None)
            holds = severity.at_least(event.severity) and not are_peers
            if latest and holds and (until := latest.fired_at + inhibition.at_most) > now:
                return name, tally, latest.event_id, until
    return None


def note(
    tenant: Tenant, tallies: Tallies, event: Event, before: tuple[TallyName, ...], fired_at: datetime, now: datetime
) -> tuple[tuple[TallyName, ...], list[TallyName]]:
    """Takes the latest event of a key that was a source in `before`.

    Returns where it is one now, and where it may no longer hold all that it did.
    """
    key, after, freed = event.key or "", [], []
    for name, inhibition in as_source(tenant, event):
        after.append(tally := tally_name(name, inhibition, event))
        sources, until = tallies.read(tally, Sources, now), fired_at + inhibition.at_most
        rank = event.severity, (name, inhibition) in tenant.noise.targets.find(event)
        if sources.remove(key) not in (None, rank):
            freed.append(tally)
        alike = sources.firing.setdefault(rank, {})
        while alike and alike[oldest := next(iter(alike))].fired_at + inhibition.at_most <= now:
            del alike[oldest]
        alike[key] = Source(event.id, fired_at)
        sources.expires_at = max(sources.expires_at, until)
        tallies.write(tally, sources)
        whereabouts = tallies.read(own := whereabouts_name(event.tenant, event.id), Whereabouts, now)
        whereabouts.by_kind[event.kind] = event.scope, key, tuple(after)
        whereabouts.expires_at = max(whereabouts.expires_at, until)
        tallies.write(own, whereabouts)
    for tally in set(before) - set(after):
        sources = tallies.read(tally, Sources, now)
        sources.remove(key)
        tallies.write(tally, sources)
        freed.append(tally)
    return tuple(after), freed


def take_back(tenant: str, tallies: Tallies, withdrawal: Withdrawal, now: datetime) -> list[TallyName]:
    """Ends each source whose latest firing is withdrawn, and returns where they were."""
    freed, whereabouts = [], tallies.read(whereabouts_name(tenant, withdrawal.event_id), Whereabouts, now)
    for kind, (scope, key, names) in whereabouts.by_kind.items():
        for tally in names if withdrawal.covers(kind, scope) else ():
            sources = tallies.read(tally, Sources, now)
            if any(key in alike and alike[key].event_id == withdrawal.event_id for alike in sources.firing.values()):
                sources.remove(key)
                tallies.write(tally, sources)
                freed.append(tally)
    return freed
