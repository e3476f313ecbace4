"""An HTTP server beside the brokers: the schema registry, or the token server."""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass

from jsondrop.config import MiB, proxy_for


@dataclass(frozen=True)
class Endpoint:
    url: str
    url_setting: str
    tls: ssl.SSLContext | None
    use_proxy: bool
    largest_answer: int

    async def request(
        self, path: str, headers: Mapping[str, str], content: object, seconds: float
    ) -> tuple[int, bytearray]:
        """A POST if there is content. `path` is encoded already. Raises OSError, which quotes no secret.

        A redirect is not followed, as it would take the credentials elsewhere.
        """
        from urllib.request import getproxies

        import aiohttp  # slow to load
        from yarl import URL

        url, body = URL(f"{URL(self.url)}{path}", encoded=True), bytearray()
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(seconds)) as session,
                session.request(
                    "POST" if content else "GET",
                    url,
                    data=content,
                    headers=headers,
                    ssl=self.tls or True,
                    proxy=proxy_for(url) if self.use_proxy else None,
                    allow_redirects=False,
                ) as response,
            ):
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > self.largest_answer:
                        raise OSError(f"the answer is over {self.largest_answer // MiB} MiB")
                return response.status, body
        except TimeoutError:
            cause = f"it does not answer in {seconds:g} seconds"
        except aiohttp.ClientProxyConnectionError as error:
            cause = f"the proxy cannot be reached: {error.os_error}"
        except aiohttp.ClientConnectorError as error:
            cause = f"it cannot be reached: {error.os_error}"
        except aiohttp.ClientHttpProxyError as error:
            cause = f"the proxy refuses with HTTP {error.status}"
        except aiohttp.ClientResponseError:
            cause = f"the answer is not HTTP; check {self.url_setting}"
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError) as error:
            cause = f"it gave no whole answer: {getattr(error, 'strerror', None) or 'Server disconnected'}"
        except aiohttp.ClientError as error:  # its text may quote the request
            cause = f"it gave no whole answer ({type(error).__name__})"
        if not self.use_proxy and url.scheme in getproxies():
            section = self.url_setting.rpartition(".")[0]
            cause += f"; to go through {url.scheme.upper()}_PROXY, set {section}.use_proxy"
        raise OSError(cause)
