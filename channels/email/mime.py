"""Builds an email. Users' text can add no header and no recipient."""

import re
from datetime import datetime
from email import charset
from email.header import Header
from email.message import Message as Mime
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from email.policy import compat32
from email.utils import format_datetime, formataddr
from functools import lru_cache
from typing import NamedTuple

import idna

from ...domain.addresses import split_mailbox
from ...domain.messages import Content
from ...domain.templating import plain

MAX_SUBJECT_LENGTH = 900

_UTF8 = charset.Charset("utf-8")  # bodies in base64, which carries any text and line length through any server
_POLICY = compat32.clone(linesep="\r\n", max_line_length=0)  # headers are folded here, not again
_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_NEEDS_ENCODING = re.compile(r"[^\t\n\x20-\x7e]|^.{998}", re.M)


class Mailbox(NamedTuple):
    address: str  # as the envelope needs it; not ASCII only if its local part is not
    header: str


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


def build_email(id: str, sender: Mailbox, recipient: Mailbox, content: Content, now: datetime) -> bytes:
    text = plain(content.body)
    mail: Mime
    if content.html and text:
        # A delivery's id is a keyed hash, so no content can hold this boundary.
        mail = MIMEMultipart("alternative", f"=_{id}", [_part(text, "plain"), _part(content.html, "html")])
    else:
        mail = _part(content.html, "html") if content.html else _part(text, "plain")
    headers = {
        "From": sender.header,
        "To": recipient.header,
        "Subject": _subject(plain(content.subject)),
        "Date": format_datetime(now),
        "Message-ID": f"<{id}@{sender.address.rpartition('@')[2]}>",
        "Auto-Submitted": "auto-generated",
    }
    # Written apart, because an address under SMTPUTF8 must stay raw UTF-8.
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return head.encode() + mail.as_bytes(policy=_POLICY)


def _part(text: str, subtype: str) -> MIMEText:
    text = text.replace("\r\n", "\n")
    if _NEEDS_ENCODING.search(text):
        return MIMEText(text.replace("\n", "\r\n"), subtype, _UTF8)  # type: ignore[arg-type]
    return MIMEText(text, subtype, "us-ascii")


def _one_line(text: str) -> str:
    return _BREAKS.sub(" ", text).strip()


def _subject(text: str) -> str:
    text = _one_line(text)
    if len(text) > MAX_SUBJECT_LENGTH:
        text = text[: MAX_SUBJECT_LENGTH - 1] + "…"
    if text.isascii() and "=?" not in text:  # a reader would decode that as if it were an encoded word
        return text
    return Header(text, _UTF8, header_name="Subject").encode(linesep="\r\n")
