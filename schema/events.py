"""Reads an event off the wire. Lenient about spelling, and exact about what it refuses."""

from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec import Struct

from ..domain import values
from ..domain.events import NO_PHRASING, Event, Phase, Position, Severity
from ..domain.kinds import RESERVED, family_of, is_kind, is_name, is_reserved
from ..domain.reasons import Reason, Refusal
from ..domain.traces import trace_in
from .event_fields import DIRECT_READERS, EMPTY, EVENT_READERS, read_each, read_name, read_one, read_phrasing, type_of
from .json_faults import not_json

SUBJECT_PREFIX = "tocsin.events."
MESSAGE_ID_HEADER = "Nats-Msg-Id"

MAX_EVENT_BYTES = 256 * 1024
MAX_DEPTH = 64
MAX_SCHEDULE = timedelta(days=366)  # so that a scheduled delivery goes out before its month is dropped


class Envelope(Struct, frozen=True):
    """A message as JetStream delivered it."""

    subject: str
    body: bytes
    headers: dict[str, str]
    stream: str
    consumer: str
    sequence: int
    stored_at: datetime

    @property
    def default_id(self) -> str:
        return self.headers.get(MESSAGE_ID_HEADER) or f"{self.stream}-{self.sequence}-{self.stored_at:%Y%m%dT%H%M%S%f}"


class Unreadable(Refusal):
    """A refusal, with as much of the event's identity as could be read."""

    def __init__(self, refusal: Refusal, tenant: str | None, kind: str | None, event_id: str | None) -> None:
        super().__init__(refusal.reason, refusal.detail)
        self.tenant = tenant if tenant and is_name(tenant) else None
        self.kind = kind if kind and is_kind(kind) else None
        self.id = event_id


def subject_for(tenant: str, kind: str) -> str:
    check_names(tenant, kind)
    return f"{SUBJECT_PREFIX}{tenant}.{kind}"


def check_names(tenant: str, kind: str) -> None:
    if not is_name(tenant):
        raise Refusal(Reason.INVALID_SUBJECT, "tenant: must be 1 to 64 letters, digits, _ and -")
    if not is_kind(kind):
        raise Refusal(Reason.INVALID_SUBJECT, "kind: must be 1 to 200 characters: words with dots between them")
    if is_reserved(tenant, kind):
        raise Refusal(Reason.INVALID_SUBJECT, f"kind: {RESERVED}")


def read_event(envelope: Envelope) -> Event:
    """Reads a message of Tocsin's own stream. Raises Unreadable."""
    tenant, _, kind = envelope.subject.removeprefix(SUBJECT_PREFIX).partition(".")
    fields: dict[str, Any] = {}
    try:
        fields = read_object(trimmed(envelope.body))
        return read_fields(tenant, kind, fields, envelope)
    except Refusal as refusal:
        raise Unreadable(refusal, tenant, kind, readable_id(fields, envelope)) from None


def read_fields(tenant: str, kind: str, fields: dict[str, Any], envelope: Envelope) -> Event:
    """`fields` is what the envelope's body holds."""
    body = trimmed(envelope.body)
    return build_event(tenant, kind, fields, _raw_data(body) if "data" in fields else b"{}", envelope)


def trimmed(body: bytes) -> bytes:
    if len(body) > MAX_EVENT_BYTES:
        raise Refusal(Reason.TOO_LARGE, f"the event is larger than {MAX_EVENT_BYTES} bytes")
    return body.removeprefix(b"\xef\xbb\xbf").strip() or b"{}"


def read_json(body: bytes) -> Any:
    too_deep = f"the JSON is nested more than {MAX_DEPTH} levels deep"
    try:
        value = values.decode(body)
    except RecursionError:
        raise Refusal(Reason.TOO_DEEP, too_deep) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refusal(Reason.INVALID_JSON, not_json(body, error)) from None
    if body.count(b"{") + body.count(b"[") > MAX_DEPTH and _is_too_deep(body):
        raise Refusal(Reason.TOO_DEEP, too_deep)
    return value


def read_object(body: bytes) -> dict[str, Any]:
    fields = read_json(body)
    if not isinstance(fields, dict):
        raise Refusal(Reason.INVALID_JSON, f"the body must be a JSON object, not {type_of(fields)}")
    return fields


def build_event(tenant: str, kind: str, fields: dict[str, Any], data: bytes, envelope: Envelope) -> Event:
    check_names(tenant, kind)
    read = read_each("", fields, EVENT_READERS)
    time = read.get("time") or envelope.stored_at
    to = read.get("to", ())
    if (send_at := read.get("send_at")) and send_at > envelope.stored_at + MAX_SCHEDULE:
        raise Refusal(Reason.INVALID_FIELD, f"send_at: more than {MAX_SCHEDULE.days} days ahead")
    return Event(
        tenant=tenant,
        kind=kind,
        id=read.get("id") or read_one(MESSAGE_ID_HEADER, read_name, envelope.default_id),
        time=time,
        position=Position(min(time, envelope.stored_at), envelope.sequence),
        stored_at=envelope.stored_at,
        severity=read.get("severity", Severity.INFO),
        status=read.get("status", Phase.FIRING),
        key=read.get("key"),
        scope=read.get("scope"),
        resource=read.get("resource"),
        labels=read.get("labels", {}),
        data=data,
        to=to,
        phrasing=read_phrasing("", fields) if to else NO_PHRASING,
        attachments=read.get("attachments", ()),
        send_at=send_at,
        expires_at=read.get("expires_at"),
        link=read.get("link") or None,
        trace=trace_in(envelope.headers) if envelope.headers else None,
        **(_marks(kind, read, fields) if to or "replaces" in read or "cancels" in read else {}),
    )


def _marks(kind: str, read: dict[str, Any], fields: dict[str, Any]) -> dict[str, Any]:
    """The fields that only a direct message has, and those that take an earlier event back."""
    taken_back = {name: read[name] for name in ("replaces", "cancels") if name in read}
    if "cancels" in taken_back and ("replaces" in taken_back or "to" in read):
        raise Refusal(Reason.INVALID_FIELD, "cancels: such an event sends nothing; `replaces` sends in its place")
    for name, earlier in taken_back.items():
        if earlier.kind is not None and family_of(earlier.kind) != family_of(kind):
            raise Refusal(Reason.INVALID_FIELD, f"{name}.kind: it must start with the same word as the event's own")
        if earlier.id == read.get("id") and earlier.kind in (None, kind):
            raise Refusal(Reason.INVALID_FIELD, f"{name}: the event needs an id of its own")
    return taken_back | (read_each("", fields, DIRECT_READERS) if "to" in read else {})


def readable_id(fields: dict[str, Any], envelope: Envelope) -> str | None:
    try:
        return read_name(envelope.default_id if fields.get("id") in EMPTY else fields["id"])
    except ValueError:
        return None


def substance(event: Event) -> bytes:
    """What must be the same for a repeat to be a duplicate: not its `time`, spacing or order of keys."""
    return values.encode_sorted(
        (
            *(event.severity, event.status, event.key, event.scope, event.resource, event.labels),
            *(msgspec.Raw(values.canonical(event.data)), event.to, event.phrasing, event.send_at, event.expires_at),
            *(event.attachments, event.link, event.category, event.mandatory, event.urgent),
            *(event.replaces, event.cancels),
        )
    )


class _WithData(Struct):
    data: msgspec.Raw


_decode_data = msgspec.json.Decoder(_WithData).decode


def _raw_data(body: bytes) -> bytes:
    mended = values.mend(body)
    data = bytes(_decode_data(mended).data)
    if mended is not body:
        start = mended.find(data)
        data = body[start : start + len(data)]
    return data


def _is_too_deep(body: bytes) -> bool:
    brackets = values.brackets(body)
    for _ in range(MAX_DEPTH):
        brackets = brackets.replace(b"[]", b"")  # the innermost
    return bool(brackets)
