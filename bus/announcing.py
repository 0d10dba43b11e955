"""Publishes on subjects that Tocsin keeps no stream for. Whoever wants them subscribes, or captures them."""

import asyncio
from collections.abc import Sequence
from typing import Any

import msgspec

from ..runtime.logs import describe
from ..schema.approvals import REPLY_PREFIX
from ..schema.errors import Unavailable
from ..schema.events import MESSAGE_ID_HEADER
from .connection import Connection
from .errors import BUS_ERRORS, Denied
from .sending import NO_ANSWER, NO_STREAM, Answer, Outgoing, Sender, ServerError

UNHEARD = "nobody is subscribed"

_PATIENCE_SECONDS = 2
_HEADER_BYTES = 64  # besides the id


class Announcer:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._sender = connection, Sender(connection)

    async def announce(self, messages: Sequence[tuple[str, str, bytes]]) -> list[str | None]:
        """Each is a subject, an id and a body. Gives for each why it must be published again, if it must.

        One is done with once the stream that captures it has acked it or, with no such stream, once the server has it.
        A service waits for an approval's reply, so that must also have had a subscriber.
        Raises Unavailable if that is known of none.
        """
        connection = self._connection
        if not connection.is_connected:
            raise Unavailable("NATS is not connected")
        reconnects = connection.stats["reconnects"]
        fitting = {n: message for n, message in enumerate(messages) if self._fits(*message[1:])}
        try:
            causes = await self._publish(
                [Outgoing(s, body, {MESSAGE_ID_HEADER: id}) for s, id, body in fitting.values()]
            )
        except BUS_ERRORS as error:
            raise Unavailable(f"NATS: {describe(error)}") from None
        if connection.stats["reconnects"] != reconnects:
            raise Unavailable("the connection to NATS broke")
        by_number = dict(zip(fitting, causes, strict=True))
        return [by_number.get(number, "it is too large for NATS") for number in range(len(messages))]

    def _fits(self, id: str, body: bytes) -> bool:
        """The server hangs up on one that does not."""
        return len(id) + len(body) + _HEADER_BYTES <= self._connection.max_payload

    async def _publish(self, messages: Sequence[Outgoing]) -> list[str | None]:
        subjects = list({message.subject for message in messages})
        streams = dict(zip(subjects, await asyncio.gather(*map(self._stream_of, subjects)), strict=True))
        plain = {subject for subject, stream in streams.items() if stream is None}
        awaited = {subject for subject in plain if subject.startswith(REPLY_PREFIX)}
        denials: list[Denied] = []
        with self._connection.watching(denials.append):
            unawaited = [m._replace(wants_answer=m.subject not in plain) for m in messages if m.subject not in awaited]
            sent = iter(await self._sender.send(unawaited, _PATIENCE_SECONDS))
            offered = iter(await self._offer([m for m in messages if m.subject in awaited]))
            answers = [next(offered if message.subject in awaited else sent) for message in messages]
            await self._connection.settle(_PATIENCE_SECONDS)
        denied = {denial.subject: str(denial) for denial in denials}
        ends = [(streams[message.subject], answer) for message, answer in zip(messages, answers, strict=True)]
        silent = list({stream for stream, answer in ends if stream and answer.error is NO_ANSWER})
        never_acks = dict(zip(silent, await asyncio.gather(*map(self._never_acks, silent)), strict=True))
        causes = [None if stream and never_acks.get(stream) else _cause(stream, answer) for stream, answer in ends]
        return [denied.get(message.subject, cause) for message, cause in zip(messages, causes, strict=True)]

    async def _offer(self, messages: Sequence[Outgoing]) -> list[Answer]:
        """The server answers a request with 503 at once if nobody is subscribed, so the subscriber need not answer."""
        if not messages:
            return []
        connection, answers = self._connection, [Answer()] * len(messages)
        inbox = connection.new_inbox()
        subscription = await connection.subscribe(f"{inbox}.*")
        try:
            for index, (subject, body, headers, _) in enumerate(messages):
                await connection.publish(subject, body, f"{inbox}.{index}", headers)
            await connection.settle(_PATIENCE_SECONDS)
            replies = [await subscription.next_msg() for _ in range(subscription.pending_msgs)]
        finally:
            await subscription.unsubscribe()
        for reply in replies:
            if (reply.headers or {}).get("Status") == "503":
                answers[int(reply.subject.rpartition(".")[2])] = Answer(error=ServerError(503, description=UNHEARD))
        return answers

    async def _stream_of(self, subject: str) -> str | None:
        """A publish cannot tell: a stream with no leader looks like no stream, and a subscriber like a slow one."""
        answer = await self._ask("STREAM.NAMES", {"subject": subject})
        if error := answer.get("error"):
            raise Unavailable(f"NATS: cannot list the streams: {error.get('description')}")
        return next(iter(answer.get("streams") or ()), None)

    async def _never_acks(self, stream: str) -> bool:
        try:
            return bool((await self._ask(f"STREAM.INFO.{stream}", {})).get("config", {}).get("no_ack"))
        except BUS_ERRORS:  # it has no leader
            return False

    async def _ask(self, what: str, question: dict[str, str]) -> Any:
        reply = await self._connection.request(f"$JS.API.{what}", msgspec.json.encode(question), _PATIENCE_SECONDS)
        return msgspec.json.decode(reply.data)


def _cause(stream: str | None, answer: Answer) -> str | None:
    if stream is None:
        return answer.error.description if answer.error else None
    if answer.error is None or answer.error in (NO_ANSWER, NO_STREAM):
        return None if answer.seq else f"the stream {stream} did not ack"
    return f"the stream {stream} refused: {answer.error.description}"
