"""Creating and describing topics, and choosing partitions."""

import asyncio
import random
import resource

import pytest
from confluent_kafka import Producer

from jsondrop.kafka import connection
from jsondrop.kafka.topics import TopicFacts, Topics, partition_of, partitions_of
from jsondrop.model.errors import Unavailable


async def test_workers_that_create_a_topic_together_all_get_it(rig, cluster_of):
    name, configs = rig.topic("new"), {"max.message.bytes": 5000, "cleanup.policy": "compact"}
    made = await asyncio.gather(*(Topics(cluster_of()).ensure(name, 3, configs) for _ in range(3)))
    facts = TopicFacts(
        name, 3, 5000, "compact", id=made[0].id, most_lead_ms=3_600_000, compression="producer"
    )
    assert made == [facts] * 3


async def test_a_refused_creation_names_its_cause(rig, cluster_of):
    topics = Topics(cluster_of(topics={"replication_factor": 3}))
    with pytest.raises(Unavailable, match="InvalidReplicationFactor"):
        await topics.ensure(rig.topic("new"))


async def test_a_look_at_a_missing_topic_does_not_make_the_broker_create_it(broker, rig, cluster_of):
    topics, name = Topics(cluster_of()), rig.topic("ledger")
    assert await topics.describe(name) is None
    assert (await topics.ensure(name, 3, {"cleanup.policy": "compact"})).cleanup_policy == "compact"


async def test_a_producer_does_not_make_the_broker_create_a_topic(broker, rig, open_producer, monkeypatch):
    transaction = await (await open_producer()).begin()
    await transaction.add(TopicFacts(rig.topic("deleted"), 1, 1 << 20, "delete"), 0, [None], [b"1"])
    monkeypatch.setattr(connection, "STEP_SECONDS", 1)
    with pytest.raises(Unavailable):
        await transaction.commit()
    assert rig.topic("deleted") not in rig.admin.list_topics(timeout=30).topics


async def test_too_many_open_files_is_named_and_no_broker_is_blamed(rig, cluster_of):
    cluster, limits = cluster_of(), resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        with pytest.raises(Unavailable, match="too many open files") as failure:
            await cluster.ping()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert (failure.value.dependency, cluster.brokers.faults) == ("internal", {})
    await cluster.ping()


def test_keys_go_where_librdkafkas_murmur2_sends_them(rig):
    topic, noise = rig.create_topic("keyed", partitions=7), random.Random(1)
    producer = Producer(
        {"bootstrap.servers": rig.addresses.bootstrap_servers, "partitioner": "murmur2_random"}
    )
    keys = [b"", "é€😀".encode(), *(noise.randbytes(1 + n % 40) for n in range(500))]
    for key in keys:
        producer.produce(topic, b"{}", key)
    assert producer.flush(60) == 0
    homes = {message.key: message.partition for message in rig.messages(topic)}
    assert homes == {key: partition_of(key, 7) for key in keys}
    assert [homes[key] for key in keys] == partitions_of(keys, 7)
