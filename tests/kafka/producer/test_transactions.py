"""Transactions on a real broker, where aiokafka alone would lose or repeat records."""

import asyncio
import gc
import random
import struct

import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.conn import AIOKafkaConnection, CloseReason
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.transaction import EndTxnRequest

from jsondrop.encode.records import bare_bodies, message_bodies
from jsondrop.kafka import connection
from jsondrop.kafka.group import join_group
from jsondrop.kafka.producer import transactions
from jsondrop.kafka.producer.batches import Batcher
from jsondrop.kafka.producer.sender import Outgoing, Sender
from jsondrop.kafka.producer.transactions import TransactionalProducer
from jsondrop.kafka.reader import TopicReader
from jsondrop.kafka.topics import TopicFacts, Topics
from jsondrop.model.errors import Unavailable
from jsondrop.model.messages import MessageBatch
from tests.support.guarded import deny, log_in

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]


@pytest.fixture
def make_topic(rig, cluster_of):
    return lambda name="orders", configs=None: Topics(cluster_of()).ensure(rig.topic(name), 1, configs)


async def add(transaction, topic, *values, key=None):
    return await transaction.add(topic, 0, [key] * len(values), values)


async def commit(producer, topic, *values, **options):
    transaction = await producer.begin()
    await add(transaction, topic, *values, **options)
    await transaction.commit()


async def read(cluster, topic):
    async with TopicReader(cluster, topic) as reader:
        return [record.value async for records in reader.to_end() for record in records]


def values(rig, topic="orders", isolation="read_committed"):
    return [message.value for message in rig.messages(topic, isolation)]


async def stored_batches(cluster, topic):
    """Each batch's attributes and record count, straight from the broker's bytes."""
    async with cluster.client(AIOKafkaConsumer) as consumer:
        request = FetchRequest(10, 1, 1 << 20, 0, [(topic.name, [(0, 0, 1 << 20)])])
        [(_, [partition])] = (await consumer._client.send(1, request)).topics
    data, at, batches = partition[-1], 0, []
    while at < len(data):
        length, attributes, count = struct.unpack_from(">8xi9xh34xi", data, at)
        batches.append((attributes, count))
        at += 12 + length
    return batches


async def test_a_failed_send_fails_the_commit(rig, make_topic, open_producer):
    roomy, tight = await make_topic(), await make_topic("tight", {"max.message.bytes": 1000})
    transaction = await (await open_producer()).begin()
    await add(transaction, roomy, b"progress")
    await add(transaction, TopicFacts(tight.name, 1, 1 << 20, "delete"), random.randbytes(2000))
    with pytest.raises(Unavailable, match="MessageSizeTooLarge"):
        await transaction.commit()
    await commit(await open_producer(), roomy, b"next")
    assert values(rig) == [b"next"]


async def test_after_a_denied_topic_no_later_commit_carries_the_transactions_records(
    broker, rig, make_topic, open_producer
):
    allowed, denied = await make_topic(), await make_topic("denied")
    log_in(rig, broker)
    deny(rig, denied.name)
    producer = await open_producer()
    for topic in (allowed, denied):
        await producer._producer.partitions_for(topic.name)  # so that both join the transaction at once
    transaction = await producer.begin()
    await add(transaction, allowed, b"progress")
    await add(transaction, denied, b"message")
    with pytest.raises(Unavailable, match="TopicAuthorizationFailed"):
        await transaction.commit()
    with pytest.raises(Unavailable):
        await producer.begin()
    await commit(await open_producer(), allowed, b"next")
    assert values(rig, isolation="read_uncommitted") == [b"next"]


@pytest.mark.parametrize("step", ["begin", "send", "commit"])
async def test_a_fenced_producer_commits_nothing(rig, make_topic, open_producer, step):
    topic, former = await make_topic(), await open_producer()
    transaction = await former.begin()
    if step != "begin":
        await add(transaction, topic, b"early")
        await transaction.flush()
    successor = await open_producer()
    with pytest.raises(Unavailable):
        if step != "commit":
            await add(transaction, topic, b"late")
        await transaction.commit()
    with pytest.raises(Unavailable, match="ProducerFenced" if step != "send" else None):
        await commit(former, topic, b"again")
    await commit(successor, topic, b"successor")
    assert values(rig) == [b"successor"]


@pytest.mark.parametrize("arrives", [True, False])
async def test_an_unanswered_commit_is_finished_and_no_other_follows_under_its_epoch(
    rig, make_topic, open_producer, monkeypatch, arrives
):
    topic, producer, commits = await make_topic(), await open_producer(), []

    def send(self, request, real=AIOKafkaConnection.send, **options):
        if not isinstance(request, EndTxnRequest) or commits:
            return real(self, request, **options)
        commits.append(request)
        if not arrives:
            self.close(CloseReason.CONNECTION_BROKEN)
        answer = real(self, request, **options)
        self.close(CloseReason.CONNECTION_BROKEN)
        return answer

    monkeypatch.setattr(AIOKafkaConnection, "send", send)
    for value in (b"in doubt", b"next"):
        with pytest.raises(Unavailable, match="the commit got no answer"):
            await commit(producer, topic, value)
    await open_producer()  # it would abort what is still open
    assert values(rig) == values(rig, isolation="read_uncommitted") == [b"in doubt"]


async def test_a_failed_assertion_is_not_called_fencing(make_topic, open_producer):
    topic, transaction = await make_topic(), await (await open_producer()).begin()
    await transaction.add(topic, 5, [None], [b"nowhere"])
    with pytest.raises(Unavailable, match=r"unexpected AssertionError\('Unrecognized partition") as failure:
        await transaction.commit()
    assert failure.value.dependency == "internal"


async def test_a_failure_is_raised_once_and_not_also_logged(
    rig, cluster_of, make_topic, open_producer, caplog
):
    topics = [await make_topic(), await make_topic("other")]

    async def fail():
        former = await TransactionalProducer.open(cluster_of(), rig.name)
        transaction = await former.begin()
        await open_producer()
        with pytest.raises(Unavailable):
            for topic in topics:
                await add(transaction, topic, b"late")
            await transaction.commit()
        await former.aclose()

    await fail()
    await asyncio.sleep(0.1)
    gc.collect()
    assert [record.msg for record in caplog.records if record.name == "asyncio"] == []


async def test_reading_to_the_end_waits_for_what_lies_behind_an_open_transaction(
    rig, cluster_of, make_topic, open_producer
):
    topic = await make_topic()
    transaction = await (await open_producer()).begin()
    await add(transaction, topic, b"aborted")
    await transaction.flush()
    sender = Sender(cluster_of())
    await sender.send(topic.name, [Outgoing(0, None, b"behind")])
    await sender.close()
    reading = asyncio.create_task(read(cluster_of(), topic))
    assert not (await asyncio.wait([reading], timeout=1))[0]
    await open_producer()
    assert await reading == [b"behind"]


async def test_a_compacted_topic_is_read_past_its_emptied_control_batches(
    rig, cluster_of, make_topic, open_producer
):
    eager = {"segment.ms": 100, "delete.retention.ms": 1, "min.cleanable.dirty.ratio": 0}
    topic = await make_topic(configs={"cleanup.policy": "compact", **eager})
    # Compaction keeps a producer's last batch even when it is empty. Here that is the abort by a takeover.
    crashed = await TransactionalProducer.open(cluster_of(), f"{topic.name}.former")
    transaction = await crashed.begin()
    await add(transaction, topic, b"aborted", key=b"key")
    await transaction.flush()
    await crashed.aclose()
    await (await TransactionalProducer.open(cluster_of(), f"{topic.name}.former")).aclose()
    producer, is_control = await open_producer(), 0x20
    async with asyncio.timeout(80):
        while not any(
            kind & is_control and not count for kind, count in await stored_batches(cluster_of(), topic)
        ):
            await commit(producer, topic, b"new", key=b"key")
            await asyncio.sleep(0.3)
    assert set(await read(cluster_of(), topic)) == {b"new"}
    async with asyncio.timeout(60), join_group(cluster_of(), rig.name, topic.name) as member:
        while not (records := await member.poll()):
            pass
    assert {record.value for record in records} == {b"new"}


async def test_a_producer_wears_out_before_its_sequence_numbers_overflow(make_topic, open_producer):
    topic, producer = await make_topic(), await open_producer()
    await commit(producer, topic, b"1", b"2")
    assert not producer.worn_out
    transaction = await producer.begin()
    transaction.records = transactions.RECORDS_PER_PRODUCER - 2
    assert producer.worn_out
    # No transaction holds anywhere near the rest of the range.
    assert transactions.RECORDS_PER_PRODUCER <= 2**30


@pytest.mark.parametrize("codec", CODECS)
async def test_each_compression_is_used_and_keeps_within_a_low_limit(
    rig, cluster_of, make_topic, open_producer, codec
):
    topic, noise = await make_topic(configs={"max.message.bytes": 2000}), random.Random(1)
    producer, room = await open_producer(compression=codec), topic.max_message_bytes
    await commit(producer, topic, b"a" * 500)
    assert (await stored_batches(cluster_of(), topic))[0][0] & 7 == CODECS.index(codec)

    # Nothing here compresses, and some records are exactly at the limit.
    sent = [noise.randbytes(size) for size in (*range(1, room, 37), room, 5, room, room)]
    await commit(producer, topic, *sent)
    source, file_id, transaction = (
        noise.randbytes(500).hex(),
        noise.randbytes(10).hex(),
        await producer.begin(),
    )
    sent.append(noise.randbytes(room - 200 - len(f"jsondrop.source{source}jsondrop.id{file_id}:123")))
    batch = MessageBatch(b"{}\n", 1, 1, 123, keys=[noise.randbytes(200)], values=sent[-1:])
    batches = Batcher(codec)
    batches.add(topic, 0, message_bodies(batch, source, file_id))
    await transaction.add_batches(batches)
    await transaction.commit()
    assert await read(cluster_of(), topic) == [b"a" * 500, *sent]


async def test_a_position_is_the_offset_after_its_record_across_batches(rig, make_topic, open_producer):
    topic = await make_topic(configs={"max.message.bytes": 2000})
    transaction = await (await open_producer()).begin()
    positions = [await add(transaction, topic, *[b"x" * 300] * count) for count in (1, 12, 3)]
    await transaction.commit()
    assert [position.offset for position in positions] == [1, 13, 16]


async def test_batches_built_beforehand_keep_their_order_and_can_be_sent_again(
    rig, make_topic, open_producer
):
    topic = await make_topic(configs={"max.message.bytes": 2000})
    own = [random.Random(n).randbytes(200).ljust(300) for n in range(12)]
    batches = Batcher("snappy")
    batches.add(topic, 0, bare_bodies([None] * 12, own))
    assert batches.sealed and batches.open
    producer = await open_producer()
    for start in (0, 15):
        transaction = await producer.begin()
        ends = [await add(transaction, topic, b"before"), *(await transaction.add_batches(batches)).values()]
        ends.append(await add(transaction, topic, b"after"))
        await transaction.commit()
        assert [end.offset - start for end in ends] == [1, 13, 14]
    assert values(rig) == [b"before", *own, b"after"] * 2


async def test_a_silent_broker_hangs_neither_a_commit_nor_the_close(
    broker, rig, make_topic, open_producer, monkeypatch
):
    topic, tasks_before = await make_topic(), asyncio.all_tasks()
    producer = await open_producer()
    transaction = await producer.begin()
    await add(transaction, topic, b"in doubt")
    await transaction.flush()
    broker.freeze()
    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="did not answer in time"):
        patch.setattr(connection, "STEP_SECONDS", 0.5)
        await transaction.commit()
    await asyncio.wait_for(producer.aclose(), 20)
    await asyncio.sleep(0)
    # Nothing is left that could send the commit again later.
    assert asyncio.all_tasks() <= tasks_before
