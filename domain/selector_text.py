"""A selector as the words of a command line: disk.* host=db-1 host=db-2 env!=test severity<=warning."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from .matchers import EventField, Matcher, parse_matcher, severity_called

_BOUNDS = {">=": "min_severity", "<=": "max_severity"}
_BOUND = re.compile(r"severity\s*([<>]=)(.*)")
_IN_QUOTES = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_IN_BRACES = re.compile(rf"(?:{_IN_QUOTES}|[^,])+")
_SPACED_SIGN = r"(?<=\S) +(?:[=!]~|[!<>=]?=) +"
_WORD = re.compile(
    rf"({_IN_QUOTES})(?!\S)"
    rf"""|\{{(?:{_IN_QUOTES}|[^{{}}"'])*\}}(?!\S)"""
    rf"|(?:(?:[=~]|{_SPACED_SIGN}){_IN_QUOTES}|{_SPACED_SIGN}|\S)+"
)


def split_words(line: str) -> list[str]:
    """Quotes around a word go, as in a shell. A value's own quotes stay, and so does a regular expression's \\d."""
    return [word[1][1:-1] if word[1] else word[0].removesuffix(",") for word in _WORD.finditer(line)]


def selector_fields(words: Iterable[str]) -> dict[str, Any]:
    """A name that is given with = more than once can have any of those values. Raises ValueError."""
    fields: dict[str, Any] = {}
    for text in (text.strip() for word in words for text in _unbraced(word.strip())):
        if bound := _BOUND.fullmatch(text):
            fields[_BOUNDS[bound[1]]] = severity_called(bound[2]).value
            continue
        if text.startswith(("severity<", "severity>")):
            raise ValueError("a severity is compared with <= or >=")
        matcher = parse_matcher(text if re.search("[=~!]", text) else f"kind={text}")
        name, is_label = matcher.source
        if matcher.sign != "=" or not matcher.value or matcher.source == EventField("severity"):
            fields.setdefault("matchers", []).append(str(matcher))
        else:
            (fields.setdefault("labels", {}) if is_label else fields).setdefault(name, []).append(matcher.value)
    return fields


def selector_words(fields: dict[str, Any]) -> Iterator[str]:
    choices = [(EventField(name), fields.get(name, ())) for name in ("kind", "scope", "resource", "key")]
    choices += ((EventField(name, True), values) for name, values in fields.get("labels", {}).items())
    yield from (str(Matcher(source, "=", value)) for source, values in choices for value in values)
    yield from (f"severity{sign}{fields[name]}" for sign, name in _BOUNDS.items() if name in fields)
    yield from fields.get("matchers", ())


def _unbraced(word: str) -> list[str]:
    """Prometheus and Alertmanager show matchers as {a="1", b="2"}."""
    is_braced = word.startswith("{") and word.endswith("}")
    return list(filter(str.strip, _IN_BRACES.findall(word[1:-1]))) if is_braced else [word]
