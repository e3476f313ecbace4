"""Logging in with tokens from an OAuth 2.0 server, by the client credentials grant."""

import asyncio
import base64
import math
import time
from typing import Annotated
from urllib.parse import quote_plus

import msgspec
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaError

from jsondrop.config import MiB, Sasl, Tls
from jsondrop.kafka.auth.endpoint import Endpoint
from jsondrop.kafka.auth.tls import tls_context
from jsondrop.model import decoded_as, printable

ANSWER_SECONDS = 8
# A login that has a token to fall back on, or knows of a failure, waits only this long.
SHORT_WAIT_SECONDS = 1
RETRY_SECONDS = 1
UNSTATED_LIFE_SECONDS = 60

_SHOWN_CHARACTERS = 200
_ADVICE = {
    **dict.fromkeys((400, 401, 403), "check kafka.sasl.client_id, client_secret and scope"),
    **dict.fromkeys((301, 302, 307, 308, 404, 405), "check kafka.sasl.token_url"),
}


class _Grant(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(pattern=r"\A[!-~]+\Z")]
    expires_in: Annotated[float, msgspec.Meta(gt=0)] | None = None


class _Refusal(msgspec.Struct):
    error: str = ""
    error_description: str | None = None


class NoToken(KafkaError):  # type: ignore[misc]
    """The token server's fault, and no broker's."""


class OAuthTokens(AbstractTokenProvider):  # type: ignore[misc]
    """Connections share a token for half its life; for longer, while the server gives no other."""

    def __init__(self, sasl: Sasl) -> None:
        """Raises ConfigError."""
        assert sasl.token_url and sasl.client_id and sasl.client_secret
        self.trouble = ""
        """Why the last login had no token. Empty if it had one."""
        self._secret = sasl.client_secret.get_secret_value()
        pair = f"{quote_plus(sasl.client_id)}:{quote_plus(self._secret)}"  # RFC 6749, 2.3.1
        self._basic = base64.b64encode(pair.encode()).decode()
        self._form = {"grant_type": "client_credentials"} | ({"scope": sasl.scope} if sasl.scope else {})
        self._extensions = sasl.extensions
        tls = tls_context(sasl.tls or Tls(), "kafka.sasl.tls")
        self._server = Endpoint(sasl.token_url, "kafka.sasl.token_url", tls, sasl.use_proxy, MiB)
        self._token = self._failure = ""
        self._renew_at = self._good_until = -math.inf
        self._fetch: asyncio.Task[None] | None = None

    def extensions(self) -> dict[str, str]:
        return self._extensions

    async def token(self) -> str:
        """Raises NoToken."""
        if time.monotonic() >= self._renew_at:
            if not self._fetch or self._fetch.done():
                self._fetch = asyncio.create_task(self._renew())
            hurried = self._failure or time.monotonic() < self._good_until
            await asyncio.wait([self._fetch], timeout=SHORT_WAIT_SECONDS if hurried else None)
        if time.monotonic() < self._good_until:
            self.trouble = ""
            return self._token
        cause = self._failure or "it does not answer"
        self.trouble = f"cannot get a token from the token server at {self._server.url}: {cause}"
        raise NoToken(self.trouble)

    def doubt(self) -> None:
        """A broker has refused the token, as it does once the keys that signed it are withdrawn."""
        self._renew_at = min(self._renew_at, time.monotonic() + RETRY_SECONDS)

    async def _renew(self) -> None:
        headers = {"Authorization": f"Basic {self._basic}", "Accept": "application/json"}
        try:
            grant = self._grant_in(*await self._server.request("", headers, self._form, ANSWER_SECONDS))
        except OSError as error:
            self._failure = str(error)
            self._renew_at = time.monotonic() + RETRY_SECONDS
        else:
            now, life = time.monotonic(), grant.expires_in or UNSTATED_LIFE_SECONDS
            self._token, self._failure = grant.access_token, ""
            self._renew_at, self._good_until = now + life / 2, now + life * 0.9

    def _grant_in(self, status: int, body: bytearray) -> _Grant:
        """Raises OSError."""
        if status == 200:
            if grant := decoded_as(_Grant, body, strict=False):  # some give numbers as text
                return grant
            raise OSError("the answer holds no usable token; check kafka.sasl.token_url")
        refusal = decoded_as(_Refusal, body) or _Refusal()
        said = ": ".join(filter(None, (refusal.error, refusal.error_description)))
        for secret in (self._basic, self._secret, quote_plus(self._secret)):
            said = said.replace(secret, "***")
        parts = (f"it refuses with HTTP {status}", printable(said[:_SHOWN_CHARACTERS]), _ADVICE.get(status))
        raise OSError("; ".join(filter(None, parts)))
