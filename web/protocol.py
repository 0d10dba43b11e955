"""Bounds what a connection can send, and for how long, outside the requests that the application is given."""

import asyncio
import sys
from http import HTTPStatus

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

from .bodies import PATIENCE_SECONDS
from .problems import MEDIA_TYPE, problem

MAX_HEAD = 64 * 1024  # a request's line and headers

_LINGER_SECONDS = 2  # closing on a client that is still writing would reset the connection, and lose the answer


class BoundedHttp(H11Protocol):
    """On h11, since httptools puts no limit on a head. uvicorn itself waits for one for ever."""

    patience: float = PATIENCE_SECONDS

    _head = 0  # bytes so far, of one that is not complete
    _is_refused = False
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._is_refused or self.transport.is_closing():
            return
        if self.conn.their_state is not h11.IDLE:
            super().data_received(data)
            self._watch()
            return
        room = MAX_HEAD - self._head  # h11 would take a head of any size that came in one piece
        self._head += len(data)
        super().data_received(data[:room])
        if self.conn.their_state is not h11.IDLE:
            self._head = 0
        elif self._head >= MAX_HEAD:
            self._refuse_long_head()
        self._watch()
        if len(data) > room and isinstance(reader := self.transport.get_protocol(), asyncio.Protocol):
            reader.data_received(data[room:])

    def send_400_response(self, msg: str) -> None:
        """uvicorn calls it while it handles h11's error, whose text can quote the request."""
        if self.conn.our_state is not h11.IDLE:
            super().send_400_response("the body is not in valid chunks")
        elif getattr(sys.exception(), "error_status_hint", None) == HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE:
            self._refuse_long_head()
        else:
            self._refuse(400, "the request's line or a header is not valid HTTP/1.1; this port does not speak TLS")

    def _watch(self) -> None:
        """The time also covers the rest of a body that was refused."""
        if self._is_refused:
            return
        if self._is_serving:
            self._stop_timer()
        elif self._timer is None:
            self._timer = self.loop.call_later(self.patience, self._give_up)

    @property
    def _is_serving(self) -> bool:
        is_websocket = self.transport.get_protocol() is not self
        return is_websocket or (self.cycle is not None and not self.cycle.response_complete)

    def _give_up(self) -> None:
        self._timer = None
        if self._is_serving or self.transport.is_closing():
            return
        if self._head:
            self._refuse(408, f"the request's line and headers did not arrive within {self.patience} seconds")
        else:
            self.transport.close()

    def _refuse_long_head(self) -> None:
        self._refuse(431, f"the request's line and headers are larger than {MAX_HEAD} bytes")

    def _refuse(self, status: int, detail: str) -> None:
        body = bytes(problem(status, detail).body)
        headers = [("content-type", MEDIA_TYPE), ("content-length", str(len(body))), ("connection", "close")]
        answer = h11.Response(status_code=status, headers=headers, reason=HTTPStatus(status).phrase)
        self.transport.write(self.conn.send(answer) + self.conn.send(h11.Data(body)))
        self.conn.send(h11.EndOfMessage())  # or h11 would not let uvicorn close it when the server stops
        self._is_refused = True
        self._stop_timer()
        self._timer = self.loop.call_later(_LINGER_SECONDS, self.transport.close)

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
