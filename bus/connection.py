"""The connection to NATS."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from ..schema.errors import ConfigurationError, Unavailable

# What a call to NATS raises when the trouble is with NATS. Its timeouts are OSErrors too.
BUS_ERRORS = (nats.errors.Error, OSError)

_OLDEST_SERVER = (2, 11)  # before it, a full stream can drop what it has accepted


class Connection(Client):
    """nats-py's client, made proof against what a producer can put in a message.

    The stock client stops reading, for good, at a subject or status line that is not UTF-8.
    """

    def __init__(self) -> None:
        super().__init__()
        self.lost = asyncio.Event()  # set once it is closed and will not reconnect

    @property
    def in_cluster(self) -> bool:
        return bool(self._server_info.get("cluster"))

    async def finish(self) -> None:
        """Sends what is buffered, such as acks, and closes."""
        with suppress(*BUS_ERRORS):
            if self.is_connected:
                await self.flush(2)
        with suppress(*BUS_ERRORS):
            await self.close()

    async def _process_headers(self, headers: Any) -> dict[str, str] | None:
        try:
            return await super()._process_headers(headers)
        except (UnicodeDecodeError, IndexError):
            return None

    def _build_message(self, sid: int, subject: bytes, reply: bytes, data: bytes, headers: Any) -> Msg:
        return Msg(self, subject.decode(errors="replace"), reply.decode(), data, headers, _sid=sid)


async def connect(url: str, on_error: Callable[[Exception], None] = lambda _: None) -> Connection:
    """Fails at once if NATS is not there, and from then on reconnects for ever. `url` may list several."""
    connection, errors = Connection(), list[Exception]()

    async def note_error(error: Exception) -> None:
        errors[:] = [error]
        if connection.options["max_reconnect_attempts"] < 0:  # until then, it is raised instead
            on_error(error)

    async def note_closed() -> None:
        connection.lost.set()

    servers = [server if "://" in server else f"nats://{server}" for server in url.replace(" ", "").split(",")]
    try:
        where = ", ".join(f"{parts.hostname}:{parts.port or 4222}" for parts in map(urlsplit, servers))
    except ValueError:
        raise ConfigurationError("the NATS URL is not valid; write it as nats://host:4222") from None
    try:
        await connection.connect(
            servers if len(servers) > 1 else servers[0],
            name="tocsin",
            error_cb=note_error,
            closed_cb=note_closed,
            max_reconnect_attempts=1,
            reconnect_time_wait=0.25,  # type: ignore[arg-type]  # seconds, and fractions work
            ping_interval=2,
            max_outstanding_pings=5,
        )
    except BUS_ERRORS as error:
        cause = errors[0] if errors and isinstance(error, nats.errors.NoServersError) else error
        raise Unavailable(f"cannot use NATS at {where}: {str(cause) or 'no answer'}") from None
    connection.options["max_reconnect_attempts"] = -1

    version = connection.connected_server_version
    if (version.major, version.minor) < _OLDEST_SERVER:
        await connection.close()
        raise Unavailable(f"NATS at {where} is {version.major}.{version.minor}; Tocsin needs 2.11 or later")
    return connection
