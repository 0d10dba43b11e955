"""Publishes many messages as one atomic batch, which a server that syncs every publish syncs only once."""

import secrets
from collections.abc import Sequence

from .sending import NO_ANSWER, NO_STREAM, Answer, Outgoing, Sender

_FEWEST = 16  # staging a batch takes six syncs of its own
_ID, _PLACE, _COMMIT = "Nats-Batch-Id", "Nats-Batch-Sequence", "Nats-Batch-Commit"


async def send_together(sender: Sender, messages: Sequence[Outgoing], timeout: float) -> list[Answer]:
    """Answers as `Sender.send` does. They are for one stream, which takes at most 1,000 in a batch.

    A batch is refused whole, as for one duplicate or by a stream that takes none. Then each goes by itself.
    """
    if (count := len(messages)) < _FEWEST:
        return await sender.send(messages, timeout)
    first, *rest = _as_batch(messages)
    [answer] = await sender.send([first], timeout)
    if answer.error is None:  # a server that knows of no batches has simply stored it
        return [answer, *await sender.send(messages[1:], timeout)]
    if answer.error is NO_STREAM:  # the answer to an opened batch is just as empty
        *_, answer = await sender.send(rest, timeout)
    if answer.count == count:  # an old server whose stream has just come up confirms only the last
        return [Answer(answer.seq - behind) for behind in reversed(range(count))]
    return [answer] * count if answer.error is NO_ANSWER else await sender.send(messages, timeout)


def _as_batch(messages: Sequence[Outgoing]) -> list[Outgoing]:
    id, last = secrets.token_hex(8), len(messages)
    batch = []
    for place, (subject, body, headers, _) in enumerate(messages, 1):
        marks = {_ID: id, _PLACE: str(place)} | ({_COMMIT: "1"} if place == last else {})
        batch.append(Outgoing(subject, body, (headers or {}) | marks, wants_answer=place in (1, last)))
    return batch
