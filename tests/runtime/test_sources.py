"""Several sources under one service and one ledger."""

import json
import re

import pytest
from confluent_kafka import Producer

from tests.support.patched import patched
from tests.support.proxy import FaultProxy
from tests.support.rig import Rig

KEY = "inbox/orders/a.json"


@pytest.fixture
def second(rig, tmp_path):
    """Another rig, for its bucket alone."""
    with Rig(rig.addresses, tmp_path / "second") as second:
        yield second


def test_a_source_that_hangs_or_is_denied_holds_up_no_other(rig, second):
    with FaultProxy(rig.addresses.endpoint_url) as silent, FaultProxy(rig.addresses.endpoint_url) as denying:
        denying.fail(status=403, times=None)
        sources = {
            "partner": {"bucket": second.bucket, "endpoint_url": silent.url},
            "denied": {"bucket": second.bucket, "endpoint_url": denying.url, "prefixes": {"inbox": "in/"}},
        }
        second.use_queue()
        rig.use_queue()
        queues = [each.config["events"]["sqs"] for each in (rig, second)]
        feeds = {"orders": {}, "theirs": {"source": "partner", "match": "**"}}
        rig.configure(feeds, sources=sources, events={"sqs": queues, "sweep": {"every": "1h"}})
        hang = silent.hold(times=None)
        service = rig.start()
        assert "source partner: " in service.request("/readyz")[1]

        # More than there are slots, and one under the very key that the other bucket uses.
        for n in range(40):
            second.put(f"inbox/{n}.json", json.dumps({"n": n}))
        second.put(KEY, '{"n": 40}')
        rig.wait_until(lambda: rig.metric("jsondrop_files_held", state="failing") == 41, "the outage")
        rig.put(KEY, '{"n": 40}')
        rig.wait_for_empty_inbox(timeout=30)
        assert rig.metric("jsondrop_feed_source", feed="theirs", source="partner") == 1

        # Probes, statuses and receipts each come in their own time, and the page lists only 30 of the files.
        def is_shown():
            up = {name: rig.metric("jsondrop_dependency_up", source=name) for name in ("storage", *sources)}
            page = service.request("/")[1]
            return (
                up == {"storage": 1, "partner": 0, "denied": 0}
                and "Source denied is failing" in page
                and re.search(r"partner: \d+\.json", page)
                and "Files are flowing" in page
            )

        rig.wait_until(is_shown, "the page and the metrics to show it", 30)

        hang.drop()
        second.wait_for_empty_inbox()
    assert sorted(record["n"] for record in rig.records("theirs")) == list(range(41))
    assert rig.records("orders") == [{"n": 40}]
    assert rig.keys() == ["processed/orders/a.json"]


def test_a_source_that_lists_but_does_not_read_holds_up_no_other(rig, proxy):
    stalled = rig.config["storage"] | {"prefixes": {"inbox": "in/"}}
    feeds = {"orders": {}, "theirs": {"source": "stalled", "match": "**"}}
    rig.configure(feeds, sources={"stalled": stalled}, events={"sweep": {"every": "0.5s"}})
    hang = proxy.hold("GetObject", "in/*", times=None)
    for n in range(40):
        rig.put(f"in/{n}.json", "{}")
    rig.start()
    rig.wait_until(lambda: hang.hits >= 32, "the slots to fill")
    rig.put(KEY, "{}")
    rig.wait_for_empty_inbox(timeout=30)
    hang.release()
    rig.wait_until(lambda: not rig.keys("in/"), "the source to go on")
    assert len(rig.records("theirs")) == 40


def test_the_commands_work_on_each_source_and_since_leaves_old_uploads_alone(rig, second, tmp_path):
    place = {"bucket": second.bucket, "endpoint_url": rig.addresses.endpoint_url}
    sources = {
        "partner": place,
        "beside": place | {"prefixes": {"inbox": "in/"}},
        "future": place | {"prefixes": {"inbox": "old/"}, "since": "2999-01-01"},
    }
    strict = {"match": ["orders/**", "!**/manifest.json"], "min_records": 2}
    feeds = {"orders": strict} | {name: strict | {"source": name} for name in sources}
    rig.configure(feeds, sources=sources)
    (tmp_path / "a.json").write_text('{"id": 1}')
    assert rig.command("drop", "partner", tmp_path / "a.json").stdout == f"s3://{second.bucket}/{KEY}\n"
    for key in ("in/orders/a.json", "old/orders/a.json", "in/orders/manifest.json"):
        second.put(key, '{"id": 2}')
    rig.put(KEY, '{"id": 3}')
    checked = rig.command("check")
    assert checked.returncode == 0, checked.stdout
    for line in (
        "storage: a start would move 1 ",
        "beside: a start would move 1 ",
        "future: a start would move 0",
    ):
        assert line in checked.stdout
    assert "no feed matches" not in checked.stdout
    rig.run_once()
    [_, row] = rig.command("files", "--source", "partner").stdout.splitlines()
    assert f"s3://{second.bucket}/rejected/orders/a" in row

    rig.configure({name: feed | {"min_records": 0} for name, feed in feeds.items()})
    assert "1 file went back" in rig.command("replay", "--source", "beside").stderr
    assert second.keys("in") == ["in/orders/a.json", "in/orders/manifest.json"]
    assert "2 files went back" in rig.command("replay").stderr
    rig.run_once()
    published = {name: [record["id"] for record in rig.records(name)] for name in feeds}
    assert published == {"orders": [3], "partner": [1], "beside": [2], "future": []}
    assert second.keys("in") + second.keys("old") == ["in/orders/manifest.json", "old/orders/a.json"]


def test_once_finishes_the_other_sources_and_names_the_one_that_is_down(rig, proxy):
    proxy.fail(status=403, times=None, when=lambda request: "down" in str(request.query))
    down = rig.config["storage"] | {"prefixes": {"inbox": "down/"}}
    rig.configure(sources={"down": down})
    rig.put(KEY, "{}")
    service = rig.run_once(status=1, **patched(constants={"runtime.once.PATIENCE_SECONDS": 1}))
    assert "jsondrop: the source down keeps failing: cannot list" in service.output()
    assert rig.records("orders") == [{}]


def test_an_event_on_any_topic_goes_to_the_source_that_holds_its_key(rig):
    topics = [rig.create_topic(name) for name in ("first", "second")]
    beside = rig.config["storage"] | {"prefixes": {"inbox": "in/"}}
    feeds = {"orders": {}, "theirs": {"source": "beside", "match": "**"}}
    events = {"kafka": [{"topic": topic} for topic in topics], "sweep": {"every": "1h"}}
    rig.configure(feeds, sources={"beside": beside}, events=events)
    service = rig.start()
    rig.wait_until(lambda: rig.metric("jsondrop_sweep_overdue_seconds") == 0, "the first sweeps")
    producer = Producer({"bootstrap.servers": rig.addresses.bootstrap_servers})
    for topic, key in zip(topics, ("in/orders/a.json", KEY), strict=True):
        rig.put(key, json.dumps({"key": key}))
        record = {
            "eventName": "s3:ObjectCreated:Put",
            "s3": {"bucket": {"name": rig.bucket}, "object": {"key": key}},
        }
        producer.produce(topic, json.dumps({"Records": [record]}))
    producer.flush(30)
    rig.wait_until(lambda: not rig.keys("in"), "both files")
    rig.wait_until(
        lambda: service.metric("jsondrop_events_total", source="kafka", result="queued") == 2, "both events"
    )
    assert (rig.records("theirs"), rig.records("orders")) == ([{"key": "in/orders/a.json"}], [{"key": KEY}])
    # Both bear the same name below their inboxes, and share `processed/`.
    assert sorted(json.loads(rig.get(key))["key"] for key in rig.keys("processed/")) == [
        "in/orders/a.json",
        KEY,
    ]
