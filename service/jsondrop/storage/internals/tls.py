"""Root certificates take 1 MiB a set. aiohttp loads two sets, and each AWS client another, needed or not."""

import ssl
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from aiohttp import connector


class _LateContext(ssl.SSLContext):
    real: Callable[[], ssl.SSLContext]

    def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
        return self.real().wrap_bio(*arguments, **options)


def late_context(make: Callable[[], ssl.SSLContext]) -> ssl.SSLContext:
    """Stands for one that is made for the first encrypted connection. By itself it trusts nobody."""
    context = _LateContext(ssl.PROTOCOL_TLS_CLIENT)
    context.real = cache(make)
    return context


def drop_root_certificates() -> None:
    """aiohttp's second set is for requests that skip the check, and jsondrop makes none."""
    late = late_context(partial(connector._make_ssl_context, verified=True))
    connector._SSL_CONTEXT_VERIFIED = connector._SSL_CONTEXT_UNVERIFIED = late
