"""Each source brings its files in by itself: the sweep runs only at the start."""

import base64

from confluent_kafka import Producer

from jsondrop.dev.process import free_port, listens
from tests.events.bodies import TEST_EVENT, ceph, direct, eventbridge, minio, sns

TOKEN = "open-sesame"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def start_and_upload(rig, names, **events):
    rig.configure(events={"sweep": {"every": "1h"}, **events})
    rig.put("inbox/orders/first.json", "{}")
    service = rig.start()
    rig.wait_for_empty_inbox()
    keys = [f"inbox/orders/{name} +é.json" for name in names]
    for key in keys:
        rig.put(key, "{}")
    return service, keys


def test_sqs_takes_every_envelope_and_acknowledges_what_is_no_work(rig):
    url = rig.sqs.create_queue(QueueName=rig.name)["QueueUrl"]
    service, keys = start_and_upload(rig, ["direct", "sns", "bridge"], sqs={"queue_url": url})
    bodies = {
        "queued": [
            direct(rig.bucket, keys[0]),
            sns(direct(rig.bucket, keys[1])),
            eventbridge(rig.bucket, keys[2]),
        ],
        "test": [TEST_EVENT],
        "deletion": [direct(rig.bucket, keys[0], "ObjectRemoved:Delete")],
        "other_bucket": [direct("another", keys[0])],
        "ignored": [direct(rig.bucket, "processed/orders/first.json", "ObjectCreated:Copy")],
        "unmatched": [direct(rig.bucket, "inbox/nobody.json")],
        "unreadable": ["not json", "[]"],
    }
    for body in [body for kind in bodies.values() for body in kind]:
        rig.sqs.send_message(QueueUrl=url, MessageBody=body)

    def queue_is_empty():
        names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        return set(
            rig.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=names)["Attributes"].values()
        ) == {"0"}

    rig.wait_until(queue_is_empty, "an empty queue")
    rig.wait_for_empty_inbox()
    for result, kind in bodies.items():
        assert service.metric("jsondrop_events_total", source="sqs", result=result) == len(kind)
    assert len(rig.receipts()) == 4


def test_a_kafka_topic_brings_files_in_once_however_often_they_are_announced(rig):
    topic = rig.create_topic("notifications")
    service, keys = start_and_upload(rig, ["minio", "ceph"], kafka={"topic": topic})
    producer = Producer({"bootstrap.servers": rig.addresses.bootstrap_servers})
    for body in [None, *[minio(rig.bucket, keys[0]), ceph(rig.bucket, keys[1])] * 5]:
        producer.produce(topic, body, key="k")
    assert producer.flush(30) == 0

    rig.wait_until(lambda: service.metric("jsondrop_events_total", source="kafka") == 11, "the events")
    rig.wait_for_empty_inbox()
    assert len(rig.receipts()) == len(rig.messages()) == 3


def test_the_webhook_needs_its_token_caps_its_body_and_answers_once_the_work_is_durable(rig):
    service, keys = start_and_upload(rig, ["minio", "ceph"], webhook={"token": TOKEN})

    def post(body, headers):
        return service.request("/events", "POST", body, headers)[0]

    event = minio(rig.bucket, keys[0])
    for wrong in ("Bearer wrong", "Bearer é", "Bearer ", TOKEN, "Basic !"):
        assert post(event, {"Authorization": wrong}) == 401
    assert post(event, {}) == 401
    assert post(None, BEARER | {"Content-Length": str(2**21)}) == 413
    assert post(iter([b" " * (2**20 + 1)]), BEARER) == 413
    assert post("not json", BEARER) == post("not gzip", BEARER | {"Content-Encoding": "gzip"}) == 200
    assert rig.keys("inbox/") == sorted(keys)

    assert post(event, BEARER) == 200
    assert keys[0] in [item["key"] for item in rig.records("work")]
    basic = {"Authorization": "Basic " + base64.b64encode(f"ceph:{TOKEN}".encode()).decode()}
    assert post(ceph(rig.bucket, keys[1]), basic) == 200
    rig.wait_for_empty_inbox()
    assert TOKEN not in service.output()


def test_the_webhook_refuses_while_kafka_is_down(rig):
    rig.configure(
        events={"webhook": {"token": TOKEN}}, kafka={"bootstrap_servers": f"127.0.0.1:{free_port()}"}
    )
    service = rig.start(wait=False)
    service.wait_until(lambda: listens(service.port))
    assert service.request("/events", "POST", minio(rig.bucket, "inbox/orders/a.json"), BEARER)[0] == 503
