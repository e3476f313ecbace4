"""Other tests trust the proxy to break what it says it breaks."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.servers import aws_client

KEY = "inbox/a b+é.json"


@pytest.fixture
def s3(rig, proxy):
    rig.put(KEY, b"0123456789")
    return aws_client("s3", replace(rig.addresses, endpoint_url=proxy.url))


def test_requests_pass_and_are_named(store, rig, proxy, s3):
    s3.put_object(Bucket=rig.bucket, Key="b", Body=b"x" * 3_000_000)
    s3.copy_object(Bucket=rig.bucket, Key="c", CopySource={"Bucket": rig.bucket, "Key": KEY})
    assert s3.head_object(Bucket=rig.bucket, Key="b")["ContentLength"] == 3_000_000
    assert s3.get_object(Bucket=rig.bucket, Key="c")["Body"].read() == b"0123456789"
    s3.delete_object(Bucket=rig.bucket, Key=KEY)
    assert s3.list_objects_v2(Bucket=rig.bucket)["KeyCount"] == 2
    assert [(request.operation, request.key) for request in proxy.requests] == [
        ("PutObject", "b"),
        ("CopyObject", "c"),
        ("HeadObject", "b"),
        ("GetObject", "c"),
        ("DeleteObject", KEY),
        ("ListObjects", ""),
    ]


def test_an_error_is_given_as_often_as_asked(rig, proxy, s3):
    proxy.fail("DELETE", "inbox/*", status=403)
    with pytest.raises(ClientError, match="AccessDenied"):
        s3.delete_object(Bucket=rig.bucket, Key=KEY)
    assert rig.keys() == [KEY]
    s3.delete_object(Bucket=rig.bucket, Key=KEY)
    assert rig.keys() == []


def test_a_download_is_cut(rig, proxy, s3):
    proxy.cut(KEY, after=4)
    body = s3.get_object(Bucket=rig.bucket, Key=KEY)["Body"]
    assert body.read(4) == b"0123"
    with pytest.raises(BotoCoreError):
        body.read()


@pytest.mark.parametrize(("after_forwarding", "left"), [(False, [KEY]), (True, [])])
def test_a_request_is_held_before_or_after_the_store_acts(rig, proxy, s3, after_forwarding, left):
    hold = proxy.hold("DeleteObject", after_forwarding=after_forwarding)
    with ThreadPoolExecutor() as pool:
        deletion = pool.submit(s3.delete_object, Bucket=rig.bucket, Key=KEY)
        hold.wait()
        while_held = rig.keys(), deletion.done()
        hold.release()
        deletion.result()
    assert while_held == (left, False)
    assert rig.keys() == []


def test_a_stripped_condition_is_ignored(store, rig, proxy, s3):
    with pytest.raises(ClientError, match="PreconditionFailed"):
        s3.get_object(Bucket=rig.bucket, Key=KEY, IfMatch='"other"')
    proxy.strip_header("If-Match")
    assert s3.get_object(Bucket=rig.bucket, Key=KEY, IfMatch='"other"')["Body"].read() == b"0123456789"
