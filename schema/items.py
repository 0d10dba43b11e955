"""Items of the catalogue as the API takes and gives them: in the file's own form, less their secrets."""

from collections.abc import Iterable, Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from datetime import UTC, datetime, time, timedelta
from enum import Enum
from itertools import islice
from typing import Any

from ..domain.fields import Code
from ..domain.items import MODELS, Change, Item
from ..domain.locales import locale_tag
from ..domain.problems import Problem
from ..domain.sections import Section
from .catalogue import ChangeReport, ItemReport
from .errors import Invalid, read_field
from .validation import MAX_REPORTED, Rejected, spelt, validate

MAX_NAME_LENGTH = 256

_UNITS = {"d": timedelta(days=1), "h": timedelta(hours=1), "m": timedelta(minutes=1), "s": timedelta(seconds=1)}


def name_problem(name: str) -> str | None:
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable() or name != name.strip():
        return f"must be 1 to {MAX_NAME_LENGTH} printable characters, with no space at either end"
    return None


def stored_name(section: Section, name: str) -> str:
    """A locale has one name, however it is typed. Raises Invalid."""
    return read_field("name", locale_tag, name) if section is Section.LOCALES else name


def read_value(section: Section, name: str, plain: Any) -> Any:
    """Raises Invalid."""
    if problem := name_problem(name):
        raise Invalid(("name", problem))
    if (stored := stored_name(section, name)) != name:
        raise Invalid(("name", f"write it as {stored}"))
    if not isinstance(plain, dict):
        raise Invalid(("", "the item must be a mapping of names to values"))
    if section is Section.RULES and (plain := {"name": name} | plain)["name"] != name:
        raise Invalid(("name", "it is not the name that the rule is put under"))
    try:
        if section is Section.TEMPLATES:
            validate(Code, name, ("name",))
        return validate(MODELS[section], plain, ())
    except Rejected as rejected:
        raise invalid(rejected.problems) from None


def invalid(problems: Iterable[Problem]) -> Invalid:
    return Invalid(*((spelt(place), message) for place, message in islice(problems, MAX_REPORTED)))


def item_report(item: Item) -> ItemReport:
    hidden = [field.name for field in fields(item.value) if not field.repr and getattr(item.value, field.name)]
    return ItemReport(item.name, "file" if item.declared else "api", item.revision, plain_of(item.value), hidden)


def change_report(change: Change, *, with_values: bool = False) -> ChangeReport:
    item = change.after
    report = ChangeReport(item.tenant, item.section, item.name, change.verb, change.fields)
    if with_values:
        report.before, report.after = (item_report(side) if side and side.value else None for side in change)
    return report


def plain_of(value: Any) -> Any:
    if is_dataclass(value):
        given = (f.name for f in fields(value) if f.repr and getattr(value, f.name) != _default(f))
        return {name: plain_of(getattr(value, name)) for name in given}
    if isinstance(value, Mapping):
        return {str(key): plain_of(part) for key, part in value.items()}
    if isinstance(value, tuple):
        return [plain_of(part) for part in value]
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).isoformat().replace("+00:00", "Z")
    if isinstance(value, time):
        return value.isoformat("minutes")
    if isinstance(value, timedelta):
        whole = (f"{value // length}{unit}" for unit, length in _UNITS.items() if not value % length)
        return next(whole, f"{value.total_seconds():f}s")
    return value.value if isinstance(value, Enum) else value


def _default(field: Field[Any]) -> Any:
    return field.default if field.default_factory is MISSING else field.default_factory()
