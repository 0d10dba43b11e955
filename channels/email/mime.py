"""Builds an email. Users' text can add no header and no recipient."""

import base64
import re
from datetime import datetime
from email.header import Header
from email.utils import format_datetime, formataddr
from functools import lru_cache
from typing import NamedTuple

import idna

from ...domain.addresses import split_mailbox
from ...domain.messages import Content
from ...domain.templating import plain

MAX_SUBJECT_LENGTH = 900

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
    """The structure is always one of three, and `email.mime` is slow to write it."""
    text = plain(content.body)
    if content.html and text:
        boundary = f"=_{id}"  # a keyed hash, so no content can hold it
        parts = f"--{boundary}\r\n{_part(text, 'plain')}\r\n--{boundary}\r\n{_part(content.html, 'html')}"
        body = f'Content-Type: multipart/alternative; boundary="{boundary}"\r\n\r\n{parts}\r\n--{boundary}--\r\n'
    else:
        body = _part(content.html, "html") if content.html else _part(text, "plain")
    return (
        f"From: {sender.header}\r\n"
        f"To: {recipient.header}\r\n"
        f"Subject: {_subject(plain(content.subject))}\r\n"
        f"Date: {format_datetime(now)}\r\n"
        f"Message-ID: <{id}@{sender.address.rpartition('@')[2]}>\r\n"
        "Auto-Submitted: auto-generated\r\n"
        f"MIME-Version: 1.0\r\n{body}"
    ).encode()


def _part(text: str, subtype: str) -> str:
    text, encoding = text.replace("\r\n", "\n"), "7bit"
    needs_encoding, text = _NEEDS_ENCODING.search(text), text.replace("\n", "\r\n")
    if needs_encoding:  # base64 carries any text, and any length of line, through any server
        text, encoding = base64.encodebytes(text.encode()).decode().replace("\n", "\r\n"), "base64"
    return f'Content-Type: text/{subtype}; charset="utf-8"\r\nContent-Transfer-Encoding: {encoding}\r\n\r\n{text}'


def _one_line(text: str) -> str:
    return _BREAKS.sub(" ", text).strip()


def _subject(text: str) -> str:
    text = _one_line(text)
    if len(text) > MAX_SUBJECT_LENGTH:
        text = text[: MAX_SUBJECT_LENGTH - 1] + "…"
    if text.isascii() and "=?" not in text:  # a reader would decode that as if it were an encoded word
        return text
    return Header(text, "utf-8", header_name="Subject").encode(linesep="\r\n")
