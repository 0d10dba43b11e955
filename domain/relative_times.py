"""Keeps "in 2 hours" true in a message that waits.

Such a message is worded twice: as usual, and with marks in place of those times. Sending fills the marks in.
"""

import html
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cache

from msgspec import structs

from .localising import MARK_DIGITS, MARK_LETTERS, RelativeTime
from .messages import Content, Marked
from .templating import Text

_CASES: tuple[Callable[[str], str], ...] = (str, str.upper, str.lower, str.capitalize, str.title)
_CASE_OF = {case(MARK_LETTERS): case for case in _CASES}
_MARK = re.compile(rf"({'|'.join(_CASE_OF)})([0-9]{{{MARK_DIGITS}}})")


def as_of(content: Content, now: datetime) -> Content:
    """As it reads if it is sent now."""
    if (marked := content.marked) is None:
        return content
    times = {time.number: time for time in marked.times}

    @cache
    def words(letters: str, number: str) -> str:
        return _CASE_OF[letters](times[number].words(now)) if number in times else letters + number

    def filled(text: Text | None) -> Text:
        return tuple(_MARK.sub(lambda mark: words(*mark.groups()), piece) for piece in text or ())

    page = marked.html and _MARK.sub(lambda mark: html.escape(words(*mark.groups())), marked.html)
    return _over(content, filled(marked.subject), filled(marked.body), page)


def showing_marks(content: Content) -> Content:
    marked = content.marked
    return _over(content, marked.subject, marked.body, marked.html) if marked else content


def _over(content: Content, subject: Text | None, body: Text | None, page: str | None) -> Content:
    return Content(subject or content.subject, body or content.body, page or content.html, content.link)


def times_in(contents: Iterable[Content]) -> list[RelativeTime]:
    return [time for content in contents if content.marked for time in content.marked.times]


def with_marks(content: Content, twin: Content, times: Iterable[RelativeTime], at: datetime) -> Content:
    """`twin` is the same wording with marks, and `at` is when the two read alike.

    A part in which they do not keeps its words: its template has rewritten the filter's text, or a value spells a mark.
    """
    times = tuple(dict.fromkeys(times))
    trial = as_of(Content(marked=Marked(times, twin.subject, twin.body, twin.html)), at)
    counted = {
        name: getattr(twin, name)
        for name in ("subject", "body", "html")
        if getattr(trial, name) == getattr(content, name) != getattr(twin, name)
    }
    return structs.replace(content, marked=Marked(times, **counted) if counted else None)
