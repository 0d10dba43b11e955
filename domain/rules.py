"""Whether a rule applies to an event of its kind."""

from fnmatch import fnmatchcase

from .catalogue import Rule
from .conditions import holds
from .events import Event
from .reasons import Refusal
from .templating import Variables


def why_not(rule: Rule, event: Event, variables: Variables) -> str | None:
    """The first thing about the event that the rule does not accept, or None if it matches."""
    match = rule.match
    if not rule.enabled:
        return "it is disabled"
    if not event.severity.at_least(match.min_severity):
        return f"severity {event.severity} is below {match.min_severity}"
    for label, accepted in match.labels.items():
        if not _fits(event.labels.get(label), accepted):
            return f"label {label} does not match"
    if match.scope is not None and not _fits(event.scope, match.scope):
        return "the scope does not match"
    if match.resource is not None and not _fits(event.resource, match.resource):
        return "the resource does not match"
    try:
        if rule.conditions and not all(holds(condition, variables) for condition in rule.conditions):
            return "its `when` is false"
    except Refusal as refusal:
        return f"its `when` failed: {refusal.detail}"
    return None


def _fits(value: str | None, accepted: tuple[str, ...]) -> bool:
    return value is not None and (
        value in accepted or any("*" in pattern and fnmatchcase(value, pattern) for pattern in accepted)
    )
