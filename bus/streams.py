"""Tocsin's streams, and its consumers on them and on other people's."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import msgspec
from nats.js import api
from nats.js.errors import APIError, NotFoundError, ServiceUnavailableError

from ..domain.deliveries import Lane
from ..runtime.logs import describe
from ..schema.approvals import ASK_PREFIX
from ..schema.config import StreamSettings
from ..schema.errors import ConfigurationError, Unavailable
from ..schema.events import SUBJECT_PREFIX
from ..schema.heartbeats import CHECK_IN_PREFIX
from ..schema.journal import JOURNAL_PREFIX
from ..schema.sources import Source
from ..schema.work import decode_work, work_subject
from .connection import Connection
from .errors import BUS_ERRORS

EVENTS = "TOCSIN_EVENTS"
WORK = "TOCSIN_WORK"
CHECK_INS = "TOCSIN_CHECK_INS"
ASKS = "TOCSIN_ASKS"
JOURNAL = "TOCSIN_JOURNAL"
PULSE, PULSE_PREFIX = "TOCSIN_PULSE", "tocsin.pulse."
OWN_STREAMS = (EVENTS, WORK, CHECK_INS, ASKS, JOURNAL, PULSE)

_ROUTER = "router"
_WORK_BYTES = 128 * 1024 * 1024
_CHECK_INS_BYTES = 32 * 1024 * 1024
_ASKS_BYTES = 32 * 1024 * 1024
_ASKS_DUPLICATE_SECONDS = 0.1  # the least that NATS takes: a request that comes again is owed its reply again
_JOURNAL_BYTES = 128 * 1024 * 1024
_PULSE_BYTES = 1024 * 1024
_ONE_CHECK_IN = 4096  # bytes; nothing reads its body, and none may fill the stream
_MAX_ACK_PENDING = 200_000  # workers bound what they hold themselves; reaching this would stall the consumer
_NO_MESSAGE = 10037  # JetStream's code
_SUBJECTS_OVERLAP = 10065
TRIM_ABOVE, _TRIM_TO = 0.7, 0.5  # of max_bytes


@dataclass(frozen=True)
class Consumer:
    stream: str
    name: str
    subjects: tuple[str, ...] = ()
    since: datetime | None = None  # None is the stream's beginning
    makes_stream: bool = False  # to store its subjects, which nothing else does

    @property
    def key(self) -> str:
        return f"{self.stream}/{self.name}"


ROUTER = Consumer(EVENTS, _ROUTER)
CHECK_IN_READER = Consumer(CHECK_INS, "reader")
ASKING = Consumer(ASKS, "approvals")


def lane_consumer(provider: str, lane: Lane) -> Consumer:
    return Consumer(WORK, f"{provider}_{lane}", (work_subject(provider, lane),))


def source_consumer(name: str, source: Source, attached_at: datetime) -> Consumer:
    since = source.start if isinstance(source.start, datetime) else attached_at if source.start == "new" else None
    return Consumer(source.stream_name(name), f"tocsin_{name}", source.subjects, since, source.stream is None)


def consumers_of_made_streams(sources: Mapping[str, Source], now: datetime) -> list[Consumer]:
    """One for each stream of events that is Tocsin's to trim."""
    return [ROUTER, *(source_consumer(name, source, now) for name, source in sources.items() if not source.stream)]


class Streams:
    """Every method raises Unavailable when NATS refuses or does not answer."""

    def __init__(self, connection: Connection, settings: StreamSettings, ack_wait: timedelta) -> None:
        self.connection, self.ack_wait = connection, ack_wait
        self._settings = settings
        self.jetstream = connection.jsm(timeout=3)

    async def ensure_streams(self) -> None:
        """They refuse new messages when full, and age none out. Of a heartbeat's check-ins, the latest is enough."""
        kept, queue = api.RetentionPolicy.LIMITS, api.RetentionPolicy.WORK_QUEUE
        latest: dict[str, Any] = {"max_msgs_per_subject": 1}
        for name, subject, retention, max_bytes, more in (
            (EVENTS, f"{SUBJECT_PREFIX}>", kept, int(self._settings.max_bytes), self._batching()),
            (WORK, "tocsin.work.>", queue, _WORK_BYTES, {}),
            (CHECK_INS, f"{CHECK_IN_PREFIX}*.*", queue, _CHECK_INS_BYTES, latest | {"max_msg_size": _ONE_CHECK_IN}),
            (ASKS, f"{ASK_PREFIX}>", queue, _ASKS_BYTES, {"duplicate_window": _ASKS_DUPLICATE_SECONDS}),
            (JOURNAL, f"{JOURNAL_PREFIX}*.*", kept, _JOURNAL_BYTES, latest),
            (PULSE, f"{PULSE_PREFIX}*", kept, _PULSE_BYTES, latest),
        ):
            with translated(f"set up the stream {name}"):
                await self._ensure_stream(name, retention, max_bytes, subjects=[subject], **more)

    @property
    def _replicas(self) -> int:
        return self._settings.replicas or (3 if self.connection.in_cluster else 1)

    def _batching(self) -> dict[str, Any]:
        """Older servers sync each message of an atomic batch, and a replicated stream would stage it in memory."""
        version = self.connection.connected_server_version
        is_worthwhile = (version.major, version.minor) >= (2, 15) and self._replicas == 1
        return {"allow_atomic": is_worthwhile or None}

    async def _ensure_stream(self, name: str, retention: api.RetentionPolicy, max_bytes: int, **wanted: Any) -> None:
        wanted |= {
            "discard": api.DiscardPolicy.NEW,
            "max_age": 0,
            "max_msgs": -1,
            "max_bytes": max_bytes,
            "num_replicas": self._replicas,
        }
        try:
            config = (await self.jetstream.stream_info(name)).config
        except NotFoundError:
            config = api.StreamConfig(name, retention=retention, storage=api.StorageType.FILE)
            await self.jetstream.add_stream(config.evolve(**wanted))
            return
        if config.max_bytes and config.max_bytes > max_bytes:
            # Lowering the limit below what the stream holds would drop its oldest messages.
            held = (await self.jetstream.stream_info(name)).state.bytes
            wanted["max_bytes"] = max_bytes if held < max_bytes * TRIM_ABOVE else config.max_bytes
        if config != config.evolve(**wanted):
            await self.jetstream.update_stream(config.evolve(**wanted))

    async def _capture(self, consumer: Consumer) -> None:
        """The stream sends no acks, since one who makes a request on its subjects would take that for the reply."""
        name, subjects, max_bytes = consumer.stream, list(consumer.subjects), int(self._settings.max_bytes)
        with translated(f"set up the stream {name}"):
            try:
                await self._ensure_stream(name, api.RetentionPolicy.LIMITS, max_bytes, subjects=subjects, no_ack=True)
            except APIError as error:
                for subject in subjects if error.err_code == _SUBJECTS_OVERLAP else ():
                    with suppress(NotFoundError):
                        if (other := await self.jetstream.find_stream_name_by_subject(subject)) != name:
                            hint = f"give its source `stream: {other}`"
                            raise ConfigurationError(f"the stream {other} already stores {subject}: {hint}") from None
                raise

    async def ensure_consumer(self, consumer: Consumer) -> None:
        if consumer.stream in OWN_STREAMS:
            await self.ensure_streams()
        elif consumer.makes_stream:
            await self._capture(consumer)
        else:
            await self._check_source(consumer.stream)
        # No backoff list and no max_deliver: a nak says when, and the ledger says how often.
        wanted = {
            "ack_wait": self.ack_wait.total_seconds(),
            "max_ack_pending": _MAX_ACK_PENDING,
            "filter_subject": None,
            "filter_subjects": list(consumer.subjects) or None,
        }
        with translated(f"set up the consumer {consumer.name} on {consumer.stream}"):
            try:
                config = (await self.jetstream.consumer_info(consumer.stream, consumer.name)).config
            except NotFoundError:
                config = api.ConsumerConfig(
                    name=consumer.name,
                    durable_name=consumer.name,
                    ack_policy=api.AckPolicy.EXPLICIT,
                    deliver_policy=api.DeliverPolicy.BY_START_TIME if consumer.since else api.DeliverPolicy.ALL,
                    opt_start_time=consumer.since,
                )
            else:
                if config == config.evolve(**wanted):
                    return
            await self.jetstream.add_consumer(consumer.stream, config.evolve(**wanted))

    async def holds_work(self, sequence: int, work_id: int) -> bool:
        """Whether the work stream has this very work there. A stream made anew uses its sequences again."""
        with translated("read the work stream"):
            try:
                return decode_work((await self.jetstream.get_msg(WORK, sequence)).data or b"").id == work_id
            except (NotFoundError, msgspec.DecodeError):
                return False

    async def unread_check_in(self, tenant: str, name: str) -> datetime | None:
        """When NATS stored it, if one is waiting."""
        with translated("read the check-ins"):
            return await self._stored_at(CHECK_INS, {"last_by_subj": f"{CHECK_IN_PREFIX}{tenant}.{name}"})

    async def fill(self, stream: str) -> float:
        with translated(f"read the state of {stream}"):
            info = await self.jetstream.stream_info(stream)
        return info.state.bytes / (info.config.max_bytes or 1)

    async def unrouted(self) -> int:
        return (await self.position_of(ROUTER))[1]

    async def position_of(self, consumer: Consumer) -> tuple[int, int]:
        """The first sequence that it may not have finished, and how many messages it has not."""
        with translated(f"read the state of the consumer {consumer.name}"):
            info = await self.jetstream.consumer_info(consumer.stream, consumer.name)
        backlog = (info.num_pending or 0) + (info.num_ack_pending or 0)
        return (info.ack_floor.stream_seq if info.ack_floor else 0) + 1 if backlog else sys.maxsize, backlog

    async def trim_events(self, now: datetime, reader: Consumer = ROUTER) -> None:
        """Drops routed events that are past their time, and more if space is short. Never an unrouted one."""
        with translated(f"trim the stream {(stream := reader.stream)}"):
            floor = (await self.jetstream.consumer_info(stream, reader.name)).ack_floor
            state = (await self.jetstream.stream_info(stream)).state
            first, unrouted = state.first_seq, (floor.stream_seq if floor else 0) + 1
            if not state.messages or unrouted <= first:
                return
            keep_from = await self.first_stored_from(stream, now - self._settings.keep, first, unrouted)
            if state.bytes > self._settings.max_bytes * TRIM_ABOVE:
                excess = 1 - self._settings.max_bytes * _TRIM_TO / state.bytes
                keep_from = max(keep_from, first + 1 + int(state.messages * excess))
            if keep_from > first:
                await self.jetstream.purge_stream(stream, seq=min(keep_from, unrouted))

    async def first_stored_from(self, stream: str, moment: datetime, low: int, high: int) -> int:
        """The first sequence from `low` on that was stored at that moment or later, and `high` at most."""
        middle = low  # usually nothing is that old, and one look is enough
        while low < high:
            stored_at = await self.stored_at(stream, middle)
            if stored_at is None or stored_at >= moment:
                high = middle
            else:
                low = middle + 1
            middle = (low + high) // 2
        return low

    async def stored_at(self, stream: str, sequence: int) -> datetime | None:
        """Of the first message that it holds from there on."""
        with translated(f"read {stream}"):
            return await self._stored_at(stream, {"seq": sequence, "next_by_subj": ">"})

    async def stored_exactly_at(self, stream: str, sequence: int) -> datetime | None:
        """Of the message with that sequence, if it holds one."""
        with translated(f"read {stream}"):
            return await self._stored_at(stream, {"seq": sequence})

    async def _stored_at(self, stream: str, which: dict[str, object]) -> datetime | None:
        """Asked for raw, since nats-py would parse the producer's headers, and can fail on them."""
        reply = await self.connection.request(f"$JS.API.STREAM.MSG.GET.{stream}", msgspec.json.encode(which), timeout=3)
        answer = msgspec.json.decode(reply.data)
        if (error := answer.get("error")) and error.get("err_code") != _NO_MESSAGE:
            raise APIError(description=error.get("description"))
        return None if error else datetime.fromisoformat(answer["message"]["time"])

    async def _check_source(self, stream: str) -> None:
        with translated(f"read the source stream {stream}"):
            try:
                retention = (await self.jetstream.stream_info(stream)).config.retention
            except NotFoundError:
                hint = "leave out `stream`, and Tocsin makes one for the source's `subjects`"
                raise Unavailable(f"NATS has no stream {stream}: make it, or {hint}") from None
        if retention == api.RetentionPolicy.WORK_QUEUE:
            raise ConfigurationError(f"the source stream {stream} is a work queue: reading it would empty it")


@contextmanager
def translated(doing: str) -> Iterator[None]:
    try:
        yield
    except APIError as error:
        silent = isinstance(error, ServiceUnavailableError) and not error.description
        cause = "JetStream is not enabled, or not ready" if silent else error.description
        raise Unavailable(f"NATS: cannot {doing}: {cause}") from None
    except BUS_ERRORS as error:
        raise Unavailable(f"NATS: cannot {doing}: {describe(error)}") from None
