"""Publishes events, for Python services and for Tocsin's own commands and API."""

import asyncio
import hashlib
import os
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple, NotRequired, Self, TypedDict, Unpack

from ..domain import values
from ..domain.events import Event
from ..domain.reasons import Refusal
from ..domain.traces import HEADER, Trace, read_traceparent
from ..runtime.tasks import in_turns
from ..schema.errors import ConfigurationError, Unavailable
from ..schema.events import MESSAGE_ID_HEADER, Envelope, read_fields, read_object, subject_for, trimmed
from ..schema.nats_access import NatsAccess
from ..schema.settings import Settings
from .atomic import send_together
from .connection import Connection, connect
from .credentials import secret_of
from .sending import DENIED, NO_ANSWER, Answer, Outgoing, Sender

_AT_ONCE = 500
_BYTES_AT_ONCE = 4 * 1024 * 1024
_ANSWER_SECONDS = 2.0
_KEY_ROUNDS = 10_000  # whoever reads a message's id must not find it easy to guess the password from it


class To(TypedDict):
    channel: str
    address: NotRequired[str]
    person: NotRequired[str]
    template: NotRequired[str]
    subject: NotRequired[str]
    body: NotRequired[str]
    html: NotRequired[str]


class File(TypedDict):
    filename: str
    content: bytes
    content_type: NotRequired[str]


class Resource(TypedDict):
    type: str
    id: str | int


class EventFields(TypedDict, total=False):
    id: str | int
    severity: Literal["info", "warning", "error", "critical"]
    status: Literal["firing", "acknowledged", "resolved"]
    time: datetime
    key: str
    scope: str
    resource: str | Resource
    link: str
    labels: Mapping[str, str]
    data: Any
    to: Sequence[To]
    template: str
    subject: str
    body: str
    html: str
    attachments: Sequence[File]
    send_at: datetime
    expires_at: datetime


class Access(TypedDict, total=False):
    creds: str | Path | None
    nkey: str | Path | None
    ca: str | Path | None
    cert: str | Path | None
    key: str | Path | None
    tls_first: bool
    inbox_prefix: str


class Published(NamedTuple):
    """JetStream has the event."""

    id: str
    sequence: int
    duplicate: bool  # it had this very event a moment ago, and did not store it again


class PublishError(Exception):
    """Publishing again with the same `event_id` is always safe."""

    def __init__(self, cause: str, event_id: str | None = None) -> None:
        super().__init__(cause)
        self.event_id = event_id


class Prepared(NamedTuple):
    event: Event
    message: Outgoing

    def within(self, trace: Trace | None) -> "Prepared":
        """In a header, so that a second try with another trace is still the same message to JetStream."""
        if trace is None:
            return self
        headers = {**(self.message.headers or {}), HEADER: trace.traceparent}
        return self._replace(message=self.message._replace(headers=headers))


def prepare(tenant: str, kind: str, body: bytes) -> Prepared:
    """Checks an event as the router will, and gives it an id if it has none. Raises Refusal."""
    return prepare_fields(tenant, kind, body, read_object(trimmed(body)))


def prepare_fields(tenant: str, kind: str, body: bytes, fields: dict[str, Any]) -> Prepared:
    """For a body that has been decoded already."""
    subject, new_id = subject_for(tenant, kind), secrets.token_hex(16)
    envelope = Envelope(subject, body, {MESSAGE_ID_HEADER: new_id}, "", "", 0, datetime.now(UTC))
    event = read_fields(tenant, kind, fields, envelope)
    # JetStream drops repeats of this header across all tenants, so an id alone could hide another event.
    message_id = new_id if event.id == new_id else hashlib.sha256(b"%s %s" % (subject.encode(), body)).hexdigest()
    return Prepared(event, Outgoing(subject, body, {MESSAGE_ID_HEADER: message_id}))


class Publisher:
    """Waits for JetStream's ack, and retries with the same id for up to `timeout` seconds.

    async with Publisher("nats://127.0.0.1:4222") as tocsin:
        await tocsin.publish("acme", "disk.full", id="evt-1", data={"host": "db-1"})
    """

    _connection: Connection
    _sender: Sender
    _id_key: bytes

    def __init__(self, url: str | NatsAccess | None = None, *, timeout: float = 10, **options: Unpack[Access]) -> None:
        """What is not given is taken from the `TOCSIN_NATS_*` variables."""
        self._url, self._options, self._timeout = url, options, timeout

    async def __aenter__(self) -> Self:
        try:
            access = self._url if isinstance(self._url, NatsAccess) else _access(self._url, self._options)
            self._id_key = hashlib.pbkdf2_hmac("sha256", secret_of(access), b"tocsin message ids", _KEY_ROUNDS)
            self._connection = await connect(access)
        except (Unavailable, ConfigurationError) as error:
            raise PublishError(str(error)) from None
        self._sender = Sender(self._connection)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._connection.finish()

    async def publish(
        self, tenant: str, kind: str, *, traceparent: str | None = None, **fields: Unpack[EventFields]
    ) -> Published:
        """Raises PublishError for an event that Tocsin would refuse, or that JetStream did not confirm."""
        [result] = await self.publish_many(tenant, kind, [fields], traceparent=traceparent)
        if isinstance(result, PublishError):
            raise result
        return result

    async def publish_many(
        self, tenant: str, kind: str, events: Iterable[EventFields], *, traceparent: str | None = None
    ) -> list[Published | PublishError]:
        """Much faster than one at a time. Returns a result for each event, in order."""
        results: list[Published | PublishError] = []
        remaining, trace = iter(events), read_traceparent(traceparent)
        while batch := [_prepared(tenant, kind, fields) async for fields in in_turns(islice(remaining, _AT_ONCE))]:
            sent = iter(await self.send([item.within(trace) for item in batch if isinstance(item, Prepared)]))
            results += [next(sent) if isinstance(item, Prepared) else item for item in batch]
        return results

    async def send(self, events: Sequence[Prepared]) -> list[Published | PublishError]:
        results: dict[int, Published | PublishError] = {}
        waiting, pause, progressed_at = list(range(len(events))), 0.05, time.monotonic()
        send: Callable[[list[Outgoing], float], Awaitable[list[Answer]]] = partial(send_together, self._sender)
        while waiting:
            batch, size = list[int](), 0
            while len(batch) < min(len(waiting), _AT_ONCE) and size < _BYTES_AT_ONCE:
                batch.append(waiting[len(batch)])
                size += len(events[batch[-1]].message.body)
            asked_at = time.monotonic()
            answers = await send([self._keyed(events[n]) for n in batch], min(self._timeout, _ANSWER_SECONDS))
            again, cause = [], NO_ANSWER.description
            for number, answer in zip(batch, answers, strict=True):
                if answer.error is None:
                    results[number] = Published(events[number].event.id, answer.seq, answer.duplicate)
                    progressed_at = time.monotonic()
                elif answer.error.code in (400, DENIED):  # about this message; anything else may pass
                    results[number] = PublishError(answer.error.description, events[number].event.id)
                else:
                    again.append(number)
                    cause = answer.error.description
            await self._connection.note_service(asked_at, is_served=len(again) < len(batch))
            waiting = again + waiting[len(batch) :]
            if again and time.monotonic() + pause - progressed_at > self._timeout:
                results |= {
                    number: PublishError(f"not confirmed: {cause}", events[number].event.id) for number in waiting
                }
                break
            if again:
                send = self._sender.send  # over a slow link, a whole batch might never arrive in time
                await asyncio.sleep(pause)
                pause = min(2 * pause, 1)
        return [results[number] for number in range(len(events))]

    def _keyed(self, prepared: Prepared) -> Outgoing:
        """A producer that could work out another's message id could use it first, and have the event dropped."""
        subject, body, headers, _ = prepared.message
        assert headers
        if (message_id := headers[MESSAGE_ID_HEADER]) == prepared.event.id:  # a random one
            return prepared.message
        keyed = hashlib.blake2s(message_id.encode(), key=self._id_key).hexdigest()
        return Outgoing(subject, body, {**headers, MESSAGE_ID_HEADER: keyed})


def _access(url: str | None, options: Access) -> NatsAccess:
    if unknown := options.keys() - Access.__annotations__.keys():
        raise TypeError(f"Publisher takes no {min(unknown)}")
    given: dict[str, Any] = {f"nats_{name}": value for name, value in options.items()}
    return Settings(**given).nats(url or os.environ.get("TOCSIN_NATS_URL") or "nats://127.0.0.1:4222")


def _prepared(tenant: str, kind: str, fields: EventFields) -> Prepared | PublishError:
    if unknown := fields.keys() - EventFields.__annotations__.keys():
        return PublishError(f"{min(unknown)}: not a field of an event; your own values go in `data`")
    for name, value in fields.items():
        if isinstance(value, datetime) and value.tzinfo is None:
            return PublishError(f"{name}: the time needs a zone")
    try:
        return prepare(tenant, kind, values.encode(fields))
    except (TypeError, UnicodeError, RecursionError) as error:
        return PublishError(f"cannot be written as JSON: {error}")
    except Refusal as refusal:
        return PublishError(refusal.detail)
