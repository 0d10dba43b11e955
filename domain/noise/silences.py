"""Which silence holds for an event, and which overrides."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from ..events import Event
from .controls import Control, Override, Silence
from .spans import EVER, NEVER, leaves_off
from .unexpired import Alike, Finding, Unexpired

_MINUTE = timedelta(minutes=1)


class Silences:
    def __init__(self, silences: Mapping[str, Silence], tenant_zone: str) -> None:
        self._unexpired, self._zone = Unexpired(silences, tenant_zone) if silences else None, tenant_zone

    def follow(self, before: "Silences", changed: Collection[str]) -> None:
        if self._unexpired and before._unexpired:
            self._unexpired.follow(before._unexpired, changed)

    def covering(self, event: Event, now: datetime) -> tuple[str, datetime] | None:
        """The name of the one in force that lasts longest, and when it leaves off."""
        longest = None
        for alike in self._unexpired.find(event, now) if self._unexpired else ():
            found = alike.finding
            if found is None or not found.since <= now < found.until:
                found = alike.finding = self._look_again(alike, now)
            if found.longest and (longest is None or _outlasts(found.longest, longest)):
                longest = found.longest
        return longest

    def _look_again(self, alike: Alike[Silence], now: datetime) -> Finding:
        ends = [(name, end) for name, silence in alike.named if (end := leaves_off(silence, self._zone, now))]
        minute = now.replace(second=0, microsecond=0)  # periods start and end with one
        edges = [edge for _, silence in alike.named for edge in (silence.starts_at, silence.ends_at) if edge]
        return Finding(
            max(ends, key=lambda named: named[1], default=None),
            since=max(edge for edge in (minute, *edges) if edge <= now),
            until=min(edge for edge in (minute + _MINUTE, *edges) if edge > now),
        )


class Overrides:
    def __init__(self, overrides: Mapping[str, Override], tenant_zone: str = "UTC") -> None:
        self._unexpired = Unexpired(overrides, tenant_zone) if overrides else None

    def follow(self, before: "Overrides", changed: Collection[str]) -> None:
        if self._unexpired and before._unexpired:
            self._unexpired.follow(before._unexpired, changed)

    def covering(self, event: Event, now: datetime) -> dict[Control, str]:
        """What the event bypasses, each with the name of an override that says so."""
        if self._unexpired is None:
            return {}
        fitting = sorted(named for alike in self._unexpired.find(event, now) for named in alike.named)
        in_force = ((name, one) for name, one in fitting if (one.starts_at or EVER) <= now < one.ends_at)
        return {control: name for name, override in in_force for control in override.bypass}

    def next_start(self, event: Event, control: Control, now: datetime) -> datetime:
        """When one that has yet to start will let the event past the control, or NEVER."""
        fitting = (
            (one for alike in self._unexpired.find(event, now) for _, one in alike.named) if self._unexpired else ()
        )
        starts = (one.starts_at for one in fitting if one.starts_at and control in one.bypass)
        return min((start for start in starts if start > now), default=NEVER)


def _outlasts(one: tuple[str, datetime], other: tuple[str, datetime]) -> bool:
    """A tie goes by name, so that every worker names the same."""
    return one[1] > other[1] or (one[1] == other[1] and one[0] < other[0])
