"""What the stores' HTTP clients share: a session, its failures, and bodies in flat memory."""

import asyncio
import errno
import re
import resource
from collections.abc import AsyncIterator
from typing import Literal
from urllib.request import getproxies

import aiohttp

from jsondrop.config import MiB, proxy_for
from jsondrop.model import Dependency, Unavailable
from jsondrop.storage.internals.resends import with_resends

# More than the files that a worker has in hand.
CONNECTIONS = 200
CONNECT_TIMEOUT_SECONDS = 5
READ_TIMEOUT_SECONDS = 60
PATIENT_ATTEMPTS = 4
# From a request's start to its answer's headers, with more time for a long body.
ANSWER_SECONDS = 2 * READ_TIMEOUT_SECONDS
SLOWEST_BYTES_A_SECOND = 16_000

Retries = Literal["by_caller", "patient", "never"]
"""With `never`, no request is sent twice, even after a broken connection."""


def new_session(retries: Retries) -> aiohttp.ClientSession:
    """Its bodies arrive as they are stored."""
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=CONNECTIONS),
        timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT_SECONDS, sock_read=READ_TIMEOUT_SECONDS),
        auto_decompress=False,
        headers={"Accept-Encoding": "identity"},
        cookie_jar=aiohttp.DummyCookieJar(),
        read_bufsize=MiB // 2,
        middlewares=[in_time, _by_proxy] if getproxies().keys() & {"http", "https"} else [in_time],
    )
    return with_resends(session, retries != "never")


async def in_time(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp's own limits leave out a proxy's tunnel, and all the time until the body has been taken."""
    # The first is for a body that is sent in chunks, with a checksum after it.
    size = request.headers.get("X-Amz-Decoded-Content-Length") or request.headers.get("Content-Length")
    async with asyncio.timeout(ANSWER_SECONDS + int(size or 0) / SLOWEST_BYTES_A_SECOND):
        return await send(request)


async def _by_proxy(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    request.update_proxy(proxy_for(request.url), None, None)
    return await send(request)


def unreachable(dependency: Dependency, doing: str, error: BaseException) -> Unavailable:
    """For a request that got no answer."""
    if _is_out_of_files(error):
        limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        cause = f"too many open files on this host; raise the process's limit (`ulimit -n` is {limit})"
        return Unavailable("internal", f"cannot {doing}: {cause}")
    # A query may hold a signature, and a proxy's address a password.
    cause = re.sub(r"\?[^\s'\"]+|(?<=//)[^\s/]+@", "", str(error)) or type(error).__name__
    return Unavailable(dependency, f"cannot {doing}: {cause}")


def _is_out_of_files(error: BaseException | None) -> bool:
    """Clients word it as a server that cannot be reached."""
    while error and getattr(error, "errno", None) not in (errno.EMFILE, errno.ENFILE):
        error = error.__cause__ or error.__context__
    return error is not None


async def in_parts(content: bytes | AsyncIterator[bytes], size: int) -> AsyncIterator[tuple[bytes, bool]]:
    """Each part, and whether it is the last. There is at least one, and all others have just that size."""
    if isinstance(content, bytes):
        yield content, True
        return
    held = bytearray()
    async for piece in content:
        held += piece
        while len(held) > size:
            yield bytes(memoryview(held)[:size]), False
            del held[:size]
    yield bytes(held), True
