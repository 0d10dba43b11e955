"""Gives a rendering its reader's strings, and their way of writing dates and numbers."""

import hashlib
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from . import values
from .addresses import Channel
from .allowance import Allowance
from .catalogue import Tenant
from .events import Event
from .locales import fallbacks
from .reasons import Reason, Refusal
from .templating import Program, Text, Variables, compiled

if TYPE_CHECKING:
    from .formats import Formats

READER_VARIABLES = ("locale", "timezone")
MAX_STEPS = 10_000  # for one message. The engine's fuel does not see what a filter or a string costs.
# Starts a mark. Each filter that changes the case of letters leaves it different.
MARK_LETTERS = "xQ xq"
MARK_DIGITS = 20

_AT_ONCE = timedelta(minutes=1)  # or the moment that routing takes would make "in 60 minutes" of "in 1 hour"
_MAX_REMEMBERED = 2000  # dates and numbers, and as many strings
_MAX_PLAIN = 200  # characters
# What the engine does not see, as so many of its instructions.
_FORMAT_WORK, _STRING_WORK = 100, 30
_STRING_FUEL = 50  # which that covers
_ON_THE_CLOCK = frozenset(("date", "time", "datetime", "relative"))
_PLAIN_SPACES = str.maketrans("\u00a0\u202f", "  ")  # one of these would more than halve what an SMS holds


class RelativeTime(Struct, frozen=True, array_like=True):
    """A use of `relative` that counts from when its message is sent."""

    value: bytes  # JSON
    locale: str
    zone: str
    channel: Channel
    origin: datetime  # when the message was meant to go

    @property
    def number(self) -> str:
        """That its mark has."""
        digest = hashlib.blake2b(values.encode(self), digest_size=8).digest()
        return f"{int.from_bytes(digest):0{MARK_DIGITS}}"

    def words(self, now: datetime) -> str:
        from .formats import Formats

        origin = self.origin if abs(now - self.origin) < _AT_ONCE else now
        return _spaced(Formats(self.locale, self.zone, origin).relative(values.decode(self.value)), self.channel)


def _spaced(text: str, channel: Channel) -> str:
    return text.translate(_PLAIN_SPACES) if channel is Channel.SMS else text


def _is_plain(value: Any) -> bool:
    """Small, and written like anything that equals it, as 1 and 1.0 are not."""
    return type(value) is int or (type(value) is str and len(value) <= _MAX_PLAIN)


class _Names(Mapping[str, Any]):
    """Adds the reader's to a rendering's variables."""

    def __init__(self, names: Mapping[str, Any], localising: "Localising") -> None:
        self._names, self._localising = names, localising

    def __getitem__(self, name: str) -> Any:
        is_readers = name in READER_VARIABLES and name not in self._names
        return getattr(self._localising, name) if is_readers else self._names[name]

    def __iter__(self) -> Iterator[str]:
        return iter({*self._names, *READER_VARIABLES})

    def __len__(self) -> int:
        return len({*self._names, *READER_VARIABLES})


class Localising:
    """For one event, and all its readers who have the same locale and zone."""

    def __init__(
        self, tenant: Tenant, event: Event, locale: str, zone: str, channel: Channel, allowance: Allowance
    ) -> None:
        self._tenant, self._event, self.locale, self._zone, self._channel = tenant, event, locale, zone, channel
        self._written: dict[str, str] = {}  # messages that greet each reader by name still have the same dates
        self._rendered: dict[Hashable, tuple[Text, bool, int]] = {}  # with whether it needed the zone, and its steps
        self._allowance, self._is_in_string = allowance, False
        self._earlier_steps = 0  # of the event's other messages
        self._marked: dict[RelativeTime, None] | None = None
        self.needed_zone = self.needed_time = False

    @property
    def timezone(self) -> str:
        self.needed_zone = True
        return self._zone

    def begin(self, names: Mapping[str, Any]) -> Variables:
        """Starts on another message."""
        self._earlier_steps, self.needed_zone, self.needed_time = self._allowance.steps, False, False
        return Variables(_Names(names, self), self)

    @property
    def origin(self) -> datetime:
        return self._event.send_at or self._event.time

    @contextmanager
    def marking(self) -> Iterator[Mapping[RelativeTime, None]]:
        """For a second rendering of the same message, with a mark in place of each of these times."""
        self._earlier_steps, self._marked = self._allowance.steps, {}
        try:
            yield self._marked
        finally:
            self._marked = None

    def render_once(self, program: Program, variables: Variables) -> Text:
        """For a part that does not use `person`, though another part of the message may."""
        return self._once(program, lambda: self._allowance.render(program, variables))

    def _once(self, key: Hashable, render: Callable[[], Text]) -> Text:
        if known := self._rendered.get(key):
            text, needed_zone, steps = known
            self.needed_zone |= needed_zone
            self._count(steps)
            return text
        zone_before, time_before, steps = self.needed_zone, self.needed_time, self._allowance.steps
        self.needed_zone = self.needed_time = False
        try:
            text = render()
            if not self.needed_time and len(self._rendered) < _MAX_REMEMBERED:  # a time is rendered with marks too
                self._rendered[key] = text, self.needed_zone, self._allowance.steps - steps
        finally:
            self.needed_zone |= zone_before
            self.needed_time |= time_before
        return text

    def format(self, name: str, value: Any, *arguments: Any, **options: Any) -> str:
        self._count(1)
        self.needed_zone |= name in _ON_THE_CLOCK
        text = self._write(name, value, arguments, options)  # for a mark too, so that each stands for a real time
        if name == "relative" and all(to is None for to in (*arguments, *options.values())):
            self.needed_time = True
            if self._marked is not None:
                time = RelativeTime(values.encode(value), self.locale, self._zone, self._channel, self.origin)
                self._marked[time] = None
                return MARK_LETTERS + time.number
        return text

    def _write(self, name: str, value: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> str:
        if (text := self._written.get(call := repr((name, value, arguments, options)))) is not None:
            return text
        self._allowance.spend(_FORMAT_WORK)
        try:
            text = _spaced(getattr(self._formats, name)(value, *arguments, **options), self._channel)
        except ValueError as error:
            raise Refusal(Reason.TEMPLATE_ERROR, f"{name}: {error}") from None
        except TypeError:
            raise Refusal(Reason.TEMPLATE_ERROR, f"{name}: it does not take those arguments") from None
        if len(self._written) < _MAX_REMEMBERED:
            self._written[call] = text
        return text

    def translate(self, key: Any, arguments: Mapping[str, Any], *, html: bool) -> Text | None:
        """None if no bundle has the key."""
        if self._is_in_string:
            raise Refusal(Reason.TEMPLATE_ERROR, "a string cannot call t()")
        for tag in fallbacks(self.locale, self._tenant.locale) if isinstance(key, str) else ():
            if (bundle := self._tenant.locales.get(tag)) and (string := bundle.strings.get(key)) is not None:
                try:
                    source = string if isinstance(string, str) else _form(string, tag, arguments.get("count"))
                    fill = partial(self._fill, source, arguments, html)
                    is_plain = all(map(_is_plain, arguments.values()))
                    return self._once((source, html, *arguments.items()), fill) if is_plain else fill()
                except Refusal as refusal:
                    raise Refusal(refusal.reason, f"string {key} of {tag}: {refusal.detail}") from None
        return None

    def _fill(self, source: str, arguments: Mapping[str, Any], html: bool) -> Text:
        program = compiled(source, html=True) if html else compiled(source)
        variables, self._is_in_string = Variables(_Names(arguments, self), self), True
        try:
            text = self._allowance.render(program, variables, _STRING_FUEL)
        finally:
            self._is_in_string = False
        self._count(steps := 1 + len(program.tags) // 100 + sum(map(len, text)) // 1000)
        self._allowance.spend(steps * _STRING_WORK)
        return text

    def _count(self, steps: int) -> None:
        self._allowance.steps += steps
        if self._allowance.steps - self._earlier_steps > MAX_STEPS:
            raise Refusal(Reason.TEMPLATE_ERROR, f"a message can have {MAX_STEPS} strings, dates and numbers")

    @cached_property
    def _formats(self) -> "Formats":
        from .formats import Formats

        return Formats(self.locale, self._zone, self.origin)


def _form(forms: Mapping[str, str], locale: str, count: Any) -> str:
    """By the rules of the bundle's own language, which need not be the reader's."""
    from .formats import decimal, plural_form

    if count is None:
        raise Refusal(Reason.MISSING_VARIABLE, "count is missing")
    try:
        number = decimal(count)
    except ValueError as error:
        raise Refusal(Reason.TEMPLATE_ERROR, f"count: {error}") from None
    exact = f"={int(number)}" if number == int(number) else ""
    return next(forms[form] for form in (exact, plural_form(number, locale), "other") if form in forms)
