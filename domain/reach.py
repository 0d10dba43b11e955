"""How far a selector reaches: to nothing, to everything, or beyond what a caller may touch."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from .access import Caller
from .events import Event, Position, Severity
from .matchers import KIND, EventField, fits_text
from .matching import Selector
from .problems import Place, Problem

_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
# Events that have nothing which anybody would ask for.
_NONDESCRIPT = [Event("", "qzx.qzx", "", _LONG_AGO, Position(_LONG_AGO, 0), severity) for severity in Severity]


def is_sweeping(selector: Selector) -> bool:
    """Whether it asks nothing of an event, except perhaps what it must not be."""
    asked = tuple(str(m) for m in selector.parsed_matchers if m.source != EventField("severity") or "!" not in m.sign)
    return all(map(replace(selector, matchers=asked).fits, _NONDESCRIPT))


def severities(selector: Selector) -> list[Severity]:
    """Those that it can fit, the lowest first."""
    matchers = [matcher for matcher in selector.parsed_matchers if matcher.source == EventField("severity")]
    within = (s for s in Severity if s.at_least(selector.min_severity) and selector.max_severity.at_least(s))
    return [severity for severity in within if all(matcher.accepts(severity) for matcher in matchers)]


def contradictions(selector: Selector, place: Place) -> Iterator[Problem]:
    """Why no event can fit it."""
    if not severities(selector):
        yield Problem(place, "no severity fits, so nothing can match")
    demands = list(_demands(selector))
    for source, values in demands:
        where = (*place, "labels", source.name) if source.is_label else (*place, source.name)
        if not values:
            yield Problem(where, "the list is empty, so nothing can match")
        elif not any(_is_open(source, value) or _is_accepted(selector, source, value) for value in values):
            yield Problem((*place, "matchers"), f"no {source.name} fits them all; for one of several, use a list or =~")
            return


def overreach(selector: Selector, caller: Caller) -> str | None:
    """What it would have to say, so as to fit no event that the caller cannot see."""

    def keeps(source: EventField, covers: Callable[[str], bool]) -> bool:
        return any(asked == source and all(map(covers, values)) for asked, values in _demands(selector))

    if caller.scopes is not None and not keeps(EventField("scope"), lambda s: "*" not in s and caller.covers_scope(s)):
        return f"a `scope` among the token's own: {', '.join(caller.scopes)}"
    if caller.kinds is not None and not keeps(KIND, caller.covers_kind):
        return f"a `kind` within the token's own: {', '.join(caller.kinds)}"
    return None


def _demands(selector: Selector) -> Iterator[tuple[EventField, tuple[str, ...]]]:
    yield from selector.choices()
    yield from ((m.source, (m.value,)) for m in selector.parsed_matchers if m.sign == "=" and m.value)


def _is_open(source: EventField, value: str) -> bool:
    return "*" in value or (source == KIND and ">" in value)


def _is_accepted(selector: Selector, source: EventField, value: str) -> bool:
    """By the matchers; and if it is one of theirs, by the field too."""
    matchers = [matcher for matcher in selector.parsed_matchers if matcher.source == source]
    if not matchers:
        return True
    is_theirs = any(matcher.value == value for matcher in matchers)
    patterns = dict(selector.choices()).get(source, ()) if is_theirs else ()
    is_chosen = not patterns or any(fits_text(source, pattern, value) for pattern in patterns)
    return is_chosen and all(matcher.accepts(value) for matcher in matchers)
