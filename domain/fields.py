"""Kinds of field in the configuration, and how each is checked."""

from dataclasses import fields
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict
from pydantic_core import PydanticUseDefault

from .kinds import is_code, is_name, is_pattern
from .timestamps import parse_timestamp

T = TypeVar("T")


def _name(text: str) -> str:
    if not is_name(text):
        raise ValueError("a name is 1 to 64 letters, digits, _ and -")
    return text


def _pattern(text: str) -> str:
    if not is_pattern(text):
        raise ValueError("not a pattern: between dots, * stands for one whole part and a final > for the rest")
    return text


def _code(text: str) -> str:
    if not is_code(text):
        raise ValueError("a code is 1 to 128 letters, digits and any of _ - . : /")
    return text


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _or_default(value: Any) -> Any:
    if isinstance(value, str) and not value.strip():
        raise PydanticUseDefault
    return value


def short_for(key: str) -> BeforeValidator:
    """Lets text alone stand for a mapping with just this key."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


OrDefault = BeforeValidator(_or_default)  # `${NAME:-}` with no such variable is as if the key were left out
Name = Annotated[str, AfterValidator(_name)]
Code = Annotated[str, AfterValidator(_code)]
Pattern = Annotated[str, AfterValidator(_pattern)]
Moment = Annotated[datetime, BeforeValidator(parse_timestamp)]
OneOrMore = Annotated[tuple[T, ...], BeforeValidator(_listed)]


class Validated:
    """A dataclass in which pydantic refuses keys that it does not know."""

    __pydantic_config__ = ConfigDict(extra="forbid")

    def __getstate__(self) -> dict[str, Any]:
        """Another process gets its fields, and not what is cached beside them."""
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
