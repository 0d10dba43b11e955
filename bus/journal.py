"""The journal, which is in NATS so that it outlives a restore of the database. It keeps one message for each name."""

import msgspec
from msgspec import structs

from ..schema.erasures import Erasure
from ..schema.events import MESSAGE_ID_HEADER
from ..schema.journal import JOURNAL_PREFIX, Entry, Shelf
from . import ranges
from .streams import JOURNAL, Streams, translated

_decode = msgspec.json.Decoder(Erasure | Entry).decode


async def write(streams: Streams, erasure: Erasure) -> Erasure:
    """Returns it with its time, once JetStream has it."""
    sequence = await _publish(streams, Shelf.KEPT, erasure.id, erasure, {MESSAGE_ID_HEADER: erasure.id})
    return structs.replace(erasure, stored_at=erasure.stored_at or await streams.stored_at(JOURNAL, sequence))


async def copy(streams: Streams, entry: Entry) -> int:
    """Returns its sequence."""
    return await _publish(streams, entry.shelf, entry.name, entry, None)


async def read(streams: Streams, after: int, limit: int) -> dict[int, Erasure | Entry | None]:
    """By sequence. None stands for a message that is neither."""
    entries: dict[int, Erasure | Entry | None] = {}
    for envelope in await ranges.read(streams, JOURNAL, after + 1, limit):
        try:
            entry = _decode(envelope.body)
        except msgspec.DecodeError:
            entry = None
        if isinstance(entry, Erasure):
            entry = structs.replace(entry, stored_at=entry.stored_at or envelope.stored_at)
        entries[envelope.sequence] = entry
    return entries


async def trim(streams: Streams, shelf: Shelf, last: int) -> None:
    with translated("trim the journal"):
        await streams.jetstream.purge_stream(JOURNAL, seq=last + 1, subject=f"{JOURNAL_PREFIX}{shelf}.*")


async def _publish(
    streams: Streams, shelf: Shelf, name: str, entry: Erasure | Entry, headers: dict[str, str] | None
) -> int:
    with translated("write to the journal"):
        ack = await streams.connection.jetstream(timeout=3).publish(
            f"{JOURNAL_PREFIX}{shelf}.{name}", msgspec.json.encode(entry), stream=JOURNAL, headers=headers
        )
    return ack.seq
