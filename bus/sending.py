"""Publishes many messages at once, and waits for JetStream's answer to each."""

import asyncio
import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from msgspec import Struct
from nats.aio.msg import Msg

from .connection import Connection
from .errors import BUS_ERRORS, Denied


class Outgoing(NamedTuple):
    subject: str
    body: bytes
    headers: dict[str, str] | None = None
    wants_answer: bool = True  # if not, it gets an empty one once the client has it


class ServerError(Struct):
    code: int = 0
    err_code: int = 0
    description: str = ""


class Answer(Struct):
    seq: int = 0
    duplicate: bool = False
    error: ServerError | None = None
    count: int = 0  # of the atomic batch that it confirms


DENIED = 403
NO_ANSWER = ServerError(408, description="NATS did not answer")
NO_STREAM = ServerError(503, description="no stream takes this subject; has `tocsin run` been started?")

_decode = msgspec.json.Decoder(Answer).decode


@dataclass
class _Round:
    answers: list[Answer]
    missing: int
    complete: asyncio.Event = field(default_factory=asyncio.Event)

    def note(self, index: int, answer: Answer) -> None:
        if self.answers[index].error is NO_ANSWER:
            self.answers[index], self.missing = answer, self.missing - 1
            if not self.missing:
                self.complete.set()


class Sender:
    """nats-py spends a task and a timer on each publish, and its pipelined form never reports a refusal."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._inbox = connection.new_inbox()
        self._subscribed = False
        self._numbers = itertools.count()
        self._rounds: dict[int, _Round] = {}

    async def send(self, messages: Sequence[Outgoing], timeout: float) -> list[Answer]:
        """One answer for each. After NO_ANSWER, the message may or may not have been stored."""
        number, round_ = next(self._numbers), _Round([Answer(error=NO_ANSWER)] * len(messages), len(messages))
        self._rounds[number], denied = round_, set[str]()

        def note_denial(denial: Denied) -> None:
            if denial.subject not in denied:  # the server says so once for each message
                denied.add(denial.subject)
                answer = Answer(error=ServerError(DENIED, description=str(denial)))
                for index in (n for n, message in enumerate(messages) if message.subject == denial.subject):
                    round_.note(index, answer)

        try:
            with suppress(*BUS_ERRORS), self._connection.watching(note_denial):
                async with asyncio.timeout(timeout):
                    if not self._subscribed:
                        self._subscribed = True
                        await self._connection.subscribe(f"{self._inbox}.>", cb=self._note_answer)
                    for index, (subject, body, headers, wants_answer) in enumerate(messages):
                        reply = f"{self._inbox}.{number}.{index}" if wants_answer else ""
                        await self._connection.publish(subject, body, reply, headers)
                        if not reply:
                            round_.note(index, Answer())
                    if messages:
                        await round_.complete.wait()
        finally:
            del self._rounds[number]
        return round_.answers

    async def _note_answer(self, reply: Msg) -> None:
        _, number, index = reply.subject.rsplit(".", 2)
        if (round_ := self._rounds.get(int(number))) is not None:
            round_.note(int(index), _decode(reply.data) if reply.data else Answer(error=NO_STREAM))
