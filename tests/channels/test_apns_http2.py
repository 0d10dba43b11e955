"""APNs speaks only HTTP/2: against hypercorn, and against a server that fails as only HTTP/2 can."""

import asyncio
import socket
import ssl
from collections import Counter

import pytest
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.events import StreamEnded
from hypercorn.asyncio import serve as run_hypercorn
from hypercorn.config import Config

from tests.channels.cases.apns import CASE
from tocsin.testing.samples import attempt, request
from tocsin.testing.waiting import Log


@pytest.fixture
def tls(authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    context.set_alpn_protocols(["h2", "http/1.1"])
    return context


@pytest.fixture
def apns(provider, authority):
    def build(port, **settings):
        settings = CASE.settings_at(f"https://127.0.0.1:{port}") | settings
        return provider(settings, egress={"ca_file": str(authority.file)})

    return build


async def results(built, count):
    outcomes = await asyncio.gather(*(attempt(built, request(CASE.address)) for _ in range(count)))
    return Counter(outcome.result for outcome in outcomes)


class Hypercorn(Config):
    """Answers nothing until it holds `together` requests."""

    errorlog = None
    graceful_timeout = 0
    ssl_enabled = True

    def __init__(self, tls, together):
        self.tls, self.together, self.scopes, self.handshakes = tls, asyncio.Barrier(together), [], []
        tls.sni_callback = lambda connection, *_: self.handshakes.append(connection)

    def create_ssl_context(self):
        return self.tls

    async def app(self, scope, receive, send):
        if scope["type"] == "http":
            while (await receive()).get("more_body"):
                pass
            self.scopes.append(scope)
            await self.together.wait()
            gone = scope["path"].endswith("dead")
            await send({"type": "http.response.start", "status": 410 if gone else 200})
            await send({"type": "http.response.body", "body": b'{"reason": "Unregistered"}' if gone else b""})

    async def start(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.port, self._stop = listener.getsockname()[1], asyncio.Event()
        self.bind = [f"fd://{listener.detach()}"]
        self._task = asyncio.create_task(run_hypercorn(self.app, self, shutdown_trigger=self._stop.wait, mode="asgi"))
        return self

    async def stop(self):
        self._stop.set()
        await self._task


async def test_sends_share_one_http2_connection_from_the_first(tls, apns, serve):
    server = await serve(Hypercorn(tls, together=50))
    built = apns(server.port)
    assert await results(built, 50) == await results(built, 50) == {"accepted": 50}
    assert {scope["http_version"] for scope in server.scopes} == {"2"}
    assert len({scope["client"] for scope in server.scopes}) == len(set(server.handshakes)) == 1


async def test_a_reason_is_read_from_a_body_of_no_stated_length(tls, apns, serve):
    server = await serve(Hypercorn(tls, together=1))
    outcome = await attempt(apns(server.port), request(CASE.address + "dead"))
    assert (outcome.detail, outcome.gone) == ("HTTP 410 Unregistered", True)


class Frames:
    """`script(peer, stream)` deals with each whole request."""

    def __init__(self, tls, script):
        self.tls, self.script, self.peers, self.got, self.closed = tls, script, [], [], Log()

    async def start(self):
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(lambda: Peer(self), "127.0.0.1", 0, ssl=self.tls)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def stop(self):
        self._server.close()
        for peer in self.peers:
            peer.transport.abort()


class Peer(asyncio.Protocol):
    def __init__(self, server):
        self.server, self.h2 = server, H2Connection(H2Configuration(client_side=False))

    def connection_made(self, transport):
        self.transport = transport
        self.server.peers.append(self)
        self.h2.initiate_connection()
        self.flush()

    def connection_lost(self, _error):
        self.server.closed.append(self)

    def data_received(self, data):
        for event in self.h2.receive_data(data):
            if isinstance(event, StreamEnded):
                self.server.got.append(event.stream_id)
                self.server.script(self, event.stream_id)
        self.flush()

    def flush(self):
        self.transport.write(self.h2.data_to_send())

    def accept(self, stream):
        self.h2.send_headers(stream, [(":status", "200")], end_stream=True)

    def go_away(self, last_stream, error=ErrorCodes.NO_ERROR):
        self.h2.close_connection(error, b'{"reason": "Shutdown"}', last_stream)
        self.flush()
        self.transport.close()


@pytest.mark.parametrize(
    "turn_away",
    [
        lambda peer, stream: peer.go_away(last_stream=0),
        lambda peer, stream: peer.go_away(last_stream=0, error=ErrorCodes.ENHANCE_YOUR_CALM),
        lambda peer, stream: peer.h2.reset_stream(stream, ErrorCodes.REFUSED_STREAM),
    ],
    ids=["goaway", "goaway with an error", "refused stream"],
)
async def test_what_the_server_says_it_never_processed_is_transient(tls, apns, serve, turn_away):
    server = await serve(Frames(tls, turn_away))
    built = apns(server.port)
    assert await results(built, 1) == {"transient": 1}
    server.script = Peer.accept
    assert await results(built, 1) == {"accepted": 1}


@pytest.mark.parametrize(
    "fail",
    [
        lambda peer, stream: peer.go_away(last_stream=stream),
        lambda peer, stream: peer.go_away(last_stream=2**31 - 1, error=ErrorCodes.INTERNAL_ERROR),
        lambda peer, stream: peer.h2.reset_stream(stream, ErrorCodes.INTERNAL_ERROR),
        lambda peer, stream: peer.transport.close(),
        lambda peer, stream: peer.transport.abort(),
    ],
    ids=["goaway", "goaway with an error", "reset stream", "close", "abort"],
)
async def test_what_the_server_may_have_processed_is_unknown_and_is_not_sent_again(tls, apns, serve, fail):
    server = await serve(Frames(tls, fail))
    built = apns(server.port)
    assert (await results(built, 1), len(server.got)) == ({"unknown_after_write": 1}, 1)
    server.script = Peer.accept
    assert await results(built, 1) == {"accepted": 1}


async def test_one_goaway_gives_each_stream_its_own_fate(tls, apns, serve):
    def script(peer, stream):
        if len(server.got) == 5:
            answered, in_doubt, *_unprocessed = sorted(server.got)
            peer.accept(answered)
            peer.go_away(last_stream=in_doubt, error=ErrorCodes.INTERNAL_ERROR)

    server = await serve(Frames(tls, script))
    assert await results(apns(server.port), 5) == {"accepted": 1, "unknown_after_write": 1, "transient": 3}


@pytest.mark.parametrize("end", [lambda peer: peer.go_away(1), lambda peer: peer.transport.close()])
async def test_a_connection_that_ended_while_idle_costs_no_message(tls, apns, serve, end):
    server = await serve(Frames(tls, Peer.accept))
    built = apns(server.port)
    assert await results(built, 1) == {"accepted": 1}
    end(server.peers[0])
    await server.closed.reaches(1)
    assert (await results(built, 10), len(server.got), len(server.peers)) == ({"accepted": 10}, 11, 2)


async def test_all_who_wait_for_a_handshake_that_never_ends_know_that_nothing_was_sent(apns):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        assert await results(apns(mute.getsockname()[1], timeout="600ms"), 20) == {"transient": 20}
