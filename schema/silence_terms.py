"""Reads a request into a silence or an override, and reports on one."""

from datetime import datetime, timedelta
from typing import Any

from msgspec import structs

from ..domain.durations import parse_duration
from ..domain.items import Item
from ..domain.noise.controls import Override, Silence
from ..domain.noise.spans import leaves_off, next_holds, placed, read_moment, standing
from ..domain.sections import Section
from ..domain.zones import zone_name
from .errors import Invalid, read_field
from .items import item_report, read_value
from .silences import ControlReport, Terms

DEFAULT_LENGTH = timedelta(hours=1)
JUST_MISSED = timedelta(minutes=5)  # a start of 22:00 that is typed at 22:01 is not tomorrow's


def read_terms(item: Item, terms: Terms, author: str, tenant_zone: str, now: datetime) -> Silence | Override:
    """The item's value with these terms. It has none yet if it is new. Raises Invalid."""
    old = item_report(item).value if item.value else {}
    old |= {"starts_at": item.value.starts_at, "ends_at": item.value.ends_at} if item.value else {}
    given = {name: value for name, value in structs.asdict(terms).items() if value is not None}
    plain = old | {name: given[name] for name in given.keys() - {"name", "starts_at", "ends_at", "lasts"}}
    if terms.match is not None and "everything" not in given:  # that was said of the old one
        plain.pop("everything", None)
    if item.section is Section.OVERRIDES and not (terms.match or (item.value and terms.match is None)):
        raise Invalid(("match", "is required; for every event, give the kind *"))
    zone = read_field("timezone", zone_name, plain.get("timezone", tenant_zone))

    start = old.get("starts_at", now)
    if terms.starts_at:
        start = read_field("starts_at", read_moment, terms.starts_at, zone, now - JUST_MISSED)
    end = _end(terms, plain, start if terms.starts_at else max(start, now), zone)
    if end and end <= now:
        raise Invalid(("ends_at", "that is in the past"))
    start = start if start == old.get("starts_at") else max(start, now)  # what has gone out has gone out
    plain |= {"starts_at": start, "ends_at": end, "author": author, "comment": plain.get("comment") or None}
    control: Silence | Override = read_value(item.section, item.name, plain)
    if next_holds(control, tenant_zone, now) is None and start < (end or start + DEFAULT_LENGTH):
        raise Invalid(("during", "none of the periods occurs from now until the silence ends"))
    return control


def _end(terms: Terms, plain: dict[str, Any], start: datetime, zone: str) -> datetime | None:
    if terms.lasts and terms.ends_at:
        raise Invalid(("for", "give this or `ends_at`, not both"))
    if terms.lasts:
        return start + read_field("for", parse_duration, terms.lasts)
    if (terms.ends_at or "").lower() == "never":
        if not plain.get("during"):
            raise Invalid(("ends_at", "only a window that recurs can have no end"))
        return None
    if terms.ends_at:
        return read_field("ends_at", read_moment, terms.ends_at, zone, start)
    return plain.get("ends_at") or (None if plain.get("during") else start + DEFAULT_LENGTH)


def control_report(item: Item, tenant_zone: str, now: datetime) -> ControlReport:
    control, written = placed(item.value, tenant_zone), item_report(item)
    state, match = standing(control, tenant_zone, now), written.value.get("match", {})
    report = ControlReport(item.name, written.source, item.revision, state, match, control.starts_at, control.ends_at)
    report.author, report.comment = control.author, control.comment
    if first := next_holds(control, tenant_zone, now):
        is_endless = control.ends_at is None and not control.during
        report.holds_from = first if first > now else None
        report.holds_until = None if is_endless else leaves_off(control, tenant_zone, first)
    if isinstance(control, Override):
        report.bypass = list(control.bypass)
    else:
        report.during, report.everything = list(map(str, control.during)), control.everything
        report.timezone = control.timezone or (tenant_zone if control.during else None)
    return report
