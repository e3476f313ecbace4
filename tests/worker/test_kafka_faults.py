"""Errors from Kafka repeat nothing, and one topic's hold up only its own feed."""

import base64
import json
import random

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, NewPartitions

from jsondrop.kafka.topics import partition_of
from tests.support.deliveries import LARGE, assert_arrived_once, fresh_reads, key_on, lines, moved
from tests.support.guarded import deny, lift_denials, log_in
from tests.support.patched import patched, release_halts, wait_for_halt

KEY = "inbox/orders/large.jsonl"
QUICK = {"events": {"sweep": {"every": "0.3s"}}, "kafka": {"topics": {"partitions": 1}}}


def delete_topic(rig, name):
    topic = rig.topic(name)
    rig.admin.delete_topics([topic])[topic].result(30)
    rig.wait_until(lambda: topic not in rig.admin.list_topics(timeout=30).topics, "the deletion")


def test_a_commit_whose_answer_is_lost_and_a_renewed_producer_repeat_nothing(rig, proxy):
    rig.configure(**QUICK)
    rig.put(KEY, lines(LARGE))
    renewing = {"kafka.producer.transactions.RECORDS_PER_PRODUCER": 1500}
    service = rig.start(**patched(small_transactions=True, lost_answers=[1, 4], constants=renewing))
    rig.wait_for_empty_inbox()

    assert_arrived_once(rig, KEY, lines(LARGE))
    assert fresh_reads(proxy, KEY) == 1
    assert service.output().count("cut a commit's connection") == 2
    assert service.metric("jsondrop_messages_published_total") == LARGE
    # Each producer writes its tenure: the first, one after each lost answer, and at least one renewed.
    assert sum(not message.key for message in rig.messages("ledger")) >= 4


def test_a_partition_that_cannot_load_its_ledger_holds_up_no_other(rig):
    rig.configure(kafka={"topics": {"partitions": 2}}, events=QUICK["events"])
    keys = [f"inbox/orders/{number}.json" for number in range(100)]
    stuck, free = ([key for key in keys if partition_of(key.encode(), 2) == number] for number in (0, 1))
    for key in stuck:
        rig.put(key, lines(1))
    service = rig.start(wait=False, **patched(unreadable_ledger=0))
    service.wait_until(lambda: "no leader" in service.output())
    rig.wait_until(lambda: service.metric("jsondrop_events_total", result="queued") >= len(stuck), "a sweep")

    for key in free[:2]:  # the first may still overtake them
        rig.put(key, lines(1))
        rig.wait_for_key(key.replace("inbox/", "processed/"))


def test_a_stuck_partition_gives_back_its_slots_and_goes_on_later(rig, proxy):
    stuck = [key_on(0, 2, f"inbox/orders/stuck{number}") for number in range(4)]
    free, body = key_on(1, 2), lines(600)  # of the lane that takes four files
    rig.configure(events=QUICK["events"])
    reading = proxy.hold("GetObject", "*/stuck*", times=4)
    for key in stuck:
        rig.put(key, body)
    service = rig.start(**patched(stuck_partition=0, constants={"worker.partition.STUCK_SECONDS": 1}))
    rig.wait_until(lambda: reading.hits == 4, "all four to start")
    reading.release()
    service.wait_until(lambda: "no leader" in service.output())
    rig.put(free, body)
    rig.wait_for_key(moved(free))
    assert rig.keys("inbox/orders/stuck") == sorted(stuck)

    release_halts(rig)
    rig.wait_for_empty_inbox()
    assert (len(rig.receipts()), len(rig.messages())) == (5, 5 * 600)


def test_a_denied_topic_backs_off_only_its_feed(broker, rig, proxy):
    rig.configure(feeds={"orders": {}, "denied": {}}, **QUICK)
    log_in(rig, broker)
    deny(rig, rig.topic("denied"))
    rig.put(KEY, lines(LARGE))
    service = rig.start(**patched(small_transactions=True, halts={KEY: "after commit 1"}))
    wait_for_halt(service, KEY)
    rig.put("inbox/denied/a.jsonl", lines(2))
    rig.wait_until(lambda: proxy.seen("GetObject", "inbox/denied/*"), "the denied feed's file")
    release_halts(rig)
    rig.wait_until(lambda: service.metric("jsondrop_files_held", state="failing") == 1, "the failure")
    rig.wait_until(lambda: rig.keys("inbox/") == ["inbox/denied/a.jsonl"], "the neighbour")

    assert_arrived_once(rig, KEY, lines(LARGE))
    assert fresh_reads(proxy, KEY) == 1
    assert "TopicAuthorizationFailedError" in service.output()
    lift_denials(rig)
    rig.wait_for_empty_inbox()
    assert_arrived_once(rig, "inbox/denied/a.jsonl", lines(2))


def test_a_deleted_topic_is_made_again_and_costs_a_neighbour_nothing(rig, proxy):
    rig.configure(feeds={"orders": {}, "deleted": {}}, **QUICK)
    rig.create_topic("deleted", partitions=7)
    rig.put(KEY, lines(LARGE))
    impatient = {"kafka.connection.STEP_SECONDS": 4}
    service = rig.start(
        **patched(small_transactions=True, halts={KEY: "after commit 1"}, constants=impatient)
    )
    wait_for_halt(service, KEY)
    delete_topic(rig, "deleted")
    delete_topic(rig, "receipts")
    rig.put("inbox/deleted/a.jsonl", lines(2))
    rig.wait_until(lambda: proxy.seen("GetObject", "inbox/deleted/*"), "the other feed's file")
    release_halts(rig)
    rig.wait_for_empty_inbox()

    assert_arrived_once(rig, KEY, lines(LARGE))
    assert_arrived_once(rig, "inbox/deleted/a.jsonl", lines(2))
    assert fresh_reads(proxy, KEY) == 1


def refill(rig, name):
    """Another writer takes the new topic past the offsets that the old one had."""
    producer = Producer({"bootstrap.servers": rig.addresses.bootstrap_servers})
    for _ in range(LARGE):
        producer.produce(rig.topic(name), b"{}", headers={"jsondrop.source": "another"})
    assert producer.flush(30) == 0


@pytest.mark.parametrize("meanwhile", ["deleted", "refilled", "killed", "killed without ids"])
def test_a_file_whose_topic_is_deleted_half_way_is_published_whole(rig, meanwhile):
    rig.configure(**QUICK)
    rig.configure(kafka={"session_timeout": "2s"})
    rig.put(KEY, lines(LARGE))
    patches = {"no_topic_ids": True} if meanwhile == "killed without ids" else {}
    patches |= {"halts": {KEY: "after commit 2"}, "constants": {"kafka.connection.STEP_SECONDS": 4}}
    service = rig.start(**patched(small_transactions=True, **patches))
    wait_for_halt(service, KEY)
    delete_topic(rig, "orders")
    if meanwhile in ("refilled", "killed"):
        rig.create_topic("orders", partitions=1)
        refill(rig, "orders")
    if meanwhile.startswith("killed"):
        service.kill()
        rig.run_once()
    release_halts(rig)
    rig.wait_for_empty_inbox()

    assert_arrived_once(rig, KEY, lines(LARGE))
    assert "topic was deleted; publishing the file again" in rig.logs()


def test_more_failing_files_than_a_worker_holds_stop_no_other_feed(rig):
    rig.configure(feeds={"orders": {}, "compacted": {}}, **QUICK)
    rig.create_topic("compacted", config={"cleanup.policy": "compact"})
    for n in range(8):
        rig.put(f"inbox/compacted/{n}.jsonl", lines(1))
    service = rig.start(
        **patched(
            constants={
                "worker.partition.MOST_HELD": 2,
                "worker.partition.MOST_STARTED": 1,
                "worker.partition.FEWEST_STARTED": 1,
            }
        )
    )
    rig.wait_until(lambda: service.metric("jsondrop_files_held", state="failing") == 8, "the failures")
    assert "is compacted, so it takes no message without a `key`" in service.output()
    rig.put(KEY, lines(1))
    rig.wait_for_key(moved(KEY))

    delete_topic(rig, "compacted")
    rig.wait_for_empty_inbox()
    assert len(rig.messages("compacted")) == 8


def limit_messages(rig, topic, size):
    limit = ConfigEntry("max.message.bytes", str(size), incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", topic, incremental_configs=[limit])
    rig.admin.incremental_alter_configs([resource])[resource].result(30)


def test_a_file_that_waited_for_its_lane_goes_by_its_topic_as_it_is_now(rig, proxy):
    rig.configure(feeds={"orders": {"partial_load": True, "key": "n"}}, **QUICK)
    topic = rig.create_topic("orders", partitions=1, config={"max.message.bytes": "3000"})
    keys = [f"inbox/orders/{n}.jsonl" for n in range(5)]  # one more than the lane holds
    for key in keys:
        rig.put(key, lines(20) + b'{"n":0,"pad":"%s"}\n' % (b"a" * 4000))
    constants = {"ingest.slots.SMALL_BYTES": 100, "kafka.topics.FACTS_LAST_SECONDS": 0}
    service = rig.start(**patched(halts=dict.fromkeys(keys, "before commit 1"), constants=constants))
    rig.wait_until(lambda: "halted" in service.output() and len(proxy.seen("GetObject")) >= 5, "the wait")
    limit_messages(rig, topic, 9000)
    rig.admin.create_partitions([NewPartitions(topic, 2)])[topic].result(30)
    rig.wait_until(lambda: len(rig.admin.list_topics(topic, 30).topics[topic].partitions) == 2, "the growth")
    release_halts(rig)
    rig.wait_for_empty_inbox()

    found = sorted((receipt["outcome"], len(receipt["end_offsets"])) for receipt in rig.receipts())
    assert found == [("partial", 1)] * 4 + [("processed", 2)]


def test_a_refused_batch_leaves_the_file_until_it_can_be_judged_again(rig):
    rig.configure(**QUICK)
    topic = rig.create_topic("orders")
    rig.start()
    # The worker still believes in the former limit, so its first batch is refused.
    limit_messages(rig, topic, 5000)
    noise = random.Random(1)
    body = b"".join(b'{"noise":"%s"}\n' % base64.b64encode(noise.randbytes(750)) for _ in range(100))
    rig.put(KEY, body)
    rig.wait_for_empty_inbox()

    assert_arrived_once(rig, KEY, body)
    assert "MessageSizeTooLargeError" in rig.logs()


def test_a_message_at_the_topics_limit_is_published_and_a_larger_one_is_a_bad_record(rig):
    rig.configure(feeds={"orders": {"partial_load": True}})
    rig.create_topic("orders", config={"max.message.bytes": "3000"})
    noise = base64.b64encode(random.Random(1).randbytes(3000))
    records = [b'{"a":"%s"}\n' % noise[:size] for size in range(2700, 2900)]
    rig.put(KEY, b"".join(records))
    rig.run_once()

    [receipt], messages = rig.receipts(), rig.messages()
    assert [message.value + b"\n" for message in messages] == records[: len(messages)]
    assert {error["code"] for error in receipt["errors"]} == {"too_large"}
    headers = sum(len(name + value) for name, value in messages[-1].headers.items())
    assert 3000 - 100 <= len(messages[-1].value) + headers < 3000


def test_a_schema_larger_than_a_usual_batch_fits_in_the_ledger(rig):
    schema = rig.folder / "schema.json"
    schema.write_text(json.dumps({"description": random.Random(1).randbytes(700_000).hex()}))
    rig.configure(feeds={"orders": {"schema": schema.name, "partial_load": True}})
    rig.put(KEY, lines(1) + b"{bad}\n")
    rig.run_once()
    assert rig.keys("partial/")[0] == moved(KEY, "partial")


def test_a_broker_that_dies_in_a_transaction_loses_nothing(broker, rig):
    rig.configure(**QUICK)
    rig.put(KEY, lines(LARGE))
    service = rig.start(**patched(small_transactions=True, halts={KEY: "before commit 2"}))
    wait_for_halt(service, KEY)
    broker.kill()
    release_halts(rig)
    rig.wait_until(lambda: not service.ready(), "the outage to show")
    broker.start()
    rig.wait_for_empty_inbox()
    assert_arrived_once(rig, KEY, lines(LARGE))
