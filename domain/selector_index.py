"""Finds the selectors that fit an event, and looks at few of the others.

Each is filed under a text that an event must have in order to fit it: a whole value, or its start, its end or a few
characters within. Of those, it takes the one that the fewest others could take. A crowd under one text is filed again
by what else its selectors ask.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

from .events import Event
from .matchers import EventField, outline
from .matching import Selector
from .regexes import Outline

T = TypeVar("T")

_FEW = 2  # selectors that are quicker tried than filed
_SNIPPET = 4  # characters
_MAX_COPIES = 64  # of a selector with several choices, past which it is not filed again
_MAX_DEPTH = 4

_Span = tuple[int | None, int | None]  # of a value, as in a slice
_Clue = tuple[EventField, _Span | None, str]  # with no span, the text can be anywhere
_Demand = list[list[_Clue]]  # an event that meets it has all the clues of one of these lists


class _Entry(NamedTuple):
    number: int
    demands: list[_Demand]
    copies: int = 1


class SelectorIndex(Generic[T]):
    def __init__(self, entries: Iterable[tuple[Selector, T]]) -> None:
        self._entries = list(entries)
        self._root = _Node([_Entry(n, list(_demands(selector))) for n, (selector, _) in enumerate(self._entries)], 0)

    def find(self, event: Event) -> list[T]:
        """In the order in which they were given."""
        if not (entries := self._entries):
            return []
        numbers: set[int] = set()
        self._root.gather(event, numbers)
        return [entries[n][1] for n in sorted(numbers) if entries[n][0].fits(event)] if numbers else []


class _Node:
    __slots__ = ("_fields", "_labels", "_unfiled")

    def __init__(self, entries: list[_Entry], depth: int) -> None:
        self._fields: dict[str, _Drawer] = {}
        self._labels: dict[str, _Drawer] = {}
        if len(entries) <= _FEW or depth == _MAX_DEPTH:
            self._unfiled = [entry.number for entry in entries]
            return
        self._unfiled = [entry.number for entry in entries if not entry.demands]
        for ((name, is_label), span, text), crowd in _filed([entry for entry in entries if entry.demands]).items():
            drawers = self._labels if is_label else self._fields
            if name not in drawers:
                drawers[name] = _Drawer()
            drawers[name].add(span, text, _Node(crowd, depth + 1))

    def gather(self, event: Event, numbers: set[int]) -> None:
        if self._unfiled:
            numbers.update(self._unfiled)
        for name, drawer in self._fields.items():
            if (value := getattr(event, name)) is not None:
                drawer.gather(value, event, numbers)
        if self._labels:
            for name, value in event.labels.items():
                if name in self._labels:
                    self._labels[name].gather(value, event, numbers)


class _Drawer:
    """What is filed under one field or label."""

    __slots__ = ("_by_snippet", "_by_span", "_lengths")

    def __init__(self) -> None:
        self._by_span: dict[_Span, dict[str, _Node]] = {}
        self._by_snippet: dict[str, _Node] = {}
        self._lengths: set[int] = set()

    def add(self, span: _Span | None, text: str, node: _Node) -> None:
        if span is None:
            self._by_snippet[text] = node
            self._lengths.add(len(text))
        else:
            self._by_span.setdefault(span, {})[text] = node

    def gather(self, value: str, event: Event, numbers: set[int]) -> None:
        for (start, end), nodes in self._by_span.items():
            if (node := nodes.get(value[start:end])) is not None:
                node.gather(event, numbers)
        if nodes := self._by_snippet:
            is_short = len(value) < len(nodes)
            for text in {s for n in self._lengths for s in _snippets(value, n) if s in nodes} if is_short else nodes:
                if text in value:
                    nodes[text].gather(event, numbers)


def _filed(entries: list[_Entry]) -> dict[_Clue, list[_Entry]]:
    uses = Counter(clue for entry in entries for demand in entry.demands for clues in demand for clue in clues)
    filed: dict[_Clue, list[_Entry]] = defaultdict(list)
    for number, demands, copies in entries:
        rarest = [{min(clues, key=uses.__getitem__) for clues in demand} for demand in demands]
        crowds = [sum(map(uses.__getitem__, clues)) for clues in rarest]
        best = crowds.index(min(crowds))
        copies *= len(rarest[best])
        rest = _Entry(number, demands[:best] + demands[best + 1 :] if copies <= _MAX_COPIES else [], copies)
        for clue in rarest[best]:
            filed[clue].append(rest)
    return filed


def _demands(selector: Selector) -> Iterator[_Demand]:
    for source, patterns in selector.choices():
        yield [_clues(source, outline(source, pattern)) for pattern in patterns]
    for matcher in selector.parsed_matchers:
        if (outlines := matcher.outlines()) is not None:
            yield [_clues(matcher.source, one) for one in outlines]


def _clues(source: EventField, texts: Outline) -> list[_Clue]:
    if len(texts) == 1:
        return [(source, (None, None), texts[0])]
    first, *middle, last = texts
    clues: list[_Clue] = [(source, (0, len(first)), first), (source, (-len(last), None), last)]
    clues += ((source, None, snippet) for text in middle for snippet in _snippets(text, min(len(text), _SNIPPET)))
    return [clue for clue in clues if clue[2]] or clues[:1]


def _snippets(text: str, length: int) -> list[str]:
    return [text[start : start + length] for start in range(len(text) - length + 1)]
