"""A transaction is committed in only some partitions, and its worker dies. The successor completes it."""

import asyncio
import json
import random
from contextlib import aclosing, closing

import pytest
from aiokafka import AIOKafkaProducer
from confluent_kafka import TopicPartition

from jsondrop.config.deployment.kafka import Kafka
from jsondrop.kafka import reader as topic_reader
from jsondrop.kafka.connection import Cluster
from jsondrop.kafka.producer.sender import Outgoing, Sender
from jsondrop.kafka.producer.transactions import TransactionalProducer
from jsondrop.kafka.reader import TopicReader
from jsondrop.kafka.topics import Topics
from jsondrop.ledger.index import LedgerIndex
from jsondrop.ledger.repair import load_repaired
from tests.support.deliveries import key_on, lines, moved
from tests.support.guarded import deny, lift_denials, log_in
from tests.support.markers import commit_only_in
from tests.support.patched import patched, wait_for_halt

ALL = (0, 1, 2)
LONG, SHORT = 2500, 12
# By work partition: the feed, the file's records, the transaction that is torn, and where it is committed.
TEARS = [
    ("orders", LONG, 2, {"ledger": [0]}),
    ("orders", LONG, 2, {"orders": ALL}),
    ("keyed", LONG, 2, {"ledger": [2], "keyed": [0]}),
    ("keyed", SHORT, 1, {"keyed": [1]}),
    ("keyed", SHORT, 1, {"ledger": [4]}),
    ("keyed", SHORT, 1, {"keyed": ALL, "receipts": [5]}),
    ("orders", SHORT, 1, {"ledger": [6], "orders": ALL}),
    ("orders", SHORT, 1, {"receipts": [7]}),
    ("keyed", LONG, 2, {}),
    ("orders", SHORT, 1, {}),
]
TORN = [number for number, (*_, places) in enumerate(TEARS) if places]
KEYS = [key_on(number, len(TEARS), f"inbox/{feed}/file") for number, (feed, *_) in enumerate(TEARS)]
REPAIRED = "repaired a torn transaction"


def cluster_of(rig):
    return Cluster(Kafka.model_validate(rig.config["kafka"]))


async def tear_and_kill(rig, times="CreateTime"):
    kafka = {"session_timeout": "3s", "topics": {"partitions": len(TEARS)}}
    keyed = {"key": "n", "timestamp": {"path": "n", "format": "epoch_s"}}
    rig.configure({"orders": {}, "keyed": keyed}, kafka=kafka)
    rig.create_topic(
        "keyed", 3, {"compression.type": "zstd", "message.timestamp.type": times, "retention.ms": "-1"}
    )
    for key, (_, count, *_) in zip(KEYS, TEARS, strict=True):
        rig.put(key, lines(count))
    halts = {key: f"before commit {commit}" for key, (_, _, commit, _) in zip(KEYS, TEARS, strict=True)}
    service = rig.start(**patched(small_transactions=True, halts=halts))
    for key in KEYS:
        wait_for_halt(service, key)
    service.kill()
    for number in TORN:
        await commit_only_in(rig, number, TEARS[number][-1])


def assert_each_once(rig, place=moved):
    receipts, messages = rig.receipts(), rig.messages("orders") + rig.messages("keyed")
    for key, (feed, count, _, places) in zip(KEYS, TEARS, strict=True):
        [receipt] = [each for each in receipts if each["source"] == rig.uri(key)]
        own = [each for each in messages if each.headers["jsondrop.source"] == rig.uri(key)]
        assert sorted(each.value for each in own) == sorted(lines(count).splitlines()), key
        assert own == sorted(own, key=lambda each: (each.partition, each.json["n"])), key
        for each in own:
            assert each.headers["jsondrop.id"] == f"{receipt['file_id']}:{each.json['n']}"
            assert each.key == (b"%d" % each.json["n"] if feed == "keyed" else None)
        # A receipt that was out before its messages were sent again cannot be mended.
        if "receipts" not in places or feed in places:
            ends = {str(each.partition): each.offset + 1 for each in own}
            assert receipt["end_offsets"] == receipt["topics"][rig.topic(feed)]["end_offsets"] == ends, key
    assert rig.keys() == sorted(map(place, KEYS))


async def test_each_tear_is_repaired_once_even_behind_a_transaction_that_stays_open(broker, rig):
    cluster = cluster_of(rig)
    orders = await Topics(cluster).ensure(rig.topic("orders"), 3)
    async with aclosing(await TransactionalProducer.open(cluster, rig.name)) as stranger:
        transaction = await stranger.begin()
        for number in ALL:
            await transaction.add(orders, number, [None], [b"never committed"])
        await transaction.flush()
    await tear_and_kill(rig)
    successor = rig.run_once(timeout=40)
    await (await TransactionalProducer.open(cluster, rig.name)).aclose()

    assert_each_once(rig)
    assert successor.output().count(REPAIRED) == len(TORN)
    assert all(each.timestamp == 1000 * each.json["n"] for each in rig.messages("keyed"))


async def test_a_repair_that_is_aborted_or_torn_in_turn_is_completed(broker, rig):
    rig.create_topic("orders", 3)
    rig.configure(storage={"after": "keep"})
    await tear_and_kill(rig)
    second = rig.start(wait=False, **patched(halted_repairs=True))
    for number in TORN:
        wait_for_halt(second, f"repair {number}")
    second.kill()
    for number, places in {0: {"orders": ALL}, 2: {"ledger": [2]}, 3: {"keyed": [0]}}.items():
        await commit_only_in(rig, number, places)
    rig.run_once()

    assert_each_once(rig, place=str)


def test_a_resize_repairs_before_it_locks(broker, rig):
    rig.create_topic("orders", 3)
    asyncio.run(tear_and_kill(rig, "LogAppendTime"))
    resized = rig.command("resize", "--partitions", "11")
    assert resized.returncode == 0, resized.stderr
    rig.run_once()

    assert_each_once(rig)


class Owner:
    """Writes as a worker does, with no files: transaction N has the message N and the entry N."""

    async def start(self, rig, **options):
        self.rig, self.cluster = rig, cluster_of(rig)
        self.ledger, self.receipts, self.orders, self.others = [
            await Topics(self.cluster).ensure(rig.topic(name), 1)
            for name in ("ledger", "receipts", "orders", "others")
        ]
        client = await self.cluster.connect(AIOKafkaProducer, transactional_id=rig.name, **options)
        self.producer = TransactionalProducer(self.cluster, client)
        transaction = await self.producer.begin()
        session = {"id": "former", "open": True, "partitions": 1}
        await transaction.add(self.ledger, 0, [b""], [json.dumps(session).encode()])
        await transaction.commit()
        await (await self.write(1)).commit()
        return self

    async def write(self, number, *, whole=True):
        transaction = await self.producer.begin()
        for topic in (self.orders, self.others):
            await transaction.add(topic, 0, [None], [b"%d" % number])
        await transaction.flush()
        await transaction.add(self.ledger, 0, [b"%d" % number], [b'{"version":1,"keep_until":1}'])
        if whole:
            await transaction.add_manifest(self.ledger, 0)
        await transaction.flush()
        return transaction

    async def succeed(self):
        """Gives the entries that the successor finds."""
        await self.producer.aclose()
        cluster = cluster_of(self.rig)
        async with aclosing(await TransactionalProducer.open(cluster, self.rig.name)) as producer:
            with closing(LedgerIndex(self.rig.folder)) as index:
                await load_repaired(index, cluster, producer, self.ledger, 0, self.receipts)
                return [int(key) for key, _ in index.stored()]

    def cut(self, name, offset):
        [done] = self.rig.admin.delete_records([TopicPartition(self.rig.topic(name), 0, offset)]).values()
        done.result(30)


async def test_a_tear_that_the_timeout_made_is_repaired_and_then_left_alone(broker, rig):
    owner = await Owner().start(rig, transaction_timeout_ms=3000)
    await owner.write(2)
    await commit_only_in(rig, 0, {"others": [0]})
    async with TopicReader(owner.cluster, owner.ledger) as reader:
        while await reader.ends(stable=True) != await reader.ends():
            await asyncio.sleep(0.2)

    assert await owner.succeed() == await owner.succeed() == [1, 2]
    assert rig.records("orders") == rig.records("others") == [1, 2]
    assert rig.records("orders", "read_uncommitted") == [1, 2, 2]


@pytest.mark.parametrize("gone", [False, True])
async def test_an_aborted_transaction_is_not_taken_for_part_of_the_one_before(broker, rig, gone):
    owner = await Owner().start(rig)
    await owner.write(2, whole=False)
    if gone:
        owner.cut("orders", 1)
    assert await owner.succeed() == [1]
    assert (rig.records("orders"), rig.records("others")) == ([] if gone else [1], [1])


@pytest.mark.parametrize("gone", [False, True])
async def test_an_ordinary_abort_costs_one_fetch_of_a_large_partition(broker, rig, monkeypatch, gone):
    owner, large = await Owner().start(rig), [random.Random(1).randbytes(600_000)] * 4
    transaction = await owner.producer.begin()
    await transaction.add(owner.orders, 0, [None] * 4, large)
    await transaction.flush()
    await transaction.add(owner.ledger, 0, [b"2"], [b'{"version":1,"keep_until":1}'])
    await transaction.add_manifest(owner.ledger, 0)
    await transaction.commit()
    stranger = Sender(owner.cluster)
    await stranger.send(owner.orders.name, [Outgoing(0, None, value) for value in large])
    await stranger.close()
    await owner.write(3, whole=False)
    if gone:
        owner.cut("orders", 7)
    sizes, split = [], topic_reader.split_fetch
    monkeypatch.setattr(
        topic_reader,
        "split_fetch",
        lambda answer, **how: sizes.append(len(answer[-1])) or split(answer, **how),
    )

    assert await owner.succeed() == [1, 2]
    assert sum(size > 500_000 for size in sizes) == (0 if gone else 1)


@pytest.mark.parametrize(("committed", "entries"), [("ledger", [1, 2]), ("others", [1])])
async def test_a_tear_with_a_part_gone_is_told_and_no_entry_is_committed_without_its_messages(
    broker, rig, caplog, committed, entries
):
    owner = await Owner().start(rig)
    await owner.write(2)
    await commit_only_in(rig, 0, {committed: [0]})
    await (await TransactionalProducer.open(owner.cluster, rig.name)).aclose()
    if committed == "ledger":
        rig.admin.delete_topics([owner.orders.name])[owner.orders.name].result(30)
        rig.wait_until(lambda: owner.orders.name not in rig.admin.list_topics(timeout=30).topics)
    else:
        owner.cut("orders", 3)
    assert await owner.succeed() == entries
    assert rig.records("others") == [1, 2]
    assert "a transaction was torn, and some of it cannot be read" in caplog.text


async def test_a_successor_that_may_not_read_a_topic_says_so_once_and_goes_on(broker, rig, caplog):
    owner = await Owner().start(rig)
    await owner.write(2)
    log_in(rig, broker)
    deny(rig, rig.topic("orders"), "READ")
    deny(rig, rig.topic("others"), "ALL")
    assert await owner.succeed() == await owner.succeed() == [1]
    assert caplog.text.count("Read on a topic is denied") == 2
    assert f"Read on the topic {rig.topic('orders')} is denied" in rig.command("check").stdout
    lift_denials(rig)
