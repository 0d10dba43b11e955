"""One test of one of an event's fields or labels, written as for Alertmanager: env!=prod, host=~"db-[0-9]+"."""

import re
from functools import lru_cache
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from .events import Event, Severity
from .kinds import KindIndex, is_pattern
from .regexes import MAX_SUBJECT, Outline, compiled_regex, regex_outlines

FIELDS = ("kind", "severity", "scope", "resource", "key")
LABEL = "labels."
MAX_LENGTH = 2000

_NAME = r'[^\s=!~<>"{},]+'
_MATCHER = re.compile(rf"({_NAME})\s*(=~|!~|!=|==?)\s*(.*)", re.S)
_QUOTED = re.compile(r"""(["'])((?:(?!\1)[^\\]|\\.)*)\1""", re.S)
_ANOTHER = re.compile(rf"[\s,]{_NAME}\s*(=|!=|!~|[<>]=)")
_STRAY = "=~`\u2018\u2019\u201c\u201d\u201e"  # at the start of a value: more of a sign, or a word processor's quote


class EventField(NamedTuple):
    """Where in an event a value is."""

    name: str
    is_label: bool = False

    def read(self, event: Event) -> str | None:
        return event.labels.get(self.name) if self.is_label else getattr(event, self.name)


KIND = EventField("kind")


class Matcher(NamedTuple):
    source: EventField
    sign: str
    value: str

    def fits(self, event: Event) -> bool:
        return self.accepts(self.source.read(event))

    def accepts(self, value: str | None) -> bool:
        """What is missing counts as empty, though `*` asks for something."""
        if "~" not in self.sign:
            is_same = self.value == "" if value is None else fits_text(self.source, self.value, value)
            return is_same == (self.sign == "=")
        return len(value := value or "") <= MAX_SUBJECT and compiled_regex(self.value)(value) == (self.sign == "=~")

    def outlines(self) -> list[Outline] | None:
        """Of all that it accepts. None if it accepts an event without the value, or says only what it refuses."""
        if "!" in self.sign or self.accepts(None):
            return None
        return regex_outlines(self.value) if self.sign == "=~" else [outline(self.source, self.value)]

    def __str__(self) -> str:
        name, is_label = self.source
        prefix = LABEL if is_label and (name in FIELDS or name.startswith(LABEL)) else ""
        is_plain = re.fullmatch(r"""[^\s"',]+""", self.value) and not _needs_quotes(self.sign, self.value)
        text = self.value if is_plain else '"' + re.sub(r'["\\]', r"\\\g<0>", self.value) + '"'
        return f"{prefix}{name}{self.sign}{text}"


@lru_cache(32768)
def parse_matcher(text: str) -> Matcher:
    """Raises ValueError."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a matcher can have {MAX_LENGTH} characters")
    if not (found := _MATCHER.fullmatch(text.strip())):
        raise ValueError("not a matcher: write a name, one of = != =~ !~, and a value, as in env!=prod")
    name, sign, value = found[1], found[2].replace("==", "="), found[3]
    if value.startswith(('"', "'")):
        if not (quoted := _QUOTED.fullmatch(value)):
            raise ValueError("the value's quotes do not pair up; write each matcher by itself")
        value = re.sub(rf"\\([{quoted[1]}\\])", r"\1", quoted[2])
    elif advice := _needs_quotes(sign, value):
        raise ValueError(f"{advice}; if the value is meant as it stands, put it in double quotes")
    source = EventField(name) if name in FIELDS else EventField(name.removeprefix(LABEL), True)
    if "~" in sign:
        compiled_regex(value)
    elif source == KIND and not is_pattern(value):
        raise ValueError("not a pattern: between dots, * stands for one whole part and a final > for the rest")
    elif source == EventField("severity"):
        value = severity_called(value).value
    return Matcher(source, sign, value)


def _needs_quotes(sign: str, value: str) -> str | None:
    """Taken as it stands, such a value would fit nothing, and so its negation everything."""
    if _ANOTHER.search(value):
        return "write each matcher by itself"
    if value.startswith(tuple(_STRAY)):
        return "the signs are = != =~ !~, and quotes are plain ones"
    if "~" not in sign and re.search("[,|]", value):
        return "for several values, write host=~a|b or host!~a|b"
    return None


MatcherText = Annotated[str, AfterValidator(lambda text: str(parse_matcher(text)))]


def severity_called(name: str) -> Severity:
    try:
        return Severity(name)
    except ValueError:
        raise ValueError(f"a severity is one of {', '.join(Severity)}; a label is {LABEL}severity") from None


def fits_text(source: EventField, pattern: str, value: str) -> bool:
    return bool(_kinds(pattern).find(value)) if source == KIND else fits_wildcard(pattern, value)


def fits_wildcard(pattern: str, value: str) -> bool:
    """`*` stands for anything, and no other character is special."""
    if "*" not in pattern:
        return pattern == value
    first, *middle, last = pattern.split("*")
    position, end = len(first), len(value) - len(last)
    if position > end or not value.startswith(first) or not value.endswith(last):
        return False
    for piece in middle:
        if (position := value.find(piece, position, end)) < 0:
            return False
        position += len(piece)
    return True


def outline(source: EventField, pattern: str) -> Outline:
    return tuple((pattern.replace(">", "*") if source == KIND else pattern).split("*"))


@lru_cache(32768)
def _kinds(pattern: str) -> KindIndex[bool]:
    return KindIndex([(pattern, True)])
