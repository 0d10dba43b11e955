"""Decides, for each delivery of one event, whether it goes now, later, with others or not at all."""

from collections.abc import Iterable
from datetime import datetime
from functools import cached_property

from ..addresses import Channel
from ..calendars import HORIZON
from ..catalogue import Catalogue, Tenant
from ..deliveries import Delivery, Status, Transition
from ..events import Event, Phase
from ..keys import LOOK_FOR_KEY, held_for_key
from ..readers import opted_out, subjects_of, why_unknown
from ..reasons import Reason
from ..state import Needs, State
from . import gathering, inhibition
from .controls import Control
from .hearing import Heard
from .quiet import quiet_until
from .rates import Rates, storm_name, throttle_name
from .tallies import TallyName

_NEVER_TOLD = Transition(Status.SUPPRESSED, Reason.NEVER_TOLD, "the firing that it follows was held back")
# Whoever heard of a firing hears of its end.
_OWED = {Heard.IN_A_SUMMARY: frozenset((Control.SILENCES, Control.INHIBITIONS, Control.THROTTLES))}
_OWED[Heard.TOLD] = _OWED[Heard.IN_A_SUMMARY] | {Control.STORM_BREAKERS}
_OWED_TO_A_PAGER = _OWED[Heard.TOLD] | {Control.DIGESTS}  # among other items, it would close no incident


class Screen:
    def __init__(
        self, catalogue: Catalogue, tenant: Tenant, state: State, event: Event, now: datetime, *, in_parts: bool = False
    ) -> None:
        self._catalogue, self._tenant, self._state, self._event, self._now = catalogue, tenant, state, event, now
        self._in_parts = in_parts
        self.counted_at = now  # by throttles
        self._silence = tenant.noise.silences.covering(event, now)
        self._targets = tenant.noise.targets.find(event)
        self.overrides = tenant.noise.overrides.covering(event, now)

    def check(self, delivery: Delivery) -> None:
        """The order of the checks. The first that has something to say decides, and the rest count nothing."""
        excused, heard = self._excused(delivery), self._heard(delivery)
        if heard is Heard.SPARED and Control.SILENCES not in delivery.handling.excused:
            return delivery.end(_NEVER_TOLD)
        for control, check in (
            (Control.PREFERENCES, self._unknown_or_opted_out if self._state.unreadable_choices else self._opted_out),
            (Control.SILENCES, self._silenced),
            (Control.INHIBITIONS, self._inhibited),
            (Control.STORM_BREAKERS, self._in_a_storm),
            (Control.THROTTLES, self._over_throttle),
            (Control.DIGESTS, self._for_a_digest),
            (Control.QUIET_HOURS, self._in_quiet_hours),
        ):
            if control not in excused and (verdict := check(delivery)):
                return delivery.hold_back(self._until_overridden(verdict, control), self._catalogue.expire_after)
        return None

    def opt_out(self, delivery: Delivery) -> Transition | None:
        """The first check alone. It changes nothing."""
        return None if Control.PREFERENCES in self.overrides else self._opted_out(delivery)

    def hold(self) -> tuple[Transition, TallyName | None] | None:
        """The silence or inhibition that an incident's whole escalation waits for, with the tally that can end it."""
        if Control.SILENCES not in self.overrides and (verdict := self._silence_verdict(is_kept=True)):
            return self._until_overridden(verdict, Control.SILENCES), None
        if Control.INHIBITIONS not in self.overrides and (found := self._inhibition_verdict(is_kept=True)):
            return self._until_overridden(found[0], Control.INHIBITIONS), found[1]
        return None

    def add_needs(self, needs: Needs, deliveries: Iterable[Delivery]) -> None:
        event = self._event
        for name, rule in self._targets:
            needs.tallies.add(inhibition.tally_name(name, rule, event))
        for delivery in deliveries:
            handling = delivery.handling
            needs.subjects.update(subjects_of(self._catalogue, event.tenant, delivery.channel, delivery.addressee))
            if handling.throttle:
                needs.tallies.add(throttle_name(event, handling))
            if handling.digest:
                needs.tallies.add(gathering.digest_line(event, delivery))
            for watch in handling.watches:
                needs.tallies.update((storm_name(event, watch), gathering.summary_line(event, delivery, watch)))

    def quiet_until(self, delivery: Delivery, at: datetime) -> datetime:
        """That time itself, unless it falls in quiet hours."""
        if Control.QUIET_HOURS not in self._excused(delivery):
            # One calendar can end within another.
            while at < self._now + HORIZON and (found := quiet_until(self._tenant, self._event, delivery, at)):
                at = found[1]
        return at

    def _opted_out(self, delivery: Delivery) -> Transition | None:
        what = opted_out(self._event.tenant, self._tenant, self._state.choices, delivery.channel, delivery.addressee)
        return Transition(Status.SUPPRESSED, Reason.OPTED_OUT, what) if what else None

    def _unknown_or_opted_out(self, delivery: Delivery) -> Transition | None:
        whom = self._event.tenant, delivery.channel, delivery.addressee
        if cause := why_unknown(self._catalogue, self._state.unreadable_choices, *whom):
            return held_for_key("its recipient's preferences", cause, self._now + LOOK_FOR_KEY)
        return self._opted_out(delivery)

    def _silenced(self, delivery: Delivery) -> Transition | None:
        return None if self._silence is None else self._silence_verdict(is_kept=self._is_kept(delivery))

    def _inhibited(self, delivery: Delivery) -> Transition | None:
        if not self._targets or (found := self._inhibition_verdict(is_kept=self._is_kept(delivery))) is None:
            return None
        verdict, delivery.tally = found
        return verdict

    def _silence_verdict(self, *, is_kept: bool) -> Transition | None:
        if self._silence is None:
            return None
        name, until = self._silence
        return _held_back(Reason.SILENCED, f"by the silence {name}", until if is_kept else None)

    def _inhibition_verdict(self, *, is_kept: bool) -> tuple[Transition, TallyName] | None:
        if not self._targets or self._inhibitor is None:
            return None
        name, tally, source, until = self._inhibitor
        detail = f"by the event {source}, under the inhibition {name}"
        return _held_back(Reason.INHIBITED, detail, until if is_kept else None), tally

    def _in_a_storm(self, delivery: Delivery) -> Transition | None:
        if not delivery.handling.watches:
            return None
        storms = [watch for watch in delivery.handling.watches if self._rates.is_in_storm(watch)]
        if not storms:
            return None
        delivery.handling = gathering.as_summary(delivery.handling, storms[0])
        return Transition(Status.DIGESTED, Reason.STORM, f"by the storm breaker {storms[0].name}")

    def _over_throttle(self, delivery: Delivery) -> Transition | None:
        throttle = delivery.handling.throttle
        if throttle is None or self._rates.has_slot(throttle_name(self._event, delivery.handling), throttle):
            return None
        detail = f"{throttle.limit} went in the last {throttle.per.total_seconds():.10g} s"
        return Transition(Status.SUPPRESSED, Reason.OVER_THROTTLE, detail)

    def _for_a_digest(self, delivery: Delivery) -> Transition | None:
        return Transition(Status.DIGESTED, Reason.DIGEST) if delivery.handling.digest else None

    def _in_quiet_hours(self, delivery: Delivery) -> Transition | None:
        if (found := quiet_until(self._tenant, self._event, delivery, self._now)) is None:
            return None
        # These two have counted it.
        delivery.handling = delivery.handling.excusing(Control.STORM_BREAKERS, Control.THROTTLES)
        return Transition(Status.SCHEDULED, Reason.QUIET_HOURS, f"by {found[0]}", found[1])

    def _is_kept(self, delivery: Delivery) -> bool:
        """Only of an alert with a key or an incident can it be known afterwards whether it still matters."""
        return self._event.status is Phase.FIRING and (self._event.key is not None or delivery.incident is not None)

    def _until_overridden(self, verdict: Transition, control: Control) -> Transition:
        if verdict.due_at is None:
            return verdict
        start = self._tenant.noise.overrides.next_start(self._event, control, self._now)
        return Transition(verdict.status, verdict.reason, verdict.detail, min(verdict.due_at, start))

    def _excused(self, delivery: Delivery) -> frozenset[Control]:
        excused, heard = delivery.handling.excused, self._heard(delivery)
        if heard:
            excused |= _OWED_TO_A_PAGER if delivery.channel is Channel.PAGER else _OWED[heard]
        return excused.union(self.overrides) if self.overrides else excused

    def _heard(self, delivery: Delivery) -> Heard | None:
        if self._event.status is Phase.FIRING or not self._event.tracks_key:
            return None
        return self._state.key_of(self._event).hearing.heard.get((delivery.channel, delivery.endpoint))

    @cached_property
    def _inhibitor(self) -> inhibition.Inhibitor | None:
        return inhibition.inhibitor(self._tenant, self._state.tallies, self._event, self._now)

    @cached_property
    def _rates(self) -> Rates:
        return Rates(self._state.tallies, self._event, self.counted_at, in_parts=self._in_parts)


def _held_back(reason: Reason, detail: str, until: datetime | None) -> Transition:
    return Transition(Status.SUPPRESSED if until is None else Status.SCHEDULED, reason, detail, until)
