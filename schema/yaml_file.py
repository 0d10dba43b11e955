"""Reads YAML, keeping the line of every key and the spelling of every value.

No scalar is given a type here: the field it lands in decides. So `no`, `22:00`, `007` and `+44...` stay as
they were written wherever text is expected.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
from math import inf
from typing import Any

import msgspec
import yaml

from ..domain.problems import Place

MAX_DEPTH = 32
MAX_VALUES = 2_000_000  # with aliases written out

_VARIABLE = re.compile(r"\$(?P<escaped>\$)?\{(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}")
_ESCAPED_PAIR = re.compile(rb"\\\\|\\u(d[89ab][\da-f]{2})\\u(d[c-f][\da-f]{2})", re.I)
_HINTS = {
    b"\t": "; indent with spaces, not tabs",
    "\xa0".encode(): "; the line has a no-break space",
    b"```": "; take out the ``` lines",
}
_BEFORE_A_VALUE = (b",", b":", b"-", b"?", b"[", b"{")
_NODES = {yaml.ScalarEvent, yaml.AliasEvent, yaml.MappingStartEvent, yaml.SequenceStartEvent}
NULLS = ("", "~", "null", "Null", "NULL")


class Unquoted(str):
    """A scalar that stood without quotes. Where any JSON value may stand, it can be a number or a boolean."""

    __slots__ = ()


class _Filled(str):
    """A scalar whose variables have been filled in."""

    written: str


class YamlError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


@dataclass
class Document:
    value: Any = None
    first_line: int = 1
    #: For each mapping and list, the line of each of its entries. A place for every value would treble the memory.
    entries: dict[Place, dict[str, int] | list[int]] = field(default_factory=dict)

    @property
    def lines(self) -> dict[Place, int]:
        """Of everything within."""
        return {
            (*place, step): line
            for place, lines in self.entries.items()
            for step, line in (lines.items() if isinstance(lines, dict) else enumerate(lines))
        }

    def line_of(self, place: Place) -> int:
        """The line of this place, or of the nearest one around it that the file has."""
        found: Place = ()
        line = self.first_line
        for step in place:
            match self.entries.get(found), step:
                case dict(lines), str(key) if key in lines:
                    found, line = (*found, key), lines[key]
                case list(lines), int(number) if number < len(lines):
                    found, line = (*found, number), lines[number]
        return line


def read_yaml(
    content: bytes, environment: Mapping[str, str], only_in: Collection[str] | None = None, *, keep_unset: bool = False
) -> Document:
    """With `only_in`, variables are filled in only beneath those top-level keys, and elsewhere stay as written."""
    fill = partial(_filled, environment, keep_unset)
    try:
        _refuse_too_many(text := _as_yaml(content))
        events = yaml.parse(text, Loader=yaml.CBaseLoader)
        if only_in is None:
            return _Reader(events, fill).read()
        document = _Reader(events, lambda scalar: scalar).read()  # an alias can bring one from anywhere
        parts = document.value.items() if isinstance(document.value, dict) else ()
        for key, part in parts:
            document.value[key] = _settled(part, fill if key in only_in else _unfilled)
        return document
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        start = error.context_mark.line + 1 if error.context_mark else line
        context = f" ({error.context} that starts in line {start})" if start != line else ""
        raise YamlError(line, f"{error.problem}{context}{_hint(content.splitlines(), start, line)}") from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise YamlError(line, f"{error.reason}; save the file as UTF-8") from None


def read_start(content: bytes, environment: Mapping[str, str], values: int) -> tuple[Document, Place]:
    """As if the file ended after so many values, and the place where it would. Empty if they cannot be read."""
    reader = _Reader(yaml.parse(content, Loader=yaml.CBaseLoader), partial(_filled, environment, False), values)
    try:
        return reader.read(), reader.cut_at or ()
    except (YamlError, yaml.YAMLError):
        return Document(), ()


def _as_yaml(content: bytes) -> bytes:
    """JSON is YAML already, except where it escapes a character such as an emoji in two halves."""

    def joined(found: re.Match[bytes]) -> bytes:
        return bytes.fromhex((found[1] + found[2]).decode()).decode("utf-16-be").encode() if found[1] else found[0]

    try:
        msgspec.json.decode(content.removeprefix(b"\xef\xbb\xbf"), type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return content
    return _ESCAPED_PAIR.sub(joined, content)


def _refuse_too_many(text: bytes) -> None:
    """Before any is kept. What aliases add takes no memory, and is counted as the file is read."""
    if sum(map(text.count, _BEFORE_A_VALUE)) < MAX_VALUES:
        return
    count, is_key = 0, [cycle([False])]  # for each collection that is open
    for event in yaml.parse(text, Loader=yaml.CBaseLoader):
        if (sort := type(event)) in _NODES:
            if not next(is_key[-1]) and (count := count + 1) > MAX_VALUES:
                raise _too_many(event)
            if sort is yaml.MappingStartEvent or sort is yaml.SequenceStartEvent:
                if len(is_key) > MAX_DEPTH + 1:
                    return  # the reader refuses it here
                is_key.append(cycle((sort is yaml.MappingStartEvent, False)))
        elif isinstance(event, yaml.CollectionEndEvent):
            is_key.pop()


def _too_many(event: yaml.Event) -> YamlError:
    return YamlError(_line(event), f"the file holds more than {MAX_VALUES} values")


def _hint(lines: list[bytes], start: int, end: int) -> str:
    text = b"".join(lines[start - 1 : end])
    if hint := next((hint for sign, hint in _HINTS.items() if sign in text), ""):
        return hint
    # Such a key reads as the start of a value, and the parser stumbles only at the next one.
    before = (number for number, line in enumerate(lines[: start - 1], 1) if ":\xa0".encode() in line)
    return f"; line {number} has a no-break space after its colon" if (number := max(before, default=0)) else ""


def typed(value: Any) -> Any:
    """What stood without quotes is a number or a boolean, if JSON would read it as one."""
    if isinstance(value, dict):
        return {name: typed(part) for name, part in value.items()}
    if isinstance(value, list):
        return [typed(part) for part in value]
    if isinstance(value, Unquoted):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(value.encode(), type=msgspec.Raw)
    return value


class _Reader:
    def __init__(
        self, events: Iterator[yaml.Event], with_variables: Callable[[yaml.ScalarEvent], Any], most: float = inf
    ) -> None:
        self._events, self._with_variables = events, with_variables
        self._document = Document()
        self._anchors: dict[str, tuple[Any, int]] = {}  # each value, and how many it holds
        self._count, self._most = 0, most
        self.cut_at: Place | None = None  # the innermost collection that was left unfinished

    def read(self) -> Document:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (value := self._node(event, ())) is not None:
                if self._document.value is not None:
                    raise YamlError(_line(event), "a second document starts here; the file must hold just one")
                self._document.value, self._document.first_line = value, _line(event)
            if self.cut_at is not None:
                break
        return self._document

    def _node(self, event: Any, place: Place) -> Any:
        if len(place) > MAX_DEPTH:
            raise YamlError(_line(event), f"nested more than {MAX_DEPTH} levels deep")
        if (getattr(event, "tag", None) or "").startswith("!"):
            raise YamlError(_line(event), "tags are not read; put quotes around a value that starts with !")
        before = self._count
        self._count += 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise YamlError(_line(event), "this alias has no anchor; put quotes around a value that starts with *")
            value, size = self._anchors[event.anchor]
            self._count += size
        elif isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._list(place)
        else:
            value = self._mapping(place)
        if self._count > MAX_VALUES:
            raise _too_many(event)
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self._anchors[event.anchor] = value, self._count - before
        return value

    def _children(self, place: Place) -> Iterator[yaml.Event]:
        while self._count < self._most:
            if isinstance(event := next(self._events), yaml.CollectionEndEvent):
                return
            yield event
        self.cut_at = self.cut_at or place

    def _list(self, place: Place) -> list[Any]:
        items, lines = list[Any](), list[int]()
        for item in self._children(place):
            lines.append(_line(item))
            items.append(self._node(item, (*place, len(items))))
        if lines:
            self._document.entries[place] = lines
        return items

    def _mapping(self, place: Place) -> dict[str, Any]:
        lines: dict[str, int] = {}
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key in self._children(place):
            if not isinstance(key, yaml.ScalarEvent):
                raise YamlError(_line(key), "a key must be text; put quotes around a value that starts with {{")
            if key.value in own:
                raise YamlError(_line(key), f"{key.value!r} is given twice; the first is in line {lines[key.value]}")
            lines[key.value] = _line(key)
            value = self._node(next(self._events), (*place, key.value))
            if key.value != "<<":
                own[key.value] = value
                continue
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    raise YamlError(_line(key), "<< merges mappings only")
                merged = other | merged
        if lines:
            self._document.entries[place] = lines
        return merged | own if merged else own

    def _scalar(self, event: yaml.ScalarEvent) -> Any:
        if "${" in event.value:
            return self._with_variables(event)
        if event.style or event.tag:  # such as !!str
            return str(event.value)
        return None if event.value in NULLS else Unquoted(event.value)


def _filled(environment: Mapping[str, str], keep_unset: bool, scalar: yaml.ScalarEvent) -> str:
    def value_of(found: re.Match[str]) -> str:
        if found["escaped"]:
            return found[0][1:]
        value = environment.get(found["name"])
        if found["default"] is not None:
            return value or found["default"]
        if value is None and keep_unset:
            return found[0]
        if value is None:
            raise YamlError(_line(scalar), f"the environment variable {found['name']} is not set")
        return value

    filled = _Filled(_VARIABLE.sub(value_of, scalar.value))
    filled.written = scalar.value
    return filled


def as_written(value: Any) -> Any:
    """With its variables back in place of their values."""
    if isinstance(value, dict):
        return {key: as_written(part) for key, part in value.items()}
    if isinstance(value, list):
        return [as_written(part) for part in value]
    return value.written if isinstance(value, _Filled) else value


def _unfilled(scalar: yaml.ScalarEvent) -> str:
    return str(scalar.value)


def _settled(value: Any, text_of: Callable[[yaml.ScalarEvent], str]) -> Any:
    if isinstance(value, dict):
        return {key: _settled(part, text_of) for key, part in value.items()}
    if isinstance(value, list):
        return [_settled(part, text_of) for part in value]
    return text_of(value) if isinstance(value, yaml.ScalarEvent) else value


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1
