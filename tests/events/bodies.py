"""Notifications as each kind of sender writes them."""

import json
from urllib.parse import quote_plus


def direct(bucket, key, name="ObjectCreated:Put", source="aws:s3", encode=True):
    spelled = quote_plus(key, safe="/") if encode else key
    s3 = {"bucket": {"name": bucket}, "object": {"key": spelled, "size": "7"}}
    return json.dumps({"Records": [{"eventSource": source, "eventName": name, "s3": s3}]})


def minio(bucket, key):
    return direct(bucket, key, "s3:ObjectCreated:CompleteMultipartUpload", "minio:s3")


def ceph(bucket, key):
    return direct(bucket, key, "s3:ObjectCreated:Put", "ceph:s3", encode=False)


def sns(inner):
    return json.dumps({"Type": "Notification", "Message": inner})


def eventbridge(bucket, key, name="Object Created"):
    return json.dumps({"detail-type": name, "detail": {"bucket": {"name": bucket}, "object": {"key": key}}})


TEST_EVENT = json.dumps({"Service": "Amazon S3", "Event": "s3:TestEvent"})
