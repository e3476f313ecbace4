"""How the AWS clients are made, and the HTTP session under them."""

import gzip
import os
import resource
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from jsondrop.config.settings import Storage
from jsondrop.dev.process import LOOPBACK
from jsondrop.model.errors import Unavailable
from jsondrop.storage.providers import open_store
from jsondrop.storage.s3.client import aws_client

STORED = gzip.compress(b'{"id": 1}' * 100)


@asynccontextmanager
async def serving(handler):
    async with RawTestServer(handler, host=LOOPBACK) as server:
        yield Storage(bucket="landing", endpoint_url=f"http://{LOOPBACK}:{server.port}")


def like_gcs(*, gives_length, always_unpacks=False):
    async def handle(request):
        assert "accept-encoding" not in request.headers["Authorization"]
        headers = {"ETag": '"e"', "Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"}
        response = web.StreamResponse(headers=headers | {"x-goog-stored-content-length": str(len(STORED))})
        body = gzip.decompress(STORED)
        if request.headers["Accept-Encoding"] == "gzip" and not always_unpacks:
            body, response.headers["Content-Encoding"] = STORED, "gzip"
            response.content_length = len(STORED) if gives_length else None
        await response.prepare(request)
        await response.write_eof(body if request.method == "GET" else b"")
        return response

    return handle


@pytest.mark.parametrize("gives_length", [True, False])
async def test_a_store_that_unpacks_gzip_is_asked_for_the_stored_bytes(aws_environment, gives_length):
    async with serving(like_gcs(gives_length=gives_length)) as settings, open_store(settings) as bucket:
        upload = await bucket.head("a.json")
        assert upload.size == len(STORED)
        assert await bucket.read("a.json", 9999) == await bucket.read(upload, 9999) == STORED


async def test_unpacked_bytes_are_never_cut_to_the_stored_length(aws_environment):
    handler = like_gcs(gives_length=False, always_unpacks=True)
    async with serving(handler) as settings, open_store(settings) as bucket:
        with pytest.raises(Unavailable, match="without a Content-Encoding"):
            await bucket.read("a.json", 9999)


async def test_a_write_without_retries_is_sent_once(aws_environment):
    requests = []

    async def hang_up_on_a_put(request):
        requests.append(request.method)
        if request.method == "PUT":
            request.transport.close()
        return web.Response(status=404)

    async with serving(hang_up_on_a_put) as settings, open_store(settings, "never") as bucket:
        await bucket.head("a.json")
        with pytest.raises(Unavailable):
            await bucket.put("a.json", b"", "text/plain")
    assert requests == ["HEAD", "PUT"]


async def test_the_region_is_the_settings_then_aws_region_then_the_default(
    servers, aws_environment, monkeypatch
):
    async def region(setting):
        async with aws_client("s3", servers.endpoint_url, setting) as client:
            return client.meta.region_name

    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    assert await region(None) == "eu-west-1"
    monkeypatch.setenv("AWS_REGION", "eu-west-2")
    assert (await region(None), await region("eu-west-3")) == ("eu-west-2", "eu-west-3")


async def test_too_many_open_files_is_not_the_stores_fault(servers, aws_environment):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    async with open_store(Storage(bucket="landing", endpoint_url=servers.endpoint_url)) as bucket:
        os.close(lowest_free := os.dup(0))
        resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free, limits[1]))
        try:
            with pytest.raises(Unavailable, match=r"too many open files.*ulimit") as raised:
                await bucket.ping()
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert raised.value.dependency == "internal"


async def test_times_are_read_by_the_quicker_parser(rig, aws_environment, monkeypatch):
    monkeypatch.setattr("jsondrop.storage.s3.internals.times.parse_time", lambda text: "ours")
    rig.put("a.json", b"")
    async with aws_client("s3", rig.addresses.endpoint_url, None) as client:
        assert (await client.list_objects_v2(Bucket=rig.bucket))["Contents"][0]["LastModified"] == "ours"


@pytest.mark.parametrize(
    ("host", "checksums"),
    [("bucket.vpce-1.s3.eu-west-1.vpce.amazonaws.com", "when_supported"), ("minio.test", "when_required")],
)
async def test_an_endpoint_of_aws_keeps_its_checksums(aws_environment, host, checksums):
    async with aws_client("s3", f"https://{host}", "eu-west-1") as client:  # it sends nothing
        config = client.meta.config
    assert (config.request_checksum_calculation, config.response_checksum_validation) == (checksums,) * 2
