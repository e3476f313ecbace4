"""aiohttp holds every root certificate twice, 2 MiB in all, though S3's client brings its own."""

import ssl
from functools import cached_property
from typing import Any

from aiohttp import connector


class _LateContext(ssl.SSLContext):
    """Makes aiohttp's context for the first connection that needs it. By itself it trusts nobody."""

    @cached_property
    def _real(self) -> ssl.SSLContext:
        return connector._make_ssl_context(verified=True)

    def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
        return self._real.wrap_bio(*arguments, **options)


def drop_root_certificates() -> None:
    """The second context is for requests that skip the check, and jsondrop makes none."""
    late = _LateContext(ssl.PROTOCOL_TLS_CLIENT)
    connector._SSL_CONTEXT_VERIFIED = connector._SSL_CONTEXT_UNVERIFIED = late
