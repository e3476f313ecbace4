"""What is particular to S3, and to its ways of failing."""

import base64
import os
import zlib
from contextlib import closing

import pytest

from jsondrop.config.deployment.storage import Storage
from jsondrop.model.errors import Superseded, Unavailable
from jsondrop.pipeline.spool import SpoolBudget
from jsondrop.storage.providers import open_store
from jsondrop.storage.s3 import copy, multipart
from jsondrop.storage.s3 import store as s3_store
from jsondrop.storage.s3.internals import shortcut
from jsondrop.storage.store import Taken

KEY = "inbox/a b+é%20.json"
MiB = 2**20


@pytest.fixture
async def bucket(store, rig, proxy, aws_environment):
    async with open_store(Storage(bucket=rig.bucket, endpoint_url=proxy.url)) as bucket:
        yield bucket


async def read(bucket, what):
    with closing(await bucket.download(what)) as download:
        return b"".join([chunk async for chunk in download])


async def pieces(*parts):
    for part in parts:
        yield part


async def test_a_cut_download_resumes_where_it_stopped(rig, proxy, bucket):
    content = os.urandom(3 * MiB)
    rig.put(KEY, content)
    proxy.cut(KEY, after=400_000, times=6)
    assert await read(bucket, KEY) == content
    assert all("Range" in request.headers for request in proxy.seen("GetObject")[2:])


@pytest.mark.parametrize("store_ignores_if_match", [False, True])
async def test_a_resumed_download_never_mixes_two_uploads(rig, proxy, bucket, store_ignores_if_match):
    rig.put(KEY, b"a" * 1000)
    proxy.cut(KEY, after=500)
    if store_ignores_if_match:
        proxy.strip_header("If-Match")
    with closing(await bucket.download(KEY)) as download:
        rig.put(KEY, b"b" * 1000)
        with pytest.raises(Superseded):
            await anext(download)


async def test_a_store_that_ignores_a_range_repeats_no_bytes(rig, proxy, bucket):
    rig.put(KEY, os.urandom(2 * MiB))
    proxy.cut(KEY, after=MiB + 500)
    proxy.strip_header("Range")
    with pytest.raises(Unavailable, match="range"):
        await read(bucket, KEY)


@pytest.mark.parametrize("cuts", [0, 1], ids=["whole", "resumed"])
async def test_bytes_that_fail_the_stores_checksum_are_an_outage(
    rig, proxy, aws_environment, monkeypatch, cuts
):
    content = os.urandom(3 * MiB)
    checksum = base64.b64encode(zlib.crc32(content).to_bytes(4)).decode()
    rig.put(KEY, content, ChecksumAlgorithm="CRC32", ChecksumCRC32=checksum)
    # With no endpoint in its settings, the client behaves as it does on AWS.
    monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
    async with open_store(Storage(bucket=rig.bucket)) as bucket:
        for what in (KEY, KEY, await bucket.head(KEY)):
            proxy.garble(KEY)
            proxy.cut(KEY, after=2 * MiB, times=cuts)
            with pytest.raises(Unavailable, match="checksum"):
                await read(bucket, what)
            proxy.cut(KEY, after=2 * MiB, times=cuts)
            assert await read(bucket, what) == content


async def test_an_encoded_object_comes_as_it_is_stored(rig, bucket):
    rig.put("zipped", b"\x1f\x8b not really", ContentEncoding="gzip")
    assert await read(bucket, "zipped") == b"\x1f\x8b not really"


@pytest.mark.parametrize("in_parts", [False, True])
async def test_a_copy_keeps_bytes_metadata_and_tags(rig, proxy, bucket, monkeypatch, in_parts):
    if in_parts:
        monkeypatch.setattr(copy, "SINGLE_COPY_BYTES", MiB)
        monkeypatch.setattr(copy, "PART_BYTES", 5 * MiB)
    content = os.urandom(6 * MiB)
    rig.put(KEY, content, ContentType="application/json", Metadata={"team": "a b"}, Tagging="kind=x%20y%2Bz")
    await bucket.copy(await bucket.head(KEY), "moved")

    moved = rig.s3.get_object(Bucket=rig.bucket, Key="moved")
    assert moved["Body"].read() == content
    assert moved["ContentType"] == "application/json"
    assert {name.lower(): value for name, value in moved["Metadata"].items()} == {"team": "a b"}
    assert rig.s3.get_object_tagging(Bucket=rig.bucket, Key="moved")["TagSet"] == [
        {"Key": "kind", "Value": "x y+z"}
    ]
    assert len(proxy.seen("UploadPartCopy")) == (2 if in_parts else 0)


async def test_a_copy_keeps_the_storage_class_and_the_kms_key(rig, aws_environment):
    kept = {"StorageClass": "STANDARD_IA", "ServerSideEncryption": "aws:kms", "SSEKMSKeyId": "the-key"}
    rig.put(KEY, b"{}", **kept)
    async with open_store(Storage(bucket=rig.bucket, endpoint_url=rig.addresses.endpoint_url)) as bucket:
        await bucket.copy(await bucket.head(KEY), "moved")
    assert kept.items() <= rig.s3.head_object(Bucket=rig.bucket, Key="moved").items()


async def test_an_empty_answer_to_a_copy_is_no_success(rig, proxy, bucket):
    rig.put(KEY, b"{}")
    proxy.fail("CopyObject", status=200)
    with pytest.raises(Unavailable):
        await bucket.copy(await bucket.head(KEY), "moved")


async def test_a_stream_is_written_whole_or_not_at_all(rig, proxy, bucket, monkeypatch):
    monkeypatch.setattr(multipart, "PART_BYTES", 5 * MiB)
    parts = [os.urandom(3 * MiB) for _ in range(3)]
    proxy.fail("UploadPart", skip=1)
    with pytest.raises(Unavailable):
        await bucket.put("out", pieces(*parts), "text/plain")
    assert rig.keys() == []
    assert not rig.s3.list_multipart_uploads(Bucket=rig.bucket).get("Uploads")

    await bucket.put("out", pieces(*parts), "text/plain")
    with pytest.raises(Taken):
        await bucket.put("out", pieces(b"other"), "text/plain", overwrite=False)
    assert rig.get("out") == b"".join(parts)


async def test_parts_that_have_grown_wait_on_disk(rig, proxy, bucket, monkeypatch):
    monkeypatch.setattr(multipart, "PART_BYTES", 5 * MiB)
    monkeypatch.setattr(multipart, "EVEN_PARTS", 1)
    monkeypatch.setattr(multipart, "PARTS_OF_ONE_SIZE", 1)
    parts, budget = [os.urandom(MiB) for _ in range(16)], SpoolBudget(None, disk_left=0)
    left_at_upload = []
    proxy.hold("UploadPart", when=lambda _: left_at_upload.append(budget.disk_left))
    await bucket.put("out", pieces(*parts), "text/plain", scratch_file=budget.scratch_file)
    assert rig.get("out") == b"".join(parts)
    assert (left_at_upload, budget.disk_left) == ([0, -10 * MiB, -MiB], 0)


async def test_a_store_without_tags_copies_in_parts(rig, proxy, aws_environment, monkeypatch):
    monkeypatch.setattr(copy, "SINGLE_COPY_BYTES", 1)
    refusal = proxy.fail("GetObjectTagging", status=501)
    rig.put(KEY, b"{}")
    async with open_store(Storage(bucket=rig.bucket, endpoint_url=proxy.url)) as bucket:
        await bucket.copy(await bucket.head(KEY), "moved")
    assert (refusal.hits, rig.get("moved")) == (1, b"{}")


@pytest.mark.parametrize("cold", ["GLACIER", "DEEP_ARCHIVE"])
async def test_a_restored_object_is_not_copied_back_into_cold_storage(rig, aws_environment, cold):
    rig.put(KEY, b"{}", StorageClass=cold)
    async with open_store(Storage(bucket=rig.bucket, endpoint_url=rig.addresses.endpoint_url)) as bucket:
        with pytest.raises(Unavailable, match="restore it"):
            await read(bucket, KEY)
        rig.s3.restore_object(Bucket=rig.bucket, Key=KEY, RestoreRequest={"Days": 1})
        await bucket.copy(await bucket.head(KEY), "moved")
    assert rig.s3.head_object(Bucket=rig.bucket, Key="moved").get("StorageClass", "STANDARD") == "STANDARD"


async def test_a_key_that_the_store_could_not_hold_is_missing(minio, rig, aws_environment):
    async with open_store(Storage(bucket=rig.bucket, endpoint_url=minio.endpoint_url)) as bucket:
        assert await bucket.head("inbox/" + "x" * 256) is None
        assert [file async for page in bucket.pages("inbox/" + "x" * 256) for file in page] == []


async def test_all_parts_but_the_last_have_one_size_as_r2_demands(rig, proxy, bucket, monkeypatch):
    monkeypatch.setattr(multipart, "PART_BYTES", 5 * MiB)
    parts, sizes = [os.urandom(size) for size in (5 * MiB + 1, 3 * MiB, 2 * MiB + 9)], []
    proxy.hold("UploadPart", when=lambda request: sizes.append(int(request.headers["Content-Length"])))
    await bucket.put("out", pieces(*parts), "text/plain")
    assert (sizes, rig.get("out")) == ([5 * MiB, 5 * MiB, 10], b"".join(parts))


async def test_each_copy_on_r2_has_its_own_condition(rig, proxy, aws_environment, monkeypatch):
    monkeypatch.setattr(s3_store, "R2_HOST", proxy.url)
    conditions = []
    proxy.hold("CopyObject", when=lambda request: conditions.append(request.headers[shortcut.R2_IF_FREE]))
    rig.put("a", "{}")
    async with s3_store.open_s3(Storage(**rig.config["storage"]), "by_caller") as bucket:
        for target in ("by the client", "by the shortcut"):
            await bucket.copy(await bucket.head("a"), target)
    assert conditions == ["*", "*"]
