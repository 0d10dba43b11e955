"""The planner has ended the deliveries to the erased. This takes them out of the rest of a decision."""

from ..causes import Decision
from ..deliveries import Status
from ..events import Event, EventOutcome
from ..messages import Message
from ..noise.tallies import Storm
from ..state import State
from .scrubbing import emptied


def without_the_erased(state: State, event: Event, decision: Decision) -> Decision:
    if (scrub := state.erased_since(event)) is None:
        return decision
    messages: dict[int, tuple[Message, Message]] = {}  # those who shared one still do
    for delivery in decision.deliveries:
        if (old := delivery.message) is not None:
            if id(old) not in messages:
                messages[id(old)] = old, scrub(old)
            delivery.message = messages[id(old)][1]
            delivery.fallbacks, delivery.handling = scrub(delivery.fallbacks), scrub(delivery.handling)
    for incident in (state.incidents[name] for name in {entry.incident for entry in decision.timeline}):
        incident.lead, incident.keys = scrub(incident.lead), scrub(incident.keys)
    for storm in (state.tallies.known[name] for name in state.tallies.changed):
        if isinstance(storm, Storm):
            storm.key = scrub(storm.key)

    decision.event, decision.notes, decision.timeline = scrub(event), scrub(decision.notes), scrub(decision.timeline)
    is_refused = decision.outcome is EventOutcome.DEAD_LETTER and decision.event is not event
    is_theirs = is_refused or any(d.addressee.erased for d in decision.deliveries)
    # While another's message is waiting, its fallback or its digest may be rendered from the record.
    if is_theirs and all(d.status.final and d.status is not Status.DIGESTED for d in decision.deliveries):
        decision.event = emptied(decision.event)
    return decision
