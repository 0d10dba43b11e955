"""JSON values as templates see them: read-only, and printed the way the producer wrote them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec

# The engine computes with 64-bit floats and 128-bit integers. This maps what it sees to what was written.
Spellings = dict[float, str]

_BACKSLASH = ord("\\")
_SQUARED, _NOT_A_MARK = bytes.maketrans(b"{}", b"[]"), bytes(set(range(256)) - set(b'{}[]"'))
_LONE_HALF = re.compile(rb"\\ud(?:[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..\\ud)[c-f]..)", re.I)


class Number(float):
    """A number that Python would print differently, such as 19.90 or 1e400."""

    __slots__ = ("text",)
    text: str


def _read_float(text: str) -> float:
    if repr(value := float(text)) == text:
        return value
    number = Number(value)
    number.text = text
    return number


def _unwrap(value: Any) -> Any:
    if isinstance(value, Number):
        return msgspec.Raw(value.text.encode())
    if isinstance(value, _View):
        return value._value
    if isinstance(value, str):
        return str.__str__(value)
    raise TypeError(f"{type(value).__name__} is not a JSON value")


_decode = msgspec.json.Decoder(float_hook=_read_float).decode
_decode_keeping_numbers = msgspec.json.Decoder(float_hook=msgspec.Raw).decode
encode = msgspec.json.Encoder(enc_hook=_unwrap).encode
encode_sorted = msgspec.json.Encoder(enc_hook=_unwrap, order="sorted").encode


def mend(json: bytes) -> bytes:
    """Swaps halves of surrogate pairs, which JSON allows and text cannot hold, for U+FFFD. Keeps offsets."""
    if _BACKSLASH not in json or (b"\\ud" not in json and b"\\uD" not in json):
        return json
    # No JSON holds a NUL, so two can stand in for an escaped backslash.
    mended, count = _LONE_HALF.subn(rb"\\ufffd", json.replace(b"\\\\", b"\0\0"))
    return mended.replace(b"\0\0", b"\\\\") if count and b"\0" not in json else json


def decode(json: bytes) -> Any:
    return _decode(mend(json))


def brackets(json: bytes) -> bytes:
    """A `[` and a `]` for each object and array, in their order. Far quicker than walking the decoded value."""
    if _BACKSLASH in json:
        json = json.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = json.translate(_SQUARED, _NOT_A_MARK).replace(b'""', b"")
    return b"".join(marks.split(b'"')[::2])


def canonical(json: bytes) -> bytes:
    """The same for any spacing, escaping and order of keys."""
    return encode_sorted(_decode_keeping_numbers(mend(json)))


def spell(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else encode(value).decode()


def as_written(value: Any, spellings: Spellings) -> str:
    """Like `spell`, for a value that has been through the engine, where 97.0 becomes 97."""
    return (type(value) in (int, float) and spellings.get(value)) or spell(value)


def respelt(value: Any, spellings: Spellings) -> Any:
    """A fraction that has been through the engine, with its spelling back. A whole number could be any that it made."""
    return _read_float(spellings[value]) if type(value) is float and value in spellings else value


def view(value: Any, spellings: Spellings) -> Any:
    """Templates may call any method of what they are given, so containers are wrapped."""
    kind = type(value)
    if kind is str:
        return value
    if kind is dict:
        return _ObjectView(value, spellings)
    if kind is list:
        return _ArrayView(value, spellings)
    if kind is float or kind is Number:
        spellings[value] = value.text if kind is Number else repr(value)
    elif kind is int and value.bit_length() > 127:
        return view(_read_float(str(value)), spellings)
    elif kind is int:
        spellings.pop(value, None)
    elif kind is datetime:
        return value.isoformat().replace("+00:00", "Z")
    return value


class _View:
    __slots__ = ("_missed", "_spellings", "_value")

    def __init__(self, value: Any, spellings: Spellings) -> None:
        self._value = value
        self._spellings = spellings
        self._missed: str | None = None

    def __len__(self) -> int:
        return len(self._value)

    def __repr__(self) -> str:
        return spell(self._value)


@Sequence.register
class _ArrayView(_View):
    __slots__ = ()

    def __getitem__(self, index: int) -> Any:
        return view(self._value[index], self._spellings)


@Mapping.register
class _ObjectView(_View):
    __slots__ = ()

    def __getitem__(self, key: str) -> Any:
        if key not in self._value:
            self._missed = key
        return view(self._value[key], self._spellings)

    def __iter__(self) -> Iterator[str]:
        yield from self._value

    def __getattr__(self, name: str) -> Any:
        # The engine tries a missing key as an attribute next. `data.items` is then missing, not a method.
        missed, self._missed = self._missed, None
        if name != missed:
            match name:
                case "get":
                    return lambda key, default=None: view(self._value.get(key, default), self._spellings)
                case "keys":
                    return lambda: list(self)
                case "values":
                    return lambda: [self[key] for key in self]
                case "items":
                    return lambda: [(key, self[key]) for key in self]
        raise AttributeError(name)
