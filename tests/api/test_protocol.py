"""The limits on a connection, on uvicorn with an application that only counts the body."""

import asyncio
import json
import socket

import pytest
import uvicorn

from tests.harness.waiting import eventually
from tocsin.testing.waiting import PATIENCE
from tocsin.web.protocol import MAX_HEAD, BoundedHttp


async def counting(scope, receive, send):
    size, more = 0, scope["path"] != "/refuse"
    while more:
        part = await receive()
        size, more = size + len(part.get("body", b"")), part.get("more_body")
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"9")]})
    await send({"type": "http.response.body", "body": b"%9d" % size})


@pytest.fixture
def server():
    options = {"http": BoundedHttp, "h11_max_incomplete_event_size": MAX_HEAD, "timeout_keep_alive": 3600}
    return uvicorn.Server(uvicorn.Config(counting, log_config=None, lifespan="off", ws="none", **options))


@pytest.fixture
async def connect(server):
    listener, writers = socket.create_server(("127.0.0.1", 0)), []
    serving = asyncio.create_task(server.serve([listener]))
    await eventually(lambda: server.started, "uvicorn to start")

    async def connect(request):
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writers.append(writer)
        writer.write(request)
        await writer.drain()
        return reader, writer

    async with asyncio.timeout(PATIENCE):
        yield connect
    for writer in writers:
        writer.close()
    server.should_exit = True
    await serving


async def answer(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    length = int(head.partition(b"content-length: ")[2].split()[0])
    return int(head.split()[1]), json.loads(await reader.readexactly(length))


def post(head_size, body=b""):
    head = b"POST / HTTP/1.1\r\nhost: x\r\ncontent-length: %d\r\nx: " % len(body)
    return head.ljust(head_size - 4, b"a") + b"\r\n\r\n" + body


async def test_a_head_is_held_to_its_limit_however_it_arrives_and_the_cause_is_named(connect):
    reader, writer = await connect(post(MAX_HEAD, b"x" * 200_000))
    assert await answer(reader) == (200, 200_000)
    writer.write(post(MAX_HEAD))
    assert await answer(reader) == (200, 0)

    for request in (post(MAX_HEAD + 1), post(2_000_000), b"GET /" + b"a" * 100_000):
        status, problem = await answer((await connect(request))[0])
        assert (status, problem["detail"]) == (431, "the request's line and headers are larger than 65536 bytes")
    status, problem = await answer((await connect(b"\x16\x03\x01\x02\x00"))[0])
    assert (status, "TLS" in problem["detail"]) == (400, True)


async def test_a_connection_is_not_kept_for_ever_by_half_a_head_or_a_refused_body(connect, monkeypatch):
    reader, writer = await connect(post(100))
    assert await answer(reader) == (200, 0)
    refused, trickle = await connect(b"POST /refuse HTTP/1.1\r\nhost: x\r\ncontent-length: 9\r\n\r\n")
    assert await answer(refused) == (200, 0)

    monkeypatch.setattr(BoundedHttp, "patience", 0.01)
    writer.write(b"POST / HTTP/1.1\r\n")
    status, problem = await answer(reader)
    assert (status, "did not arrive within" in problem["detail"]) == (408, True)
    trickle.write(b"x")
    assert await refused.read() == b""
    assert await (await connect(b""))[0].read() == b""


async def test_the_server_can_stop_while_a_refused_client_is_still_there(server, connect):
    reader, _ = await connect(b"\x16\x03\x01\x02\x00")
    assert (await answer(reader))[0] == 400
    await server.shutdown()
    assert await reader.read() == b""
