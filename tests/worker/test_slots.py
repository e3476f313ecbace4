"""How many files a worker has in hand, and what each costs in requests."""

import gzip
from collections import Counter

import pytest

from tests.support.waiting import wait_until


@pytest.mark.parametrize(
    ("content", "in_hand"),
    [(b'{"n":1}', 128 + 32), (gzip.compress(b'{"n":1}' * 10_000), 32)],
    ids=["little output", "much output"],
)
def test_only_files_with_little_output_wait_in_greater_numbers(rig, proxy, content, in_hand):
    copies = proxy.hold("CopyObject", times=None)
    for number in range(in_hand + 10):
        rig.put(f"inbox/orders/{number}.json", content)
    rig.start()
    wait_until(lambda: copies.hits >= min(in_hand, 128) and len(proxy.seen("GetObject")) >= in_hand)

    assert rig.metric("jsondrop_files_in_progress") == len(proxy.seen("GetObject")) == in_hand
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
