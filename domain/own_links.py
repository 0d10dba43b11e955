"""Puts a recipient's own link, to their preferences or to an incident, where a message has its placeholder.

The link works for whoever has it, and an event's data can spell the placeholder too. So it is replaced only where
it is a link by itself, never inside another URL. The one to preferences goes only in a message that they alone read.
"""

import html
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import accumulate

from msgspec import Struct, structs

from .addresses import Channel
from .catalogue import Catalogue
from .deliveries import Addressee
from .messages import PREFERENCES_URL, Content
from .problems import Place, Problem
from .templates import Template
from .templating import Text, plain

PAGE_PATH = "/p"  # short, for the sake of texts
PRIVATE = frozenset((Channel.EMAIL, Channel.SMS, Channel.PUSH, Channel.INBOX))

_LONGEST_ID = 256  # bytes, so that the link fits in a line of a mail's header
_HOST = PREFERENCES_URL.rpartition("/")[2]  # which escaping leaves alone
_START_OF_URL = re.compile(r"\S*?[/\\?#&=@]")
_MARKUP = re.compile(
    r"(<(?:style|script|textarea)\b.*?(?:</(?:style|script|textarea)|\Z)|<[a-z/](?:\"[^\"]*\"?|'[^']*'?|[^>\"']++)*+>?)",
    re.I | re.S,
)
_text_and_markup = lru_cache(8)(_MARKUP.split)  # many recipients share one page
_ATTRIBUTE = re.compile(r"(\shref\s*+)?=\s*+(\"[^\"]*\"?|'[^']*'?|[^\s>]+)", re.I)
_OPENING = re.compile(r"\s*(<!doctype [^<>]*>)?", re.I)
_BODY = re.compile(r"<body\b.*>", re.I | re.S)


class Pass(Struct, frozen=True, array_like=True):
    """What a link holds."""

    tenant: str
    person: str | None
    endpoint: bytes | None = None  # in place of a person: the keyed hash of an address
    channel: Channel | None = None  # these two of the message that it came in
    category: str | None = None


def pass_for(tenant: str, channel: Channel, addressee: Addressee, endpoint: bytes) -> Pass:
    """It is the person's only at an address that the catalogue gives them: an event can name any beside their id.

    A push address is one service's, and a public topic of another can be spelt like any address of theirs.
    """
    is_theirs = addressee.listing or (addressee.person is None and channel is not Channel.PUSH)
    owner = addressee.owner if is_theirs else None
    person = owner if owner and len(owner.encode()) <= _LONGEST_ID else None
    return Pass(tenant, person, None if person else endpoint, channel, addressee.topic and addressee.topic.category)


def has_placeholder(content: Content) -> bool:
    return _HOST in "".join((*content.subject, *content.body, content.html or "", content.link or ""))


def with_link(content: Content, url: str, placeholder: str = PREFERENCES_URL) -> Content:
    """An empty `url` takes the placeholder out."""
    return structs.replace(
        content,
        subject=_in_text(content.subject, url, placeholder),
        body=_in_text(content.body, url, placeholder),
        html=content.html and _in_html(content.html, html.escape(url), placeholder),
        link=(url or None) if content.link == placeholder else content.link,
    )


def with_link_added(content: Content, label: str, url: str) -> Content:
    """To each part of an email that lacks it."""
    body, page, line = content.body, content.html, f"{label}: {url}"
    if url not in (text := plain(body)) and (text or not page):
        body = (f"{text.rstrip()}\n\n{line}" if starts_a_url(text + " ") else f"{line}\n\n{text}",)
    if page and html.escape(url) not in page:
        # At the top, where nothing that the page leaves open can take it in.
        pieces = _text_and_markup(page)
        tag = next((n for n in range(1, len(pieces), 2) if _BODY.fullmatch(pieces[n])), None)
        top = sum(map(len, pieces[: tag + 1])) if tag else len(next(_OPENING.finditer(page))[0])
        page = f'{page[:top]}<p><a href="{html.escape(url)}">{html.escape(label)}</a></p>{page[top:]}'
    return structs.replace(content, body=body, html=page)


def starts_a_url(before: str) -> bool:
    """Whether one that follows this text would be a link by itself."""
    return len(before) in _free_standing(before + PREFERENCES_URL, PREFERENCES_URL)


def _in_text(text: Text, url: str, placeholder: str) -> Text:
    whole, pieces = plain(text), []
    places = list(_free_standing(whole, placeholder))[::-1]
    done = 0
    for end in accumulate(map(len, text)):
        parts = []
        while places and places[-1] < end:
            parts += [whole[done : places[-1]], url]
            done = places.pop() + len(placeholder)
        pieces.append("".join(parts) + whole[done:end])
        done = max(done, end)
    return tuple(pieces)


def _free_standing(text: str, placeholder: str) -> Iterator[int]:
    """Where the placeholder starts a URL. Mail readers let one in angle brackets run on past a space."""
    place, in_brackets = 0, False
    for before in text.split(placeholder)[:-1]:
        if (bracket := max(before.rfind("<"), before.rfind(">"))) >= 0:
            in_brackets = before[bracket] == "<" and bool(_START_OF_URL.match(before, bracket))
        word = before.rsplit(None, 1)[-1] if before[-1:].strip() else ""
        follows_another = place > 0 and word == before
        if not (in_brackets or follows_another or _START_OF_URL.match(word)):
            yield place + len(before)
        place += len(before) + len(placeholder)


def _in_html(page: str, url: str, placeholder: str) -> str:
    host, escaped = placeholder.rpartition("/")[2], placeholder.replace("/", "&#x2f;")  # as the template engine does

    def attribute(found: re.Match[str]) -> str:
        is_link = found[1] and found[2].strip("\"'").strip() in (placeholder, escaped)
        return f'{found[1]}="{url}"' if is_link else found[0]

    if host not in page:
        return page
    pieces = list(_text_and_markup(page))
    for number, piece in enumerate(pieces):
        if host in piece and number % 2 == 0:
            pieces[number] = plain(_in_text((piece.replace(escaped, placeholder),), url, placeholder))
        elif host in piece and not re.match(r"<(style|script|textarea)\b", piece, re.I):
            pieces[number] = _ATTRIBUTE.sub(attribute, piece)
    return "".join(pieces)


def dead_links(catalogue: Catalogue) -> Iterator[Problem]:
    """For a deployment that has no public URL."""
    shelves: dict[Place, Mapping[str, Template]] = {(): catalogue.templates}
    shelves |= {("tenants", name): tenant.templates for name, tenant in catalogue.tenants.items()}
    for place, templates in shelves.items():
        for code, template in templates.items():
            if "preferences_url" in repr(template):  # in any part of any variant
                yield Problem((*place, "templates", code), "preferences_url will be empty: there is no public_url")
