from datetime import timedelta

import pytest

from tests.harness.stack import new_nats
from tocsin.bus.connection import connect
from tocsin.bus.streams import ROUTER, Streams
from tocsin.schema.config import StreamSettings


@pytest.fixture
def nats_server(tmp_path):
    server = new_nats(tmp_path / "nats")
    server.start()
    yield server
    server.stop()


@pytest.fixture
async def streams(nats_server):
    """Tocsin's streams, with room for 1 MiB of events, and the router's consumer."""
    connection = await connect(nats_server.url)
    streams = Streams(connection, StreamSettings(max_bytes=1 << 20), timedelta(seconds=1))
    await streams.ensure_consumer(ROUTER)
    yield streams
    await connection.finish()
