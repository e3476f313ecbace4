"""The HTTP proxy that the environment names."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from yarl import URL


def proxy_for(url: "URL") -> "URL | None":
    """aiohttp's own `trust_env` would also send the passwords in ~/.netrc."""
    from urllib.request import getproxies, proxy_bypass  # slow to load

    from yarl import URL

    exempt = proxy_bypass(url.host or "") or proxy_bypass(f"{url.host}:{url.port}")
    if exempt or not (proxy := getproxies().get(url.scheme)):
        return None
    return URL(proxy if "://" in proxy else f"http://{proxy}")
