"""The one pull loop: a durable consumer feeds a bounded queue, and each message is acked or left to come back.

It makes JetStream's pull requests itself. nats-py's `fetch` can sit on part of a batch, and takes a producer's
header named Status for the server's, dropping the messages it has collected.
"""

import asyncio
import itertools
import math
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from nats.aio.msg import Msg

from ..runtime.logs import log
from ..runtime.tasks import wait
from ..schema.errors import ConfigurationError, Unavailable
from ..schema.events import Envelope
from .errors import BUS_ERRORS
from .streams import Consumer, Streams

_PULL_SECONDS = 0.5
_SILENCE_SECONDS = 2.0  # without even the end of a request, the consumer or the server is gone
_ORDINARY_ENDS = ("Request Timeout", "Message Size Exceeds MaxBytes", "Batch Completed")


def envelope_of(message: Msg) -> Envelope:
    metadata = message.metadata
    return Envelope(
        message.subject,
        message.data,
        message.headers or {},
        metadata.stream,
        metadata.consumer,
        metadata.sequence.stream,
        metadata.timestamp,
    )


class Puller:
    """Holds at most `capacity` messages and about `max_bytes`, counting those taken and not yet settled."""

    def __init__(self, streams: Streams, consumer: Consumer, capacity: int, max_bytes: int) -> None:
        self._streams, self._consumer = streams, consumer
        self._connection = streams.connection
        self._capacity, self._max_bytes = capacity, max_bytes
        self._queue: asyncio.Queue[Msg | None] = asyncio.Queue(capacity + 1)  # and None, for the end
        self._held: dict[int, Msg] = {}
        self._held_bytes = 0
        self._room = asyncio.Event()

        self._inbox, self._numbers = self._connection.new_inbox(), itertools.count()
        self._request, self._expected = "", 0
        self._ended, self._ended_well = asyncio.Event(), False
        self.problem: str | None = f"{consumer.name} is starting"
        self.stands_by = False  # it leaves new messages to other workers

    async def run(self, stopping: asyncio.Event) -> None:
        """Pulls until told to stop. What was taken can still be settled afterwards."""
        subscription = await self._connection.subscribe(f"{self._inbox}.*", cb=self._receive)
        while not stopping.is_set():
            if self.problem is not None:
                await self._repair(stopping)
            elif self.stands_by or self._is_full():
                self._room.clear()
                await wait(self._room, _PULL_SECONDS)
            elif not await self._pull():
                self.problem = f"NATS is not serving the consumer {self._consumer.name}"
        with suppress(*BUS_ERRORS):
            await subscription.unsubscribe()
        self._queue.put_nowait(None)

    async def keep_alive(self) -> None:
        """Keeps what is held from being redelivered, however long it takes. Runs until cancelled."""
        while True:
            await asyncio.sleep(self._streams.ack_wait.total_seconds() / 3)
            with suppress(*BUS_ERRORS):
                for key, message in list(self._held.items()):
                    if key in self._held:  # sent after a nak, it would cancel the nak's delay
                        await message.in_progress()

    async def take(self, limit: int, enough_bytes: float = math.inf) -> list[Msg]:
        """Whatever has arrived, and at least one message; none only when the loop has stopped."""
        messages, size = [await self._queue.get()], 0
        while len(messages) < limit and not self._queue.empty():
            if (last := messages[-1]) and (size := size + len(last.data)) >= enough_bytes:
                break
            messages.append(self._queue.get_nowait())
        if messages[-1] is None:
            self._queue.put_nowait(None)
        return [message for message in messages if message is not None]

    async def ack(self, messages: Iterable[Msg]) -> None:
        for message in messages:
            self._let_go(message)
            with suppress(*BUS_ERRORS):  # it comes back, and finds nothing left to do
                await message.ack()

    async def nak(self, message: Msg, seconds: float = 0) -> None:
        """Leaves a message unacked, for JetStream to deliver again after this long."""
        self._let_go(message)
        with suppress(*BUS_ERRORS):  # it comes back after ack_wait instead
            await message.nak(seconds)

    async def give_back(self) -> None:
        """Lets other workers have all that is still held, at once."""
        for message in list(self._held.values()):
            await self.nak(message)

    def _is_full(self) -> bool:
        # Waits for room for a fair batch, since each request costs a round trip.
        return len(self._held) > self._capacity * 3 // 4 or self._held_bytes > self._max_bytes * 3 // 4

    async def _pull(self) -> bool:
        self._request, self._expected = (f"{self._inbox}.{next(self._numbers)}", self._capacity - len(self._held))
        self._ended.clear()
        request = {
            "batch": self._expected,
            # A request too small for the next message would never get it.
            "max_bytes": max(self._max_bytes - self._held_bytes, self._connection.max_payload + 8192),
            "expires": int(_PULL_SECONDS * 1e9),
        }
        subject = f"$JS.API.CONSUMER.MSG.NEXT.{self._consumer.stream}.{self._consumer.name}"
        try:
            await self._connection.publish(subject, msgspec.json.encode(request), self._request)
        except BUS_ERRORS:
            return False
        asked = self._expected
        return (await wait(self._ended, _SILENCE_SECONDS) and self._ended_well) or self._expected < asked

    async def _receive(self, message: Msg) -> None:
        if not message.reply:  # from the server, about a request: only real messages can be acked
            if message.subject == self._request:
                self._ended_well = (message.headers or {}).get("Description") in _ORDINARY_ENDS
                self._ended.set()
            return
        if self._queue.qsize() >= self._capacity:  # the answer to a request that we had given up on
            await self.nak(message)
            return
        self._held[id(message)] = message
        self._held_bytes += len(message.data)
        self._queue.put_nowait(message)
        self._expected -= 1
        if not self._expected:
            self._ended_well = True
            self._ended.set()

    async def _repair(self, stopping: asyncio.Event) -> None:
        try:
            if not self._connection.is_connected:
                raise Unavailable("NATS is not connected")
            await self._streams.ensure_consumer(self._consumer)
            self.problem = None
        except (Unavailable, ConfigurationError) as error:
            if self.problem != str(error):
                log.warning("cannot consume", consumer=self._consumer.name, cause=str(error))
            self.problem = str(error)
            await wait(stopping, _PULL_SECONDS)

    def _let_go(self, message: Msg) -> None:
        if self._held.pop(id(message), None) is not None:
            self._held_bytes -= len(message.data)
            if not self._is_full():
                self._room.set()
