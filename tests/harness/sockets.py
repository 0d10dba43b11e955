"""A WebSocket client."""

import asyncio
import json
from urllib.parse import urlsplit

from wsproto import ConnectionType, WSConnection, events

from tocsin.testing.waiting import PATIENCE


class Socket:
    @classmethod
    async def open(cls, url, path, headers=()):
        self, place = cls(), urlsplit(url)
        self._reader, self._writer = await asyncio.open_connection(place.hostname, place.port)
        self._connection, self._events = WSConnection(ConnectionType.CLIENT), []
        self._write(events.Request(place.netloc, path, extra_headers=list(headers)))
        assert isinstance(await self._next(), events.AcceptConnection)
        return self

    def send(self, value):
        self._write(events.TextMessage(json.dumps(value)))

    async def receive(self):
        """The next message, or the code that it was closed with."""
        text = ""
        while not isinstance(event := await self._next(), events.CloseConnection):
            if isinstance(event, events.Ping):
                self._write(event.response())
                continue
            text += event.data
            if event.message_finished:
                return json.loads(text)
        self.close()
        return event.code

    def close(self):
        self._writer.close()

    def _write(self, event):
        self._writer.write(self._connection.send(event))

    async def _next(self):
        async with asyncio.timeout(PATIENCE):
            while not self._events:
                self._connection.receive_data(await self._reader.read(65536) or None)
                self._events += self._connection.events()
        return self._events.pop(0)
