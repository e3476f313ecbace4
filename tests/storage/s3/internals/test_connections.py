"""The pool that the shortcut's requests take, against a server that says just what each test wants."""

import asyncio
import ssl
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import aiohttp
import pytest
import uvloop
from yarl import URL

from jsondrop.dev.process import LOOPBACK
from jsondrop.storage.s3.internals import connections
from jsondrop.storage.s3.internals.transport import Transport
from tests.support.guarded import write_certificates

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
HANG_UP = None


@asynccontextmanager
async def listening(handle, tls=None):
    async def guarded(reader, writer):
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            await handle(reader, writer)
        writer.close()

    async with await asyncio.start_server(guarded, LOOPBACK, 0, ssl=tls) as server:
        yield f"{LOOPBACK}:{server.sockets[0].getsockname()[1]}"


@asynccontextmanager
async def serving(*answers, tls=None):
    """An answer is bytes, or a tuple of them and HANG_UP."""
    left, seen = list(answers), SimpleNamespace(connections=0, requests=[])

    async def handle(reader, writer):
        seen.connections += 1
        while True:
            seen.requests.append(await reader.readuntil(b"\r\n\r\n"))
            for part in answer if isinstance(answer := left.pop(0), tuple) else [answer]:
                if part is HANG_UP:
                    return
                writer.write(part)
                await writer.drain()

    async with listening(handle, tls) as address:
        seen.url = URL(f"{'https' if tls else 'http'}://{address}")
        yield seen


@asynccontextmanager
async def pool_for(*answers, **options):
    async with serving(*answers) as seen, Transport(**options) as transport:
        yield await transport.pool_for(seen.url), seen


async def body_of(pool, method="GET"):
    return await (await pool.request(method, "/a", "Host: store\r\n")).read()


async def test_one_connection_carries_every_kind_of_answer():
    kinds = [
        ("HEAD", b"HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n", b""),
        ("HEAD", b"HTTP/1.1 404 Not Found\r\nTransfer-Encoding: chunked\r\n\r\n", b""),
        ("HEAD", b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n", b""),
        ("DELETE", b"HTTP/1.1 204 No Content\r\n\r\n", b""),
        ("PUT", b"HTTP/1.1 100 Continue\r\n\r\n" + OK, b"ok"),
        (
            "GET",
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\nX: y\r\n\r\n",
            b"ab",
        ),
        ("GET", (b"HTTP/1.1 200 OK\r\n\r\nup to the end", HANG_UP), b"up to the end"),
    ]
    async with pool_for(*(answer for _, answer, _ in kinds)) as (pool, seen):
        assert [await body_of(pool, method) for method, *_ in kinds] == [body for *_, body in kinds]
    assert seen.connections == 1


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((OK[:-1], HANG_UP), "ended early"),
        ((b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n", HANG_UP), "ended early"),
        (b"SSH-2.0\r\n", "not HTTP"),
        (b"HTTP/1.1 200 OK\r\nX: " + b"x" * 2**21, "too long"),
        (b"", "no answer in time"),
        (OK[:-1], "no answer in time"),
    ],
    ids=["cut", "cut chunks", "no HTTP", "endless header", "silent", "stalled"],
)
async def test_a_broken_answer_is_an_error_and_spoils_no_later_one(answer, cause):
    async with pool_for(answer, OK, timeout=(5, 0.4 if "time" in cause else 60)) as (pool, seen):
        with pytest.raises((aiohttp.ClientError, OSError), match=cause):
            await body_of(pool)
        assert await body_of(pool) == b"ok"
    assert seen.connections == 2


async def test_an_answer_that_is_late_or_unasked_goes_to_no_other_request(monkeypatch):
    monkeypatch.setattr(connections, "CONNECTIONS", 1)
    async with pool_for(b"", OK[:-1], OK + OK.replace(b"ok", b"no"), OK) as (pool, seen):
        given_up = asyncio.create_task(body_of(pool))
        while not seen.requests:
            await asyncio.sleep(0.01)
        given_up.cancel()
        (await pool.request("GET", "/a", "")).close()
        assert [await body_of(pool), await body_of(pool)] == [b"ok", b"ok"]
    assert seen.connections == 4


async def test_a_request_that_meets_a_closing_connection_is_sent_once_more_unless_it_is_a_post():
    async with pool_for(OK, HANG_UP, OK, HANG_UP, HANG_UP, HANG_UP) as (pool, seen):
        assert [await body_of(pool), await body_of(pool)] == [b"ok", b"ok"]
        for method in ("POST", "GET"):
            with pytest.raises(ConnectionResetError):
                await body_of(pool, method)
    assert [request.split()[0] for request in seen.requests[3:]] == [b"POST", b"GET", b"GET"]


async def test_a_body_that_is_not_read_stays_with_the_server():
    body = bytes(range(256)) * 40_000
    async with pool_for(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body), OK) as (
        pool,
        _,
    ):
        response = await pool.request("GET", "/a", "")
        await asyncio.sleep(0.2)
        assert response._unread < 2 * connections.UNREAD_BYTES
        assert await response.read(3) + await response.read() == body
        assert await body_of(pool) == b"ok"


async def test_a_proxy_gets_plain_requests_with_their_server_and_its_own_password():
    async with serving(OK, OK) as proxy, serving() as store:
        with_password = str(proxy.url.with_user("a").with_password("b"))
        async with Transport(proxies={"http": with_password}) as transport:
            pool = await transport.pool_for(store.url)
            assert [await body_of(pool), await body_of(pool)] == [b"ok", b"ok"]
    assert not store.connections and len(proxy.requests) == 2
    for request in proxy.requests:
        assert request.startswith(f"GET {store.url}/a ".encode())
        assert b"Proxy-Authorization: Basic YTpi\r\n" in request


@pytest.mark.parametrize("by_proxy", [False, True])
def test_the_clients_certificates_and_tunnel_hold_on_the_services_event_loop(tmp_path, by_proxy):
    write_certificates(tmp_path)
    (tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)).load_cert_chain(tmp_path / "broker.pem")
    large, tunnels = bytes(3 * connections.UNREAD_BYTES), []

    async def pipe(reader, writer):
        while data := await reader.read(65_536):
            writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        tunnels.append(asked := await reader.readuntil(b"\r\n\r\n"))
        far_reader, far_writer = await asyncio.open_connection(LOOPBACK, int(asked.split()[1].split(b":")[1]))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async def main():
        answer = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(large), large)
        async with serving(answer, OK, tls=tls) as store, listening(tunnel) as proxy:
            proxies = {"https": f"http://a:b@{proxy}"} if by_proxy else None
            async with Transport(str(tmp_path / "other-ca.pem"), proxies) as transport:
                with pytest.raises(aiohttp.ClientConnectorCertificateError):
                    await body_of(await transport.pool_for(store.url))
            async with Transport(str(tmp_path / "ca.pem"), proxies) as transport:
                pool = await transport.pool_for(store.url)
                assert [await body_of(pool), await body_of(pool)] == [large, b"ok"]
        assert store.connections == 1 and not any(b"Proxy-" in request for request in store.requests)

    uvloop.run(main())
    assert [b"Basic YTpi" in asked for asked in tunnels] == [True, True] * by_proxy


def test_root_certificates_load_for_the_first_encrypted_connection(tmp_path, monkeypatch):
    write_certificates(tmp_path)
    (tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)).load_cert_chain(tmp_path / "broker.pem")
    bundles = [str(tmp_path / "ca.pem"), str(tmp_path / "other-ca.pem")]
    monkeypatch.setattr("aiobotocore.httpsession.get_cert_path", lambda _: bundles.pop())

    async def get(tls, verify=True):
        async with serving(OK, tls=tls) as store, Transport(verify) as transport:
            return await body_of(await transport.pool_for(store.url))

    assert uvloop.run(get(None)) == b"ok" and len(bundles) == 2
    with pytest.raises(aiohttp.ClientConnectorCertificateError):
        uvloop.run(get(tls))
    assert uvloop.run(get(tls)) == b"ok"
    bundles.append(missing := str(tmp_path / "missing.pem"))
    with pytest.raises(FileNotFoundError):
        uvloop.run(get(tls, missing))
