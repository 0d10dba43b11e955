"""Picks out events by their fields."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

from pydantic import BeforeValidator

from .events import Event, Severity
from .fields import OneOrMore, Pattern, Validated
from .kinds import KindIndex
from .matchers import KIND, EventField, Matcher, MatcherText, fits_wildcard, parse_matcher

MAX_MATCHERS = 20


def _few(matchers: Any) -> Any:
    if isinstance(matchers, list | tuple) and len(matchers) > MAX_MATCHERS:  # before any is compiled
        raise ValueError(f"there can be {MAX_MATCHERS} matchers")
    return matchers


@dataclass(frozen=True)
class Selector(Validated):
    """An event must fit every field that is given, and any one of that field's values. It must fit all `matchers`."""

    #: `disk.*` fits `disk.full`, and `disk.>` also `disk.full.root`. A lone `*` fits every kind.
    kind: OneOrMore[Pattern] = ("*",)
    min_severity: Severity = Severity.INFO  #: That severity or a higher one.
    max_severity: Severity = Severity.CRITICAL  #: That severity or a lower one.
    #: For each label, its exact text, in which `*` stands for anything, as in `db-*`.
    labels: dict[str, OneOrMore[str]] = field(default_factory=dict)
    scope: OneOrMore[str] | None = None  #: The event's scope, as for a label.
    resource: OneOrMore[str] | None = None  #: The event's resource, as for a label.
    key: OneOrMore[str] | None = None  #: The event's key, as for a label.
    #: Up to 20 tests as in Alertmanager, such as `env!=test`. All must pass.
    matchers: Annotated[OneOrMore[MatcherText], BeforeValidator(_few)] = ()

    def fits(self, event: Event) -> bool:
        return self.obstacle(event) is None and bool(self._kinds.find(event.kind))

    def obstacle(self, event: Event) -> str | None:
        """The first thing that does not fit, in an event whose kind does."""
        if not event.severity.at_least(self.min_severity):
            return f"severity {event.severity} is below {self.min_severity}"
        if not self.max_severity.at_least(event.severity):
            return f"severity {event.severity} is above {self.max_severity}"
        for label, accepted in self.labels.items():
            if not _fits(event.labels.get(label), accepted):
                return f"label {label} does not match"
        if self.scope is not None and not _fits(event.scope, self.scope):
            return "the scope does not match"
        if self.resource is not None and not _fits(event.resource, self.resource):
            return "the resource does not match"
        if self.key is not None and not _fits(event.key, self.key):
            return "the key does not match"
        for matcher in self.parsed_matchers:
            if not matcher.fits(event):
                return f"{'label' if matcher.source.is_label else 'the'} {matcher.source.name} does not match"
        return None

    def choices(self) -> Iterator[tuple[EventField, tuple[str, ...]]]:
        """The fields and labels that are given, each with its values."""
        if self.kind != ("*",):
            yield KIND, self.kind
        for name in ("scope", "resource", "key"):
            if (accepted := getattr(self, name)) is not None:
                yield EventField(name), accepted
        yield from ((EventField(label, True), accepted) for label, accepted in self.labels.items())

    @cached_property
    def parsed_matchers(self) -> tuple[Matcher, ...]:
        return tuple(map(parse_matcher, self.matchers))

    @cached_property
    def identity(self) -> tuple[object, ...]:
        return self.min_severity, self.max_severity, frozenset(self.choices()), frozenset(self.matchers)

    @cached_property
    def _kinds(self) -> KindIndex[bool]:
        return KindIndex((kind, True) for kind in self.kind)


@dataclass(frozen=True)
class Match(Selector):
    when: str | None = None  #: A template expression that must be true.


EVERYTHING, ANY_MATCH = Selector(), Match()


def _fits(value: str | None, accepted: tuple[str, ...]) -> bool:
    return value is not None and (value in accepted or any(fits_wildcard(pattern, value) for pattern in accepted))
