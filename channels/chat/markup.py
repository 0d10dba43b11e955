"""Reads an author's Markdown, or one of its relatives, into spans. What is not understood stays as text."""

import html
import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from .spans import Span, joined

Reader = Callable[[Span], Iterable[Span]]

CODE, FENCE = "`", "```"
INLINE_CODE = r"`[^`\n]+`"
FENCED_CODE = r"```(?s:.+?)```"
EMOJI = r"(?<![\w\0]):[a-z0-9_+\0-]+:(?![\w\0])"

_WORD = r"(?:[^\W_]|\0)"  # a value counts as a word, so that `{{ a }}_{{ b }}_{{ c }}` is not in italics
_URL = r"\bhttps?://[^\s<>]+"
_START = r"[!-/:-@\[-`{-~h]"  # of any pattern; trying them all at each character takes five times as long
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")
_PLAIN = r"[^\n!-/:-@\[-`{-~]++"
_LANGUAGE = re.compile(r"([\w+#.-]{0,32})\n")


def as_it_is(span: Span) -> Iterable[Span]:
    return (span,)


def split(span: Span, pattern: re.Pattern[str]) -> Iterator[tuple[Span, re.Match[str] | None]]:
    """By turns, the text between the author's uses of a pattern, and each use with its match."""
    done = 0
    for found in pattern.finditer(span.own):
        yield span[done : found.start()], None
        yield span[found.start() : found.end()], found
        done = found.end()
    yield span[done:], None


def unescaped(span: Span) -> Span:
    """With the author's `&lt;` and its like decoded."""
    return joined([part.showing(html.unescape(part.text)) if found else part for part, found in split(span, _ENTITY)])


class Syntax:
    """`atoms` are patterns with no other markup inside, and `marks` go on both sides of what they style.

    Every pattern starts with ASCII punctuation, and gives up at the next place where it could start, which keeps
    reading linear.
    """

    def __init__(
        self,
        atoms: Mapping[str, Reader],
        marks: Iterable[str] = (),
        *,
        inside_words: Iterable[str] = (),
        text: Reader = as_it_is,
    ) -> None:
        atom = "|".join(atoms)
        rules = dict(atoms)
        for mark in sorted({*marks, *inside_words}, key=len, reverse=True):
            rules[_between(mark, atom, mark in inside_words)] = self._styler(mark)
        if marks or inside_words:
            rules[_URL] = text
        self._pattern = re.compile(f"(?={_START})(?:{'|'.join(f'({pattern})' for pattern in rules)})")
        self._readers, self._text = list(rules.values()), text

    def read(self, span: Span) -> Iterator[Span]:
        for part, found in split(span, self._pattern):
            yield from (self._readers[found.lastindex - 1] if found and found.lastindex else self._text)(part)

    def _styler(self, mark: str) -> Reader:
        def read(span: Span) -> Iterable[Span]:
            return self._text(span) if mark in span.styles else self.read(span[len(mark) : -len(mark)].styled(mark))

        return read


def _between(mark: str, atom: str, inside_words: bool) -> str:
    mark, edge = re.escape(mark), re.escape(mark[0])
    if inside_words:
        return rf"{mark}(?=\S)(?:{_PLAIN}|{atom}|(?!{mark}).)++(?<=\S){mark}"
    inner = rf"(?:{_PLAIN}|{atom}|(?<={_WORD}){mark}(?={_WORD})|(?!{mark}).)++"
    return rf"(?<!{_WORD})(?<!{edge}){mark}(?=\S){inner}(?<=\S){mark}(?!{_WORD})"


def inline_code(span: Span) -> Iterable[Span]:
    return (span[1:-1].styled(CODE),)


def markdown(atoms: Mapping[str, Reader], marks: Iterable[str] = ()) -> Syntax:
    """What Discord and Teams have in common, and whatever one of them adds. A fence's style ends in its language."""

    def fenced(span: Span) -> Iterable[Span]:
        code = span[3:-3]
        language = _LANGUAGE.match(code.own)
        code = code[language.end() if language else 0 : -1 if code.own.endswith("\n") else None]
        return (code.styled(FENCE + (language[1] if language else "")),)

    def link(span: Span) -> Iterable[Span]:
        middle = span.own.index("](")
        label, target = span[1:middle], span[middle + 2 : -1]
        target = target[1:-1] if target.own.startswith("<") and target.own.endswith(">") else target
        if target.url is None:
            return (span,)
        return syntax.read(label.linking(target.url)) if label.text.strip() else (target.linking(target.url),)

    def angled(span: Span) -> Iterable[Span]:
        return (span[1:-1].linking(url),) if (url := span[1:-1].url) else (span,)

    common: dict[str, Reader] = {
        r"\\[!-/:-@\[-`{-~]": lambda span: (span.showing(span.text[1]),),
        FENCED_CODE: fenced,
        INLINE_CODE: inline_code,
        r"\[[^\[\]\n]*\]\((?:[^\s()]|\([^\s()]*\))*+\)": link,
        r"<(?:https?://|\0)[^\s<>|]*>": angled,
    }
    syntax = Syntax({**common, **atoms}, ("_", "__"), inside_words=("*", "**", "***", "~~", *marks))
    return syntax
