"""A message as runs of styled text.

The author's markup is read into spans, the spans are shortened, and only then are they written in the provider's
form. So a value is never taken for markup, and a cut never leaves any open.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from urllib.parse import quote

from msgspec import Struct, structs

from ...domain.addresses import is_web_url
from ...domain.fitting import ELLIPSIS
from ...domain.messages import ACK_URL
from ...domain.offers import Offer
from ...domain.own_links import starts_a_url
from ...domain.templating import Text

HOLE = "\0"  # no template can contain it

_MAX_LINK = 2000
_MAX_VALUE = 32_000  # more than any chat shows, so the rest is not worth reading
_MAX_PLACES = 4  # for the link that answers an incident
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*://|mailto:|tel:)(?=.)", re.I)
_SCHEMES_OF_VALUES = ("http://", "https://", "mailto:", "tel:")  # an app's own, such as tg://, can mention someone
_UNSAFE_IN_URL = re.compile(r'[\s\x00-\x1f\x7f<>|"\\`^{}]')
_BARE_URL = re.compile(r"\bhttps?://[^\s<>\x00-\x1f\x7f]+", re.I)


class Span(Struct, frozen=True):
    text: str
    own: str  # what the author wrote of `text`, with a HOLE for each other character: markup is looked for here
    styles: tuple[str, ...] = ()  # from the outermost in, each as the markup that opens it
    link: str | None = None
    token: bool = False  # the provider's own syntax for something, such as a mention

    @classmethod
    def of(cls, text: Text) -> "Span":
        pieces, own = list(text), list(text)
        pieces[1::2] = values = [value[:_MAX_VALUE] for value in text[1::2]]
        own[1::2] = [HOLE * len(value) for value in values]
        return cls("".join(pieces), "".join(own))

    def __getitem__(self, part: slice) -> "Span":
        return Span(self.text[part], self.own[part], self.styles, self.link, self.token)

    def is_inserted(self, index: int) -> bool:
        return self.own[index] == HOLE

    def styled(self, style: str) -> "Span":
        return structs.replace(self, styles=(*self.styles, style))

    def showing(self, text: str) -> "Span":
        """Other text in the same style, which counts as a value."""
        return Span(text, HOLE * len(text), self.styles, self.link)

    def linking(self, url: str | None) -> "Span":
        return structs.replace(self, link=url)

    def as_token(self) -> "Span":
        return structs.replace(self, token=True)

    @property
    def is_bare_url(self) -> bool:
        return bool(self.link and _BARE_URL.fullmatch(self.text)) and self.link == _encoded(self.text)

    @property
    def url(self) -> str | None:
        """The text as the target of a link, if it can be one."""
        url = _encoded(self.text.strip())
        if len(url) > _MAX_LINK or not (scheme := _SCHEME.match(url)):
            return None
        if scheme[0].lower() in ("http://", "https://"):
            return url if is_web_url(url) else None
        return url if scheme[0].lower() in _SCHEMES_OF_VALUES or self.own.lstrip().startswith(scheme[0]) else None


def _encoded(url: str) -> str:
    return _UNSAFE_IN_URL.sub(lambda unsafe: quote(unsafe[0]), url)


def shown(spans: Iterable[Span]) -> str:
    return "".join([span.text for span in spans])


def joined(spans: Sequence[Span]) -> Span:
    """In the style of the first."""
    return structs.replace(spans[0], text=shown(spans), own="".join([span.own for span in spans]))


def merged(spans: Iterable[Span]) -> Iterator[Span]:
    """With no empty spans, and no two alike side by side."""
    filled = (span for span in spans if span.text)
    for (_, _, token), group in groupby(filled, lambda span: (span.styles, span.link, span.token)):
        alike = list(group)
        yield from alike if token else [joined(alike)]


def with_bare_urls(spans: Iterable[Span], unless: Callable[[Span], bool] = lambda _: False) -> Iterator[Span]:
    """Makes a link of each URL in the text, whoever wrote it."""
    for span in merged(spans):
        done = 0
        for found in () if span.link or span.token or unless(span) else _BARE_URL.finditer(span.text):
            start, end = found.start(), found.start() + len(_without_punctuation(found[0]))
            if url := span[start:end].url:
                yield from (span[done:start], span[start:end].linking(url))
                done = end
        yield span[done:]


def _without_punctuation(url: str) -> str:
    """The sentence's own: a bracket or quote at the end belongs to the URL only if the URL opens one."""
    if url[-1].isalnum():
        return url
    counts = Counter(url)
    strays = {closer: counts[closer] - counts[opener] for opener, closer in ("()", "[]", "{}")}
    strays |= {mark: counts[mark] % 2 for mark in "'\""} | dict.fromkeys(".,;:!?", len(url))
    end = len(url)
    while strays.get(last := url[end - 1], 0) > 0:
        strays[last] -= 1
        end -= 1
    return url[:end]


def fit_spans(
    spans: Iterable[Span], longest: int, fits: Callable[[list[Span]], bool], if_blank: str, offer: Offer | None = None
) -> tuple[list[Span], bool]:
    """As much as `fits`, up to `longest` characters, and whether that is less than all. No chat takes a blank."""
    if offer:
        return _with_offer(list(merged(spans)), longest, fits, if_blank, offer)
    kept, length = [], 0
    for span in merged(spans):
        kept.append(span)
        if (length := length + len(span.text)) > longest:
            break
    else:
        if not any(character.isprintable() and character != " " for character in shown(kept)):
            return fit_spans([Span.of(("", if_blank))], longest, fits, ELLIPSIS)
        if fits(kept):
            return kept, False
    most = bisect_left(range(min(length, longest)), True, lo=1, key=lambda n: not fits(_shortened(kept, n))) - 1
    return _shortened(kept, most), True


def _with_offer(
    spans: list[Span], longest: int, fits: Callable[[list[Span]], bool], if_blank: str, offer: Offer
) -> tuple[list[Span], bool]:
    """Its link goes where the placeholder is a whole link; or at the end, if there is no such place or that is cut."""
    link = Span.of(("", offer.url)).linking(offer.url)
    for place in [n for n, span in enumerate(spans) if span.link == ACK_URL][:_MAX_PLACES]:
        if not (span := spans[place]).is_bare_url:
            spans[place] = span.linking(offer.url)
        elif starts_a_url(shown(spans[:place])):
            spans[place] = structs.replace(link, styles=span.styles)
    kept, cut = fit_spans(spans, longest, fits, if_blank)
    if any(span.link == offer.url for span in kept):
        return kept, cut
    tail = [Span.of((f"\n{offer.label}: ",)), link]
    kept, cut = fit_spans(spans, longest, lambda kept: fits([*kept, *tail]), if_blank)
    return [*kept, *tail], cut


def _shortened(spans: list[Span], length: int) -> list[Span]:
    head = []
    for span in spans:
        if len(span.text) > length:
            if length and not (span.token or span.is_bare_url):  # half of either would lead somewhere else
                head.append(span[:length])
            break
        head.append(span)
        length -= len(span.text)
    last = head[-1] if head else Span("", "")
    return list(merged([*head, last.linking(None).showing(" " * last.is_bare_url + ELLIPSIS)]))


def nested(spans: Iterable[Span], write: Callable[[Span], str], closer: Callable[[str], str] = str) -> str:
    """The spans as text, with each style opened and closed in the right order."""
    pieces: list[str] = []
    styles: tuple[str, ...] = ()
    for span in (*spans, None):
        wanted = span.styles if span else ()
        shared = max(n for n in range(len(styles) + 1) if styles[:n] == wanted[:n])
        pieces += [*map(closer, reversed(styles[shared:])), *wanted[shared:], write(span) if span else ""]
        styles = wanted
    return "".join(pieces)
