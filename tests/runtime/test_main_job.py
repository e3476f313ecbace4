"""Files dropped in the bucket reach Kafka, and are moved."""

import json

import pytest

GOOD = b'{"id":1}\n{"id":2}\n{"id":3}\n'
ONE_BAD_LINE = b'{"id":1}\n{"id":2,}\n{"id":3}\n'


def test_a_file_arrives_by_its_event_whole_and_in_order(rig):
    rig.use_queue()
    rig.configure(events={"sweep": {"every": "1h"}})
    service = rig.start()
    records = [{"id": n, "text": f"é{n}" * 20} for n in range(40_000)]
    body = json.dumps(records, indent=2, ensure_ascii=False).encode()
    key = "orders/a b+é%20.json"
    rig.put(f"inbox/{key}", body)
    rig.wait_for_empty_inbox()

    [receipt] = rig.receipts()
    messages = rig.messages()
    assert [message.json for message in messages] == records
    assert [message.headers for message in messages] == [
        {"jsondrop.source": f"s3://{rig.bucket}/inbox/{key}", "jsondrop.id": f"{receipt['file_id']}:{n}"}
        for n in range(1, 40_001)
    ]
    assert receipt["end_offsets"] == {str(messages[-1].partition): messages[-1].offset + 1}
    assert (receipt["outcome"], receipt["messages_published"]) == ("processed", 40_000)
    assert receipt["destination"] == f"s3://{rig.bucket}/processed/{key}"
    assert rig.keys() == [f"processed/{key}"]
    assert rig.get(f"processed/{key}") == body
    assert rig.metric("jsondrop_events_total", source="sqs", result="queued") == 1
    assert rig.metric("jsondrop_messages_published_total", feed="orders") == 40_000
    assert service.stop() == 0


def test_a_bad_line_publishes_nothing_by_default_and_the_rest_under_partial_load(store, rig):
    rig.configure(feeds={"strict": {}, "lenient": {"partial_load": True}})
    rig.put("inbox/strict/bad.jsonl", ONE_BAD_LINE)
    rig.put("inbox/lenient/bad.jsonl", ONE_BAD_LINE)
    rig.run_once()

    assert rig.records("strict", "read_uncommitted") == []
    assert rig.records("lenient") == [{"id": 1}, {"id": 3}]
    receipts = {receipt["feed"]: receipt for receipt in rig.receipts()}
    for feed, moved in {
        "strict": "rejected/strict/bad.jsonl",
        "lenient": "partial/lenient/bad.jsonl",
    }.items():
        assert rig.get(moved) == ONE_BAD_LINE
        assert rig.report(moved) == receipts[feed]
        [error] = receipts[feed]["errors"]
        assert (error["code"], error["record"], error["line"]) == ("syntax", 2, 2)
        assert json.loads(rig.get(f"{moved}.rejects.jsonl")) == error | {"text": '{"id":2,}'}
    assert len(rig.keys()) == 6


def test_what_is_no_data_or_has_no_feed_stays_where_it_is(rig):
    rig.configure(feeds={"orders": {}, "later": {"paused": True}})
    staying = ["inbox/later/a.json", "inbox/orders/_a.json", "inbox/orders/a.tmp", "inbox/other/a.json"]
    for key in [*staying, "inbox/ORDERS/b.json"]:
        rig.put(key, GOOD)
    rig.run_once()
    assert rig.keys() == [*staying, "processed/ORDERS/b.json"]


def test_own_output_is_never_input_when_the_inbox_is_the_whole_bucket(rig):
    rig.configure(feeds={"all": {"match": "**", "archive": True}}, storage={"prefixes": {"inbox": ""}})
    rig.put("a.json", GOOD)
    rig.run_once()
    rig.run_once()
    assert rig.keys() == ["normalized/a.ctl", "normalized/a.jsonl", "processed/a.json"]
    assert len(rig.receipts()) == 1


@pytest.mark.parametrize(("skip_repeats_for", "copies"), [("7d", 1), ("0s", 2)])
def test_the_same_bytes_again_are_a_repeat_and_other_bytes_replace(rig, skip_repeats_for, copies):
    rig.configure(
        feeds={"orders": {"skip_repeats_for": skip_repeats_for}}, events={"sweep": {"every": "0.2s"}}
    )
    rig.start()
    for count, body in enumerate([GOOD, GOOD, b'{"id":4}'], 1):
        rig.put("inbox/orders/a.jsonl", body)
        rig.wait_until(lambda: len(rig.keys("processed/")) == count and not rig.keys("inbox/"), "the move")  # noqa: B023

    first, second, third = rig.receipts()
    assert [record["id"] for record in rig.records()] == [1, 2, 3] * copies + [4]
    assert second["repeat_of"] == (first["file_id"] if copies == 1 else None)
    assert third["replaces"] == (first if copies == 1 else second)["file_id"]
    later = [f"processed/orders/a.{receipt['file_id']}.jsonl" for receipt in (second, third)]
    assert rig.keys() == sorted(["processed/orders/a.jsonl", *later])


def test_several_workers_share_the_files_and_one_set_of_metrics(rig):
    rig.configure(kafka={"topics": {"partitions": 4}})
    rig.use_queue()
    service = rig.start("--workers", "2")
    for n in range(40):
        rig.put(f"inbox/orders/{n}.json", json.dumps({"id": n}))
    rig.wait_for_empty_inbox()

    assert sorted(record["id"] for record in rig.records()) == list(range(40))
    assert len({entry["pid"] for entry in service.log_entries() if entry["message"] == "file finished"}) == 2
    assert service.metric("jsondrop_files_total", outcome="processed") == 40
    assert service.stop() == 0
