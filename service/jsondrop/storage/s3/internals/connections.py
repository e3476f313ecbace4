"""HTTP/1.1 for requests that are signed already, at a third of the CPU time of aiohttp's session.

aiohttp still opens each connection, with the client's proxy, TLS settings and time limit. It is then taken
out of aiohttp's hands, and its answers are parsed by llhttp, which is aiohttp's parser too.
"""

import asyncio
from collections import deque
from contextlib import suppress
from itertools import repeat
from typing import Any, cast

from aiohttp import ClientPayloadError, ClientRequest, ClientSession
from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser
from yarl import URL

from jsondrop.config import KiB
from jsondrop.storage.http import CONNECTIONS

# AWS closes a connection after 20 idle seconds.
IDLE_SECONDS = 12
UNREAD_BYTES = 512 * KiB
HEAD_BYTES = 1024 * KiB


class Response:
    """Close it, unless its body has been read to the end. It can stand for aiohttp's in botocore's bodies."""

    status = 0
    url = ""

    def __init__(self, connection: "_Connection") -> None:
        self.headers: dict[str, str] = {}
        """Their names are in lower case."""
        self._connection: _Connection | None = connection
        self._pieces: deque[bytes] = deque()
        self._unread = 0
        self._error: Exception | None = None
        self._news: asyncio.Future[None] | None = None

    @property
    def content(self) -> "Response":
        return self

    async def read(self, most: int = -1) -> bytes:
        """At least one byte, unless the body has ended; with no `most`, all the rest."""
        if most < 0:
            pieces = []
            while piece := await self.read(UNREAD_BYTES):
                pieces.append(piece)
            return b"".join(pieces)
        while self._connection and not self._pieces:
            self._connection.resume()
            await self._wait()
        if not self._pieces:
            if self._error:
                raise self._error
            return b""
        if len(piece := self._pieces.popleft()) > most:
            self._pieces.appendleft(piece[most:])
            piece = piece[:most]
        self._unread -= len(piece)
        return piece

    def close(self) -> None:
        if self._connection:
            self._connection.fail(ConnectionAbortedError("the request was given up"))

    def _wait(self) -> asyncio.Future[None]:
        self._news = asyncio.Future()
        return self._news

    def _wake(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)


class _Connection(asyncio.Protocol):
    """One request at a time. The methods named `on_*` are the parser's."""

    _parser: Any

    def __init__(self, pool: "Pool", transport: asyncio.Transport) -> None:
        self._pool = pool
        self._transport = transport
        self._headers: dict[bytes, bytes] = {}
        self.on_header = self._headers.__setitem__
        self._new_parser()
        self._head_bytes = 0
        self._is_head = self._reusable = self._paused = False
        self.response: Response | None = None
        self.silence = 0.0
        """In seconds, as far as the pool has counted them."""

    def send(self, method: str, request: bytes) -> Response:
        self._headers.clear()
        self.response, self._is_head = Response(self), method == "HEAD"
        self.silence = self._head_bytes = 0
        response = self.response
        if self._transport.is_closing():
            self.connection_lost(None)
        else:
            self._transport.write(request)
        return response

    def resume(self) -> None:
        if self._paused:
            self._paused, self.silence = False, 0
            self._transport.resume_reading()

    def fail(self, error: Exception | None) -> None:
        """Closes it for good. With no error, the body has ended."""
        self._transport.abort()
        self._pool.forget(self)
        self._end(error)
        self._parser = None  # it points back here

    def data_received(self, data: bytes) -> None:
        self.silence = 0
        if not (response := self.response):
            self.fail(None)  # nobody asked
            return
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade) as error:
            self.fail(ClientPayloadError(f"the answer is not HTTP: {error}"))
        if self.response and not response.status:
            self._head_bytes += len(data)
            if self._head_bytes > HEAD_BYTES:
                self.fail(ClientPayloadError("the answer's headers are too long"))

    def connection_lost(self, error: Exception | None) -> None:
        if not (self.response and self.response.status):
            self.fail(ConnectionResetError("the server closed the connection"))
        elif error or self.response.headers.keys() & {"content-length", "transfer-encoding"}:
            self.fail(ClientPayloadError("the connection ended early"))
        else:
            self.fail(None)

    def on_headers_complete(self) -> None:
        if not (response := self.response):
            self.fail(None)
        elif (status := self._parser.get_status_code()) >= 200:
            response.status, self._reusable = status, self._parser.should_keep_alive()
            names = map(bytes.decode, map(bytes.lower, self._headers))
            texts = map(bytes.decode, self._headers.values(), repeat("utf-8"), repeat("surrogateescape"))
            response.headers = dict(zip(names, texts, strict=True))
            response._wake()
            if self._is_head:
                self._new_parser()  # this one expects the body that the headers tell of
                self.on_message_complete()
        self._headers.clear()

    def on_body(self, piece: bytes) -> None:
        if not (response := self.response):
            self.fail(None)
        elif piece:
            response._pieces.append(piece)
            response._unread += len(piece)
            response._wake()
            if response._unread > UNREAD_BYTES and not self._paused:
                self._paused = True
                self._transport.pause_reading()

    def on_message_complete(self) -> None:
        if self.response and self.response.status:
            if self._reusable:
                self.resume()
                self._end(None)
                self._pool.idle.append(self)
            else:
                self.fail(None)

    def _end(self, error: Exception | None) -> None:
        if response := self.response:
            self.response = response._connection = None
            response._error = error
            response._wake()
            self._pool.places.release()

    def _new_parser(self) -> None:
        self._parser = HttpResponseParser(self)
        # As in aiohttp's client.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )


class Pool:
    """The connections to one server. Raises aiohttp.ClientError or OSError."""

    def __init__(self, session: ClientSession, url: URL, proxy: str | None, proxy_headers: Any) -> None:
        self._session = session
        loop = asyncio.get_running_loop()
        self._way = ClientRequest(
            "GET", url, proxy=URL(proxy) if proxy else None, proxy_headers=proxy_headers, loop=loop
        )
        # A proxy sees plain requests, and must be told their server. Encrypted ones go through its tunnel.
        self._origin = str(url.origin()) if proxy and url.scheme == "http" else ""
        self._read_seconds = session.timeout.sock_read or float("inf")
        self._all: set[_Connection] = set()
        self._timer: asyncio.TimerHandle | None = None
        self.idle: list[_Connection] = []
        self.places = asyncio.Semaphore(CONNECTIONS)

    async def request(self, method: str, target: str, header_lines: str, body: bytes = b"") -> Response:
        """Returns once the headers have come. Each of the lines ends in CR LF."""
        if body or method == "PUT":
            header_lines += f"Content-Length: {len(body)}\r\n"
        start = f"{method} {self._origin}{target} HTTP/1.1\r\n{header_lines}"
        if method != "POST":
            try:
                return await self._exchange(method, start, body, reuse=True)
            except ConnectionResetError:
                pass  # a server may close an idle connection at any moment (RFC 9112, section 9.3.1)
        return await self._exchange(method, start, body, reuse=method == "POST")

    def close(self) -> None:
        for connection in list(self._all):
            connection.fail(ConnectionAbortedError("the client is closed"))
        if self._timer:
            self._timer.cancel()

    def forget(self, connection: _Connection) -> None:
        self._all.discard(connection)
        with suppress(ValueError):
            self.idle.remove(connection)

    async def _exchange(self, method: str, start: str, body: bytes, *, reuse: bool) -> Response:
        await self.places.acquire()
        try:
            connection = self.idle.pop() if reuse and self.idle else await self._connect()
        except BaseException:
            self.places.release()
            raise
        if self._origin and (login := self._way.headers.get("Proxy-Authorization")):
            start += f"Proxy-Authorization: {login}\r\n"
        response = connection.send(method, f"{start}\r\n".encode(errors="surrogateescape") + body)
        try:
            while response._connection and not response.status:
                await response._wait()
        except BaseException:
            response.close()
            raise
        if response._error and not response.status:
            raise response._error
        return response

    async def _connect(self) -> _Connection:
        connector: Any = self._session.connector
        if not connector:
            raise ConnectionAbortedError("the client is closed")
        async with asyncio.timeout(
            self._session.timeout.sock_read
        ):  # a proxy's tunnel has no limit of its own
            lent = await connector.connect(self._way, [], self._session.timeout)
        transport, lent.protocol.transport = cast(asyncio.Transport | None, lent.transport), None
        lent.close()
        if not transport or transport.is_closing():
            raise ConnectionResetError("the server closed the connection")
        transport.set_protocol(connection := _Connection(self, transport))
        self._all.add(connection)
        if not self._timer:
            self._count_silence(0)
        return connection

    def _count_silence(self, seconds: float) -> None:
        """One timer for all, since one for each request would cost as much as its parsing."""
        for connection in list(self._all):
            connection.silence += seconds
            if connection.silence > (self._read_seconds if connection.response else IDLE_SECONDS):
                connection.fail(TimeoutError("no answer in time"))
        step, loop = min(1, self._read_seconds / 4), asyncio.get_running_loop()
        self._timer = loop.call_later(step, self._count_silence, step) if self._all else None
