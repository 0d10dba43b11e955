"""What NATS tells of itself and of Tocsin's streams."""

from datetime import datetime, timedelta

import httpx
import msgspec
from msgspec import Struct
from nats.js.errors import APIError

from ..domain.deliveries import Lane
from ..domain.health import BusHealth, BusSync, StreamHealth, lead_of
from ..runtime.clock import Clock
from ..runtime.egress import EgressPolicy, EgressRefused
from ..runtime.http import TRUSTED, Transport
from ..schema.errors import Unavailable
from ..schema.sources import MADE_STREAM_PREFIX
from .connection import Connection
from .sending import ServerError
from .streams import OWN_STREAMS, translated

_SECONDS = 3
_NO_STREAM = 10059  # JetStream's code


class _Config(Struct):
    max_bytes: int = 0
    num_replicas: int = 1
    storage: str = "file"
    persist_mode: str = "default"


class _State(Struct):
    messages: int = 0
    bytes: int = 0


class _Peer(Struct):
    name: str
    current: bool = False
    offline: bool = False


class _Cluster(Struct):
    replicas: list[_Peer] = []  # other than the leader


class _Info(Struct):
    """Read raw, since nats-py leaves out the server's time."""

    error: ServerError | None = None
    config: _Config = msgspec.field(default_factory=_Config)
    state: _State = msgspec.field(default_factory=_State)
    cluster: _Cluster = msgspec.field(default_factory=_Cluster)
    ts: datetime | None = None


class _Names(Struct):
    error: ServerError | None = None
    total: int = 0
    streams: list[str] | None = None


async def bus_health(connection: Connection, clock: Clock) -> BusHealth:
    """A stream that is missing is left out. Raises Unavailable."""
    streams, leads = [], []
    for name in (*OWN_STREAMS, *await _made_for_sources(connection)):
        with translated(f"read the state of {name}"):
            asked_at = clock.now()
            reply = await connection.request(f"$JS.API.STREAM.INFO.{name}", b"", timeout=_SECONDS)
            info = msgspec.json.decode(reply.data, type=_Info)
            if info.error and info.error.err_code != _NO_STREAM:
                raise APIError(description=info.error.description)
        if info.ts is not None:
            leads.append(lead_of(info.ts, asked_at, clock.now()))
        if info.error is None:
            streams.append(_stream(name, info))
    version = connection.connected_server_version
    spelt = f"{version.major}.{version.minor}.{version.patch}"
    return BusHealth(spelt, connection.in_cluster, max(leads, key=abs, default=0), streams, connection.wire)


async def _made_for_sources(connection: Connection) -> list[str]:
    """NATS is asked, since whoever looks may not have the configuration file."""
    names: list[str] = []
    with translated("list the streams"):
        while True:
            asked = msgspec.json.encode({"offset": len(names)})
            reply = await connection.request("$JS.API.STREAM.NAMES", asked, timeout=_SECONDS)
            if (page := msgspec.json.decode(reply.data, type=_Names)).error:
                raise APIError(description=page.error.description)
            names += page.streams or ()
            if not page.streams or len(names) >= page.total:
                return [name for name in names if name.startswith(MADE_STREAM_PREFIX)]


def _stream(name: str, info: _Info) -> StreamHealth:
    config, state = info.config, info.state
    return StreamHealth(
        name=name,
        messages=state.messages,
        fill=state.bytes / config.max_bytes if config.max_bytes > 0 else 0,
        replicas=config.num_replicas,
        lagging=[peer.name for peer in info.cluster.replicas if peer.offline or not peer.current],
        is_durable=config.storage == "file" and config.persist_mode != "async",
    )


async def bus_sync(monitor: str, egress: EgressPolicy) -> BusSync:
    """`monitor` is the URL of a server's monitoring port, as the operator typed it. Raises Unavailable."""
    transport = Transport(egress, timedelta(seconds=_SECONDS), Lane.NORMAL)
    try:
        url = f"{monitor.rstrip('/').removesuffix('/varz')}/varz"
        response = await transport.handle_async_request(httpx.Request("GET", url, extensions={TRUSTED: True}))
        config = msgspec.json.decode(response.content)["jetstream"]["config"]
        return BusSync(bool(config.get("sync_always")), config.get("sync_interval", 0) / 1e9)
    except (httpx.TransportError, httpx.InvalidURL, EgressRefused) as error:
        raise Unavailable(f"cannot ask NATS's monitoring port: {error}") from None
    except (msgspec.DecodeError, KeyError, TypeError, AttributeError):
        raise Unavailable("what answered is not the monitoring port of a NATS server with JetStream") from None
    finally:
        await transport.aclose()
