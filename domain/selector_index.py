"""Finds the selectors that fit an event, and looks at few of the others.

Each is filed under a text that an event must have in order to fit it: a whole value, or its start, its end or a few
characters within. Of those, it takes the one that the fewest others could take. A crowd under one text is filed again
by what else its selectors ask.

An index never changes. Its successor shares all that a change leaves alone.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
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
        self._entries: dict[int, tuple[Selector, T]] = {}
        self._root = _Node()
        self._change(dict(enumerate(entries)))

    def after(self, changes: Mapping[int, tuple[Selector, T] | None]) -> "SelectorIndex[T]":
        """Each takes the place of any with its number, and None only removes. Those given at first count from 0."""
        successor = SelectorIndex[T](())
        successor._entries, successor._root = self._entries.copy(), self._root
        successor._change(changes)
        return successor

    def _change(self, changes: Mapping[int, tuple[Selector, T] | None]) -> None:
        gone = [number for number in changes if self._entries.pop(number, None)]
        new = {number: entry for number, entry in changes.items() if entry}
        self._entries |= new
        self._root = self._root.after(gone, [_Entry(n, list(_demands(entry[0]))) for n, entry in new.items()], 0)

    def find(self, event: Event) -> list[T]:
        """In the order of their numbers."""
        if not (entries := self._entries):
            return []
        numbers: set[int] = set()
        self._root.gather(event, numbers)
        return [entries[n][1] for n in sorted(numbers) if entries[n][0].fits(event)] if numbers else []


class _Node:
    __slots__ = ("_fields", "_filed", "_labels", "_unfiled")

    def __init__(self) -> None:
        self._fields: dict[str, _Drawer] = {}
        self._labels: dict[str, _Drawer] = {}
        self._filed: dict[int, tuple[_Clue, ...]] = {}  # these two by number
        self._unfiled: dict[int, _Entry] = {}

    def __len__(self) -> int:
        return len(self._filed) + len(self._unfiled)

    def after(self, gone: Iterable[int], new: Iterable[_Entry], depth: int) -> "_Node":
        node = _Node()
        node._fields, node._labels = self._fields.copy(), self._labels.copy()
        node._filed, node._unfiled = self._filed.copy(), self._unfiled.copy()
        leaving, coming = defaultdict[_Clue, list[int]](list), defaultdict[_Clue, list[_Entry]](list)
        for number in gone:
            node._unfiled.pop(number, None)
            for clue in node._filed.pop(number, ()):
                leaving[clue].append(number)
        node._unfiled.update((entry.number, entry) for entry in new)
        if len(node) > _FEW and depth < _MAX_DEPTH:
            for clues, rest in _places([entry for entry in node._unfiled.values() if entry.demands], self._under):
                del node._unfiled[rest.number]
                node._filed[rest.number] = clues
                for clue in clues:
                    coming[clue].append(rest)
        own: dict[EventField, _Drawer] = {}
        for clue in leaving.keys() | coming.keys():
            (name, is_label), span, text = clue
            drawers = node._drawers(is_label)
            if (drawer := own.get(clue[0])) is None:
                drawer = own[clue[0]] = drawers[name] = drawers[name].copy() if name in drawers else _Drawer()
            drawer.put(span, text, drawer.get(span, text).after(leaving.get(clue, ()), coming.get(clue, ()), depth + 1))
        for (name, is_label), drawer in own.items():
            if drawer.is_empty:
                del node._drawers(is_label)[name]
        return node

    def _drawers(self, is_label: bool) -> "dict[str, _Drawer]":
        return self._labels if is_label else self._fields

    def _under(self, clue: _Clue) -> int:
        (name, is_label), span, text = clue
        drawer = self._drawers(is_label).get(name)
        return len(drawer.get(span, text)) if drawer else 0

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


_NOTHING = _Node()


class _Drawer:
    """What is filed under one field or label."""

    __slots__ = ("_by_snippet", "_by_span", "_lengths")

    def __init__(self) -> None:
        self._by_span: dict[_Span, dict[str, _Node]] = {}
        self._by_snippet: dict[str, _Node] = {}
        self._lengths: set[int] = set()

    @property
    def is_empty(self) -> bool:
        return not (self._by_span or self._by_snippet)

    def copy(self) -> "_Drawer":
        other = _Drawer()
        other._by_span = {span: nodes.copy() for span, nodes in self._by_span.items()}
        other._by_snippet, other._lengths = self._by_snippet.copy(), self._lengths.copy()
        return other

    def get(self, span: _Span | None, text: str) -> _Node:
        return (self._by_snippet if span is None else self._by_span.get(span, {})).get(text, _NOTHING)

    def put(self, span: _Span | None, text: str, node: _Node) -> None:
        """An empty node takes the text out."""
        nodes = self._by_snippet if span is None else self._by_span.setdefault(span, {})
        nodes[text] = node
        if not node:
            del nodes[text]
        if span is None:
            self._lengths.add(len(text))
        elif not nodes:
            del self._by_span[span]

    def gather(self, value: str, event: Event, numbers: set[int]) -> None:
        for (start, end), nodes in self._by_span.items():
            if (node := nodes.get(value[start:end])) is not None:
                node.gather(event, numbers)
        if nodes := self._by_snippet:
            is_short = len(value) < len(nodes)
            for text in {s for n in self._lengths for s in _snippets(value, n) if s in nodes} if is_short else nodes:
                if text in value:
                    nodes[text].gather(event, numbers)


def _places(entries: list[_Entry], filed_under: Callable[[_Clue], int]) -> Iterator[tuple[tuple[_Clue, ...], _Entry]]:
    """For each, the clues to file it under, and what it then still asks."""
    uses = Counter(clue for entry in entries for demand in entry.demands for clues in demand for clue in clues)
    for clue in uses:
        uses[clue] += filed_under(clue)
    for number, demands, copies in entries:
        rarest = [{min(clues, key=uses.__getitem__) for clues in demand} for demand in demands]
        crowds = [sum(map(uses.__getitem__, clues)) for clues in rarest]
        best = crowds.index(min(crowds))
        copies *= len(rarest[best])
        rest = demands[:best] + demands[best + 1 :] if copies <= _MAX_COPIES else []
        yield tuple(rarest[best]), _Entry(number, rest, copies)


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
