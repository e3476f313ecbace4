import asyncio
import math
import os
from contextlib import asynccontextmanager

import pytest
from aiohttp import ClientSession, ClientTimeout, ServerDisconnectedError, web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from jsondrop.config.deployment.proxy import proxy_for
from jsondrop.config.deployment.storage import Storage
from jsondrop.dev.process import LOOPBACK, free_port
from jsondrop.model.errors import Unavailable
from jsondrop.storage import http
from jsondrop.storage.http import new_session
from jsondrop.storage.providers import open_store
from jsondrop.storage.s3.internals.connections import Pool
from tests.support.clouds import connection_string

ROLE = "arn:aws:iam::123456789012:role/reader"


async def test_a_proxy_is_used_with_its_own_password_and_none_from_netrc(monkeypatch, tmp_path):
    seen = []

    async def answer(request):
        seen.append(request)
        return web.Response()

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    (tmp_path / "netrc").write_text("default login me password private")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    async with RawTestServer(answer, host=LOOPBACK) as proxy:
        monkeypatch.setenv("http_proxy", f"http://user:word@{LOOPBACK}:{proxy.port}")
        store = f"{LOOPBACK}:{free_port()}"
        async with new_session("never") as session, session.get(f"http://{store}/a") as response:
            assert response.status == 200
    (request,) = seen
    assert request.headers["Host"] == store
    assert request.headers["Proxy-Authorization"] == "Basic dXNlcjp3b3Jk"
    assert "Authorization" not in request.headers


@pytest.mark.parametrize(("retries", "sent"), [("never", 1), ("by_caller", 2)])
async def test_aiohttp_sends_a_write_again_unless_it_is_told_not_to(retries, sent):
    puts = []

    async def hang_up_on_a_put(request):
        if request.method == "PUT":
            puts.append(request)
            request.transport.close()
        return web.Response()

    async with RawTestServer(hang_up_on_a_put, host=LOOPBACK) as server, new_session(retries) as session:
        await (
            await session.get(server.make_url("/a"))
        ).read()  # only a connection that has served is tried again
        with pytest.raises(ServerDisconnectedError):
            await session.put(server.make_url("/a"), data=b"a")
    assert len(puts) == sent


@pytest.mark.parametrize(
    ("proxy", "exempt", "expected"),
    [
        ("me:word@proxy.test:3128", "", URL("http://me:word@proxy.test:3128")),
        ("http://proxy.test", "store.test", None),
        ("http://proxy.test", "store.test:9000", None),
        ("http://proxy.test", "store.test:9001", URL("http://proxy.test")),
    ],
)
def test_proxy_variables_are_read_as_the_aws_client_reads_them(monkeypatch, proxy, exempt, expected):
    monkeypatch.setenv("https_proxy", proxy)
    monkeypatch.setenv("no_proxy", exempt)
    assert proxy_for(URL("https://store.test:9000/a")) == expected


@asynccontextmanager
async def bare_server(handle):
    """Gives its address. `handle` gets each connection's reader and writer."""
    writers = []

    async def noted(reader, writer):
        writers.append(writer)
        await handle(reader, writer)

    async with await asyncio.start_server(noted, LOOPBACK) as server:
        try:
            yield f"{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
        finally:
            for writer in writers:
                writer.transport.abort()


async def say_nothing(_reader, _writer):
    pass


def storage_at(provider, url):
    access = {
        "s3": {"endpoint_url": url},
        "gcs": {"endpoint_url": url, "anonymous": True},
        "azure": {"connection_string": connection_string(url)},
    }
    return Storage(provider=provider, bucket="landing", **access[provider])


@pytest.mark.parametrize("provider", ["s3", "gcs", "azure"])
@pytest.mark.parametrize("silent", ["store", "proxy"])
async def test_a_write_that_nobody_takes_is_given_up(aws_environment, monkeypatch, provider, silent):
    monkeypatch.setattr(http, "ANSWER_SECONDS", 0.1)
    monkeypatch.setattr(http, "SLOWEST_BYTES_A_SECOND", math.inf)
    async with bare_server(say_nothing) as address:
        monkeypatch.setenv("https_proxy", f"http://{address}")
        monkeypatch.setenv("no_proxy", "")
        url = f"http://{address}" if silent == "store" else f"https://{LOOPBACK}:{free_port()}"
        async with open_store(storage_at(provider, url)) as store, asyncio.timeout(20):
            with pytest.raises(Unavailable, match="cannot write a"):
                await store.put("a", bytes(7_000_000), "text/plain")  # more than the sockets hold


@pytest.mark.parametrize("more", [{"role_arn": ROLE}, {"profile": "reader"}])
async def test_a_role_is_not_awaited_for_ever_behind_a_silent_proxy(
    aws_environment, monkeypatch, tmp_path, more
):
    keys = "[default]\naws_access_key_id=test\naws_secret_access_key=test\n"
    (tmp_path / "keys").write_text(f"{keys}[reader]\nrole_arn={ROLE}\nsource_profile=default\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    monkeypatch.setenv("AWS_ENDPOINT_URL_STS", url := f"https://{LOOPBACK}:{free_port()}")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    monkeypatch.setattr(http, "ANSWER_SECONDS", 0.1)
    async with bare_server(say_nothing) as address:
        monkeypatch.setenv("https_proxy", f"http://{address}")
        monkeypatch.setenv("no_proxy", "")
        async with (
            open_store(Storage(bucket="landing", endpoint_url=url, **more)) as store,
            asyncio.timeout(20),
        ):
            with pytest.raises(Unavailable, match="timeout"):
                await store.ping()


async def test_the_s3_shortcut_gives_up_on_a_proxy_that_opens_no_tunnel():
    async with (
        bare_server(say_nothing) as proxy,
        ClientSession(timeout=ClientTimeout(sock_read=0.1)) as session,
    ):
        pool = Pool(session, URL(f"https://{LOOPBACK}:{free_port()}"), f"http://{proxy}", None)
        request = asyncio.create_task(pool.request("GET", "/a", ""))
        await asyncio.wait([request], timeout=20)
        assert isinstance(request.exception(), TimeoutError)


async def test_an_s3_write_does_not_wait_long_for_leave_to_send_its_body(aws_environment):
    async def answer_only_the_whole_request(reader, writer):
        assert b"100-continue" in await reader.readuntil(b"the body")
        writer.write(b'HTTP/1.1 200 OK\r\nETag: "e"\r\nContent-Length: 0\r\n\r\n')

    async with (
        bare_server(answer_only_the_whole_request) as address,
        open_store(storage_at("s3", f"http://{address}")) as store,
        asyncio.timeout(20),
    ):
        await store.put("a", b"the body", "text/plain")
