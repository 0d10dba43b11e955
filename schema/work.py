"""The messages of the work stream. They name deliveries and hold no content."""

from datetime import datetime

import msgspec
from msgspec import Struct

from ..domain.deliveries import Lane

MAX_DELIVERIES = 64  # in one message


class Work(Struct, frozen=True):
    """Deliveries of one tenant, all for one destination and decided at one time."""

    id: int
    tenant: str
    destination: bytes  # a keyed hash
    received_at: datetime
    deliveries: list[bytes]
    largest: int  # the size of their largest message

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)


decode_work = msgspec.msgpack.Decoder(Work).decode


def work_subject(provider: str, lane: Lane) -> str:
    return f"tocsin.work.{provider}.{lane}"
