"""How many files a worker has in hand, and what each costs in requests."""

import asyncio
import gzip
import json
from collections import Counter

import pytest

from jsondrop.worker.slots import HEAVY_BYTES, Slots
from tests.support.waiting import wait_until


@pytest.mark.parametrize(
    ("content", "going_on", "in_hand"),
    [
        (b'{"n":1}', 128, 128 + 32),
        (gzip.compress(b'{"n":1}' * 1000), 32, 32),
        (gzip.compress(b'{"n":1}' * 10_000), 4, 4 + 32),
    ],
    ids=["little output", "some output", "much output"],
)
def test_the_more_output_files_give_the_fewer_go_on_together(rig, proxy, content, going_on, in_hand):
    copies = proxy.hold("CopyObject", times=None)
    for number in range(in_hand + 10):
        rig.put(f"inbox/orders/{number}.json", content)
    rig.start()
    wait_until(lambda: copies.hits >= going_on and len(proxy.seen("GetObject")) >= in_hand)

    assert rig.metric("jsondrop_files_in_progress") == len(proxy.seen("GetObject")) == in_hand
    assert copies.hits == going_on
    copies.release()
    rig.wait_for_empty_inbox()
    assert len(rig.receipts()) == in_hand + 10


def test_a_processed_file_of_any_size_takes_five_requests(rig, proxy):
    rig.put("inbox/orders/small.json", b'{"n":1}')
    rig.put("inbox/orders/large.json", b'{"n":1}' * 100_000)
    rig.run_once()

    for name in ("small", "large"):
        operations = Counter(request.operation for request in proxy.seen(key=f"*/{name}.json"))
        assert operations == {"GetObject": 1, "HeadObject": 2, "CopyObject": 1, "DeleteObject": 1}


def one_large_record(tag):
    return b'{"tag":"%b","rows":[%b]}' % (tag, b",".join([b'{"text":"%b"}' % (b"x" * 1000)] * 6000))


def test_a_stalled_download_of_a_large_record_holds_up_no_other(rig, proxy):
    rig.configure(feeds={"orders": {"explode": "rows"}}, events={"sweep": {"every": "0.2s"}})
    stalled = proxy.stall("*/stalled.json", after=5_000_000, times=None)
    rig.put("inbox/orders/stalled.json", one_large_record(b"stalled"))
    rig.start()
    stalled.wait()
    rig.put("inbox/orders/other.json", one_large_record(b"other"))
    rig.wait_for_key("processed/orders/other.json")

    stalled.release()
    rig.wait_for_empty_inbox()
    assert Counter(record["tag"] for record in rig.records()) == {"stalled": 6000, "other": 6000}


def test_a_long_bad_record_stands_whole_in_the_rejects_file(rig):
    rig.put("inbox/orders/a.json", one_large_record(b"a"))
    rig.run_once()
    reject = json.loads(rig.get("rejected/orders/a.json.rejects.jsonl"))
    assert (reject["code"], reject["text"].encode()) == ("too_large", one_large_record(b"a"))


async def test_files_take_turns_only_while_they_hold_a_large_record():
    slots = Slots()
    first, second, third = (slots.heavy_turn() for _ in range(3))
    await first.follow(HEAVY_BYTES + 1)
    waiting = asyncio.create_task(second.follow(HEAVY_BYTES + 1))
    await third.follow(HEAVY_BYTES)
    await first.follow(2 * HEAVY_BYTES)
    await asyncio.sleep(0.01)
    assert not waiting.done()
    await first.follow(HEAVY_BYTES)
    await waiting
