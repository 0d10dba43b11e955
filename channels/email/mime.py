"""Builds an email. Users' text can add no header and no recipient."""

import base64
import re
from email.header import Header
from email.utils import format_datetime, formataddr
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

import idna
from msgspec import Struct, structs

from ...domain.addresses import split_mailbox
from ...domain.events import Attachment
from ...domain.fitting import Part, fit
from ...domain.templating import plain
from ..provider import Request, bad_address

MAX_SUBJECT_LENGTH = 900

_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_PLAIN = b"\t" + bytes(range(0x20, 0x7F))
_MAX_LINE, _BASE64_LINE = 997, 76
_REORDERING = re.compile(r"[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")  # these can make an .exe look like a .pdf
_PLAIN_FILENAME = re.compile(r"[\w .,()+-]+", re.ASCII)
_FILENAME_PIECE = 60  # characters, of up to 12 bytes each once encoded, in a line of at most 998


class Mailbox(NamedTuple):
    address: str  # as the envelope needs it; not ASCII only if its local part is not
    header: str

    @property
    def domain(self) -> str:
        return self.address.rpartition("@")[2]


class Letter(Struct, frozen=True):
    """What an email says and to whom, safe to write as MIME or to hand to an API."""

    recipient: Mailbox
    subject: Part
    text: str
    html: str
    attachments: tuple[Attachment, ...]

    @property
    def parts(self) -> tuple[Part, ...]:
        parts = self.subject, Part("body", self.text), Part("html", self.html)
        if self.attachments:
            return *parts, Part("attachments", "\n".join(file.filename for file in self.attachments))
        return parts


@lru_cache(maxsize=4096)
def mailbox(text: str) -> Mailbox:
    """Raises ValueError."""
    name, address = split_mailbox(text.strip())
    if not address:
        raise ValueError("not an email address")
    local, _, domain = address.rpartition("@")
    if not domain.isascii():
        # Unlike the standard library's codec, this keeps straße.de and strasse.de apart.
        try:
            domain = idna.encode(domain, uts46=True).decode()
        except UnicodeError:
            raise ValueError("not an email address") from None
    address = f"{local}@{domain}"
    return Mailbox(address, formataddr((_one_line(name)[:100], address)) if local.isascii() else address)


def letter_for(request: Request) -> Letter:
    try:
        recipient = mailbox(request.addressee.address)
    except ValueError as error:
        raise bad_address(str(error)) from None
    content, files = request.message.content, request.message.event.attachments
    subject = fit("subject", (_one_line(plain(content.subject)),), MAX_SUBJECT_LENGTH)
    return Letter(recipient, subject, plain(content.body), content.html or "", files and tuple(map(_renamed, files)))


def build_email(request: Request, sender: Mailbox, letter: Letter) -> bytes:
    """The structure is always one of a few, and `email.mime` is slow to write it."""
    if letter.html and letter.text:
        body = _multipart("alternative", request.id, _text(letter.text, "plain"), _text(letter.html, "html"))
    else:
        body = _text(letter.html, "html") if letter.html else _text(letter.text, "plain")
    if letter.attachments:
        body = _multipart("mixed", request.id, body, *map(_file, letter.attachments))
    notices = "".join([f"{name}: {value}\r\n" for name, value in notices_for(request).items()])
    return (
        f"From: {sender.header}\r\n"
        f"To: {letter.recipient.header}\r\n"
        f"Subject: {_subject(letter.subject.text)}\r\n"
        f"Date: {format_datetime(request.now)}\r\n"
        f"Message-ID: <{request.id}@{sender.domain}>\r\n"
        f"{notices}MIME-Version: 1.0\r\n{body}"
    ).encode()


def notices_for(request: Request) -> dict[str, str]:
    """The headers that say what kind of mail it is. The link is never folded, since some readers would break it."""
    notices = {"Auto-Submitted": "auto-generated"}
    if url := request.unsubscribe_url:
        notices |= {"List-Unsubscribe": f"<{url}>", "List-Unsubscribe-Post": "List-Unsubscribe=One-Click"}
    return notices


def _multipart(subtype: str, id: str, *parts: str) -> str:
    boundary = f"=_{subtype}_{id}"  # the id is a keyed hash, so no content can hold it
    joined = f"\r\n--{boundary}\r\n".join(parts)
    header = f'Content-Type: multipart/{subtype}; boundary="{boundary}"'
    return f"{header}\r\n\r\n--{boundary}\r\n{joined}\r\n--{boundary}--\r\n"


def _text(text: str, subtype: str) -> str:
    lines, encoding = text.replace("\r\n", "\n").split("\n"), "7bit"
    text = "\r\n".join(lines)
    if not text.isascii() or max(map(len, lines)) > _MAX_LINE or "".join(lines).encode().translate(None, _PLAIN):
        # base64 carries any text, and any length of line, through any server
        text, encoding = _base64(text.encode()), "base64"
    return f'Content-Type: text/{subtype}; charset="utf-8"\r\nContent-Transfer-Encoding: {encoding}\r\n\r\n{text}'


def _file(file: Attachment) -> str:
    return (
        f"Content-Type: {_media_type(file)}\r\n"
        f"Content-Disposition: attachment;\r\n {_filename(file.filename)}\r\n"
        f"Content-Transfer-Encoding: base64\r\n\r\n{_base64(file.content)}"
    )


def _media_type(file: Attachment) -> str:
    if file.content_type.startswith("message/"):  # RFC 2046 forbids base64 for these
        return "application/octet-stream"
    if file.content_type.startswith("text/") and file.content.decode(errors="ignore").encode() == file.content:
        return f'{file.content_type}; charset="utf-8"'
    return file.content_type


def _filename(name: str) -> str:
    """As RFC 2231 says. A long name is split between characters, since some readers decode each piece alone."""
    if _PLAIN_FILENAME.fullmatch(name):
        return f'filename="{name}"'
    pieces = [quote(name[at : at + _FILENAME_PIECE], safe="") for at in range(0, len(name), _FILENAME_PIECE)]
    pieces[0] = "utf-8''" + pieces[0]
    if len(pieces) == 1:
        return f"filename*={pieces[0]}"
    return ";\r\n ".join(f"filename*{number}*={piece}" for number, piece in enumerate(pieces))


def _renamed(file: Attachment) -> Attachment:
    return structs.replace(file, filename=_one_line(_REORDERING.sub("", file.filename)) or "attachment")


def _base64(content: bytes) -> str:
    """`encodebytes` is slow, with a call for each line."""
    text = base64.b64encode(content).decode()
    return "\r\n".join([text[at : at + _BASE64_LINE] for at in range(0, len(text), _BASE64_LINE)] + [""])


def _one_line(text: str) -> str:
    return _BREAKS.sub(" ", text).strip()


def _subject(text: str) -> str:
    if text.isascii() and "=?" not in text:  # a reader would decode that as if it were an encoded word
        return text
    return Header(text, "utf-8", header_name="Subject").encode(linesep="\r\n")
