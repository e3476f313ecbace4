"""Transactions that wait in the spool, held to those that are built while publishing."""

from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from jsondrop.ingest.prepare.batch_spool import BatchSpool
from jsondrop.ledger.messages import PendingMessages
from jsondrop.model.checksum import Checksum
from jsondrop.model.errors import Unavailable
from jsondrop.model.messages import MessageBatch
from jsondrop.pipeline.spool import Spool, SpoolBudget
from tests.kafka.producer.test_batches import ROUTING, message_batches, plain_batches, topics_of
from tests.support.deliveries import assert_arrived_once, fresh_reads, lines
from tests.support.patched import patched


def contents(messages):
    messages.batches.seal_all()
    return list(messages.batches.whole_batches()), messages.counts, messages.times, messages.checksum


def with_every_time(batch):
    return replace(batch, timestamps=[time or 1 for time in batch.timestamps or [None] * batch.count])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(plain_batches(), min_size=1, max_size=4)
    | st.lists(message_batches().map(with_every_time), min_size=1, max_size=4),
    st.sampled_from([1, 50_000, 10**7]),
    st.sampled_from([0, 10**7]),
)
def test_the_spool_gives_back_each_transaction_with_its_checksum(file, transaction_bytes, memory):
    pending, checksum, expected = PendingMessages(ROUTING, topics_of(3), "snappy"), Checksum(0, {}), []
    with closing(Spool(SpoolBudget(memory_left=memory))) as spool:
        spooled = BatchSpool(spool, pending.following(), transaction_bytes)
        for batch in file:
            spooled.add(batch)
            pending.add(batch)
            checksum = checksum.extended(batch)
            if pending.fills(transaction_bytes) or batch is file[-1]:
                assert pending.checksum == checksum
                expected.append(contents(pending))
                pending = pending.following()
        spooled.end_transaction()
        transactions = list(spooled.transactions())
        assert [contents(each) for each in transactions] == expected
        spooled.keep_the_latest()
    assert contents(transactions.pop()) == expected[-1]
    for earlier in transactions:
        with pytest.raises(Unavailable):
            contents(earlier)


def test_a_transaction_ends_at_its_size_as_sent_though_its_batches_have_left_memory(monkeypatch):
    monkeypatch.setattr("jsondrop.ledger.messages.SENT_BYTES", 150_000)
    with closing(Spool(SpoolBudget())) as spool:
        spooled = BatchSpool(spool, PendingMessages(ROUTING, topics_of(limit=20_000), "none"), 10**9)
        for first in range(1, 400, 40):
            spooled.add(MessageBatch(b'{"a":"%1000d"}\n' % first * 40, 40, 40, first))
        spooled.end_transaction()
        assert [each.counts["own"] for each in spooled.transactions()] == [160, 160, 80]


def test_spooled_batches_outlast_a_lost_answer_and_end_with_the_dead_letters(rig, proxy):
    rig.configure(feeds={"orders": {"partial_load": True, "dead_letter": True}})
    rig.put(key := "inbox/orders/a.jsonl", body := lines(1000) + b"{oops}\n")
    # With no way to spool or read back plain messages, only Kafka's batches can have carried them.
    only_batches = {"pipeline.spool.Spool.add_batch": None, "pipeline.spool.Spool.batches": None}
    rig.run_once(**patched(small_transactions=True, lost_answers=[2], constants=only_batches))

    receipt = assert_arrived_once(rig, key, body, "partial", good=lines(1000))
    assert [letter.headers["jsondrop.id"] for letter in rig.messages("orders.dead")] == [
        f"{receipt['file_id']}:1001"
    ]
    assert fresh_reads(proxy, key) == 1
