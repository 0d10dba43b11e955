"""The far ends, in a process of their own: an HTTP receiver and a mail server that do as little as they can.

Each message names itself with a marker such as `#m123#`. A message counts once for each path or recipient.
"""

import asyncio
import multiprocessing
import random
import re
import ssl
import time
from contextlib import suppress
from functools import partial

import httptools
import trustme
import uvloop

SLOW_SECONDS = 0.05

_MAX_MAIL = 4 * 1024 * 1024
_MARKER = re.compile(rb"(?:#|%23)([a-z]\d+)(?:#|%23)")
_BODIES = {  # by the start of the path
    b"hook": b"",
    b"slow": b"",
    b"twilio": b'{"sid": "SM%032x", "status": "queued"}',
    b"sns": b"<PublishResponse><PublishResult><MessageId>%032x</MessageId></PublishResult></PublishResponse>",
    b"fcm": b'{"name": "projects/bench/messages/%032x"}',
    b"token": b'{"access_token": "%032x", "expires_in": 3600}',
}


class Receivers:
    """The benchmark's handle on that process."""

    def __init__(self, folder):
        authority = trustme.CA()
        self.ca_file = folder / "ca.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, folder / "server.pem"), daemon=True)
        self.process.start()
        self.hook_port, self.mail_port = self._pipe.recv()

    def url(self, path):
        """A path that starts with /slow is answered after SLOW_SECONDS."""
        return f"http://127.0.0.1:{self.hook_port}{path}"

    def ask(self, question):
        self._pipe.send(question)
        return self._pipe.recv()

    async def reach(self, count, timeout=900):
        """Waits for this many distinct messages, and returns when the last one came."""
        async with asyncio.timeout(timeout):
            while (progress := self.ask("progress"))[0] < count:
                await asyncio.sleep(0.1)
        return progress[1]


class _Tally:
    def __init__(self):
        self.reset()

    def reset(self):
        self.seen, self.timed, self.last = set(), {}, 0.0

    def note(self, content, place):
        marker = _MARKER.search(content)[1]
        if (key := marker + place) not in self.seen:
            self.seen.add(key)
            self.last = time.monotonic()
            if marker.startswith(b"t"):
                self.timed[marker.decode()] = self.last

    def progress(self):
        return len(self.seen), self.last

    def times(self):
        return self.timed


class _Webhooks(asyncio.Protocol):
    def __init__(self, tally):
        self.tally, self.parser, self.body = tally, httptools.HttpRequestParser(self), b""
        self.data_received = self.parser.feed_data

    def connection_made(self, transport):
        self.transport = transport

    def on_url(self, url):
        self.path = url

    def on_body(self, body):
        self.body += body

    def on_message_complete(self):
        service = self.path.split(b"/")[1]
        if service != b"token":
            self.tally.note(self.body, self.path)
        self.body = b""
        body = _BODIES[service] and _BODIES[service] % random.getrandbits(128)
        answer = b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body)
        if service == b"slow":
            asyncio.get_running_loop().call_later(SLOW_SECONDS, self.answer, answer)
        else:
            self.answer(answer)

    def answer(self, answer):
        if not self.transport.is_closing():
            self.transport.write(answer)


async def _mail_session(tally, tls, reader, writer):
    encrypted = False
    writer.write(b"220 bench\r\n")
    try:
        while line := await reader.readline():
            match line[:4].upper():
                case b"EHLO":
                    writer.write(b"250-bench\r\n250 " + (b"8BITMIME" if encrypted else b"STARTTLS") + b"\r\n")
                case b"STAR":
                    writer.write(b"220 go on\r\n")
                    await writer.start_tls(tls)
                    encrypted = True
                case b"DATA":
                    writer.write(b"354 go on\r\n")
                    content = await reader.readuntil(b"\r\n.\r\n")
                    assert encrypted
                    assert b"multipart/alternative" in content
                    tally.note(content, b"")
                    writer.write(b"250 ok\r\n")
                case b"QUIT":
                    writer.write(b"221 bye\r\n")
                    break
                case _:
                    writer.write(b"250 ok\r\n")
    except (OSError, asyncio.IncompleteReadError):
        pass
    writer.close()


def _serve(pipe, certificate):
    async def serve():
        loop, tally = asyncio.get_running_loop(), _Tally()
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(certificate)
        servers = [
            await loop.create_server(lambda: _Webhooks(tally), "127.0.0.1", backlog=4096),
            await asyncio.start_server(partial(_mail_session, tally, tls), "127.0.0.1", backlog=4096, limit=_MAX_MAIL),
        ]
        pipe.send([server.sockets[0].getsockname()[1] for server in servers])
        asked = asyncio.Event()
        loop.add_reader(pipe.fileno(), asked.set)
        while await asked.wait():
            asked.clear()
            if pipe.poll():
                pipe.send(getattr(tally, pipe.recv())())

    with suppress(EOFError, KeyboardInterrupt):
        uvloop.run(serve())
