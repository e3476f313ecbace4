"""Posting to one URL. Any part of it may be a token, so no error that leaves here quotes it or the answer."""

import asyncio
import base64
import hmac
import os
import ssl
import time

import aiohttp
from yarl import URL

from jsondrop.config import proxy_for
from jsondrop.notices.notice import Notice

ANSWER_SECONDS = 10
CALLS_A_SECOND = 20
LONGEST_PAUSE_SECONDS = 900
# A firewall answers 403 to a body that it dislikes, and a program 500 to one that it cannot handle.
REFUSALS = (400, 403, 406, 409, 413, 422, 500)


class NotTaken(Exception):
    """The address did not take the notice: send it again later."""


class Refused(NotTaken):
    """The answer may be about this notice alone, so others could be taken."""


class Address:
    """Feeds that share it take turns, one call at a time."""

    def __init__(self, session: aiohttp.ClientSession, url: str) -> None:
        self._session = session
        self._url = url
        self._turn = asyncio.Lock()
        self._free_at = 0.0

    async def post(self, notice: Notice, key: bytes | None) -> None:
        """Raises NotTaken."""
        async with self._turn:
            await asyncio.sleep(max(0, self._free_at - time.monotonic()))
            self._free_at = time.monotonic() + 1 / CALLS_A_SECOND
            try:
                status, pause = await self._call(notice.body, headers_for(notice, key, int(time.time())))
            except (aiohttp.ClientError, OSError, ValueError) as error:
                raise NotTaken(_explain(error)) from None
            if 200 <= status < 300:
                return
            if pause.isdecimal():
                self._free_at = time.monotonic() + min(float(pause), LONGEST_PAUSE_SECONDS)
            redirect = ", and redirects are not followed" if 300 <= status < 400 else ""
            raise (Refused if status in REFUSALS else NotTaken)(f"it answers with HTTP {status}{redirect}")

    async def _call(self, body: bytes, headers: dict[str, str]) -> tuple[int, str]:
        url = URL(self._url, encoded=True)  # a signed address must stay as it is spelled
        proxy = proxy_for(url)
        async with (
            asyncio.timeout(ANSWER_SECONDS),
            self._session.post(url, data=body, headers=headers, proxy=proxy, allow_redirects=False) as answer,
        ):
            return answer.status, answer.headers.get("Retry-After", "")


def headers_for(notice: Notice, key: bytes | None, now: int) -> dict[str, str]:
    """Those of the Standard Webhooks specification."""
    headers = {"Content-Type": "application/json", "Webhook-Id": notice.id, "Webhook-Timestamp": str(now)}
    if key:
        digest = hmac.digest(key, f"{notice.id}.{now}.".encode() + notice.body, "sha256")
        headers["Webhook-Signature"] = f"v1,{base64.b64encode(digest).decode()}"
    return headers


def _explain(error: Exception) -> str:
    match error:
        case TimeoutError():
            return f"it gives no answer within {ANSWER_SECONDS} s"
        case ssl.CertificateError():
            return "its certificate is not trusted, has expired or is for another host"
        case ssl.SSLError():
            return "its TLS handshake fails"
        case aiohttp.ClientConnectorDNSError():
            return "its host name is not found"
        case aiohttp.ClientConnectorError() if error.errno:
            return f"it cannot be reached: {os.strerror(error.errno)}"
    return f"the call fails ({type(error).__name__})"
