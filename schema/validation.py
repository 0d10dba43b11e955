"""Reads plain data into the configuration's classes, or says in plain words where it is wrong."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import islice
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

import msgspec
from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails, SchemaValidator

from ..domain.problems import Place, Problem
from ..domain.templating import did_you_mean
from .errors import ConfigurationError
from .yaml_file import Document

T = TypeVar("T")

MAX_REPORTED = 20
MAX_COUNTED = 1000
REQUIRED = "is required"
_MANY_VALUES = 100_000  # pydantic keeps every error, at nearly a kilobyte each
_CUT_SHORT = "there may be more: among so many values, each list or mapping is checked only up to its first mistake"
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
_PLAIN_WORDS = {
    "missing": REQUIRED,
    "string_type": "must be text",
    "dict_type": "must be a mapping of names to values",
    "dataclass_type": "must be a mapping of names to values",
    "tuple_type": "must be a list",
}
_CHANNELS_OF_SERVICES = {
    **dict.fromkeys(("slack", "teams", "discord", "telegram", "viber", "signal"), "chat"),
    **dict.fromkeys(("pagerduty", "opsgenie"), "pager"),
    **dict.fromkeys(("mail", "smtp"), "email"),
}


class Rejected(Exception):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = first_of(problems)


def first_of(problems: Iterable[Problem]) -> list[Problem]:
    """The rest are not looked for."""
    return list(islice(problems, MAX_COUNTED))


def validate(model: type[T], value: Any, place: Place) -> T:
    adapter, is_large = _adapter(model), _is_large(value)
    validator = _failing_fast(adapter) if is_large else adapter
    try:
        valid: T = validator.validate_python(_without_blanks(model, value))
    except ValidationError as error:
        problems = [_problem(model, detail, place) for detail in _first_details(error)]
        if is_large:
            problems.append(Problem(problems[-1].place, _CUT_SHORT))
        raise Rejected(problems) from None
    return valid


def _is_large(value: Any) -> bool:
    parts = [value]
    for part in parts:
        if isinstance(part, dict | list):
            if len(parts) + len(part) > _MANY_VALUES:
                return True
            parts += part.values() if isinstance(part, dict) else part
    return False


@cache
def _failing_fast(adapter: TypeAdapter[Any]) -> SchemaValidator:
    """As if every collection in the model were marked `FailFast`."""

    def marked(schema: Any) -> Any:
        if type(schema) is list:
            return [marked(part) for part in schema]
        if type(schema) is not dict:
            return schema
        parts = {key: part if key in ("default", "metadata") else marked(part) for key, part in schema.items()}
        return parts | {"fail_fast": True} if schema.get("type") in ("dict", "list", "tuple") else parts

    return SchemaValidator(marked(adapter.core_schema))


def _first_details(error: ValidationError) -> list[ErrorDetails]:
    """pydantic gives all or none, and as objects they take several times the memory."""
    if error.error_count() <= MAX_COUNTED:
        return error.errors()
    text = error.json(include_url=False, include_context=False, include_input=False)
    return [msgspec.json.decode(each) for each in msgspec.json.decode(text, type=list[msgspec.Raw])[:MAX_COUNTED]]


def _without_blanks(model: Any, value: Any) -> Any:
    """`rules:` with nothing under it is the same as no `rules` at all, and `acme:` is an empty tenant."""
    if isinstance(value, str):
        return value
    fields, item = _parts(model)
    if value is None and fields:
        return {}
    if isinstance(value, dict) and fields:
        if len(value) > MAX_COUNTED:  # or each unknown key is an error to keep
            value = dict(islice(value.items(), MAX_COUNTED)) | {key: value[key] for key in fields if key in value}
        given = {key: part for key, part in value.items() if part is not None or key not in fields}
        return {key: _without_blanks(fields.get(key), part) for key, part in given.items()}
    if isinstance(value, dict) and item:
        if get_origin(model) is tuple:  # one item, written without its list
            return _without_blanks(item, value)
        return {key: _without_blanks(item, part) for key, part in value.items()}
    if isinstance(value, list) and item:
        return [_without_blanks(item, part) for part in value]
    return value


@cache
def _parts(model: Any) -> tuple[dict[str, Any], Any]:
    """The types of a dataclass's fields, or the type of a collection's items."""
    if dataclasses.is_dataclass(model):
        hints = get_type_hints(model)
        return {field.name: hints[field.name] for field in dataclasses.fields(model) if field.init}, None
    if get_origin(model) in (UnionType, Union, Annotated):  # something optional, or with checks
        return _parts(get_args(model)[0])
    if get_origin(model) in (dict, Mapping, tuple):
        return {}, get_args(model)[0 if get_origin(model) is tuple else 1]
    return {}, None


def _problem(model: Any, error: ErrorDetails, place: Place) -> Problem:
    steps = tuple(step for step in error["loc"] if step != "[key]")
    if error["type"] == "unexpected_keyword_argument":
        for step in steps[:-1]:
            fields, item = _parts(model)
            model = fields.get(str(step), item)
        known = list(_parts(model)[0])
        cause = "unknown key" + (did_you_mean(str(steps[-1]), known) or f"; it takes {', '.join(known)}")
    else:
        cause = _PLAIN_WORDS.get(error["type"], error["msg"]).removeprefix("Value error, ")
        if steps[-1:] == ("channel",) and (channel := _CHANNELS_OF_SERVICES.get(str(error.get("input")).lower())):
            cause += f"; for {error['input']}, write {channel}"
    return Problem((*place, *steps), cause.replace("Input should be", "must be"))


def spelt(place: Place) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).lstrip(".")


def located(path: Path | str, document: Document, problems: list[Problem]) -> list[str]:
    lines = []
    for place, cause in sorted(problems, key=lambda problem: document.line_of(problem.place))[:MAX_REPORTED]:
        where = spelt(place)
        lines.append(f"{path}:{document.line_of(place)}: {where + ': ' if where else ''}{cause}")
    if len(problems) > len(lines):
        lines.append(f"{path}: and {len(problems) - len(lines) if len(problems) < MAX_COUNTED else 'many'} more")
    return lines


def error_in(path: Path | str, document: Document, problems: list[Problem]) -> ConfigurationError:
    return ConfigurationError("\n".join(located(path, document, problems)))
