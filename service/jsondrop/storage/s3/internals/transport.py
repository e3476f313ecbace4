"""The HTTP session under an AWS client. aiobotocore has no setting for the changes made here."""

import asyncio
import os
from collections.abc import Container
from typing import Any

from aiobotocore.httpsession import AIOHTTPSession
from aiohttp import ClientHandlerType, ClientRequest, ClientResponse
from aiohttp.helpers import set_result
from yarl import URL

from jsondrop.storage.http import in_time
from jsondrop.storage.internals.resends import with_resends
from jsondrop.storage.internals.tls import late_context
from jsondrop.storage.s3.internals.connections import Pool

CONTINUE_SECONDS = 1


class Transport(AIOHTTPSession):
    """Gets objects as they are stored."""

    resends = True

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._pools: dict[URL, Pool] = {}

    async def pool_for(self, url: URL) -> Pool:
        """For requests that pass the client by. It is closed with the client."""
        inner: Any = self
        proxy, origin = inner._proxy_config.proxy_url_for(str(url)), url.origin()
        session = await self._get_session(proxy)
        if origin not in self._pools:
            headers = inner._proxy_config.proxy_headers_for(str(url)) or None
            self._pools[origin] = pool = Pool(session, origin, proxy, headers)
            inner._exit_stack.callback(pool.close)
        return self._pools[origin]

    def _build_ssl_contexts(self, proxy_url: str | None) -> Any:
        inner: Any = self
        build = super()._build_ssl_contexts  # type: ignore[misc]
        # Later on, a missing file of certificates would pass for a server that cannot be reached.
        if proxy_url or (isinstance(inner._verify, str) and not os.access(inner._verify, os.R_OK)):
            return build(proxy_url)
        return late_context(lambda: build(None)[0]), None

    async def _get_session(self, proxy_url: str | None) -> Any:
        session = await super()._get_session(proxy_url)  # type: ignore[misc]
        session._middlewares = (_as_stored, in_time, _continue_unasked)
        return with_resends(session, self.resends)


class NeverResending(Transport):
    resends = False


def is_unpacked(method: str, status: int, headers: Container[str]) -> bool:
    """GCS unpacks an object with `Content-Encoding: gzip`, and gives no length, unless gzip is accepted.

    Accepting it always would let other servers compress what is stored plain. The header must stay out of
    the signature, since Google's front end adds to it.
    """
    if "content-length" in headers or "content-encoding" in headers or "last-modified" not in headers:
        return False
    return method in ("GET", "HEAD") and status == 200


async def _as_stored(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    response = await send(request)
    if not is_unpacked(request.method, response.status, response.headers):
        return response
    response.close()
    request.headers["Accept-Encoding"] = "gzip"
    return await send(request)


async def _continue_unasked(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    """A proxy may never say "100 Continue". botocore then sends the body, but aiohttp would go on waiting."""
    if leave := request._continue:
        asyncio.get_running_loop().call_later(CONTINUE_SECONDS, set_result, leave, True)
    return await send(request)
