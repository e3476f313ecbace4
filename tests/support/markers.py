"""Tears an open transaction on a test's own broker, as a coordinator can that restarts in mid-commit."""

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Boolean, CompactArray, CompactString, Int16, Int32, Int64, Schema

from jsondrop.config.deployment.kafka import Kafka
from jsondrop.kafka.connection import Cluster
from jsondrop.kafka.reader import TopicReader
from jsondrop.kafka.topics import Topics


def _each(*members):
    return CompactArray(*members, tagged_fields=())


_NAME = ("name", CompactString("utf-8"))


class _Answer(Response):
    API_KEY, API_VERSION = 27, 1
    _TOPICS = _each(_NAME, ("partitions", _each(("index", Int32), ("error", Int16))))
    SCHEMA = Schema(("markers", _each(("producer", Int64), ("topics", _TOPICS))), tagged_fields=())


class _Version1(RequestStruct):
    API_KEY, API_VERSION, RESPONSE_TYPE = 27, 1, _Answer
    _MARKERS = _each(
        *(("producer", Int64), ("epoch", Int16), ("commit", Boolean)),
        *(("topics", _each(_NAME, ("partitions", CompactArray(Int32)))), ("coordinator_epoch", Int32)),
    )
    SCHEMA = Schema(("markers", _MARKERS), tagged_fields=())


class _WriteTxnMarkers(Request[_Version1]):
    API_KEY = 27

    def __init__(self, marker):
        self._marker = marker

    def build(self, version):
        return version([self._marker])


async def commit_only_in(rig, partition, places):
    """Of the transaction that is open in this partition of the ledger. `places` has partitions by topic."""
    cluster = Cluster(Kafka(bootstrap_servers=rig.addresses.bootstrap_servers))
    ledger = await Topics(cluster).describe(rig.topic("ledger"))
    async with TopicReader(cluster, ledger, [partition]) as reader:
        end = (await reader.ends())[partition]
        batches = [batch async for batch in reader.stored(partition, 0, end, stable_end=0)]
        assert not batches[-1].is_marker
        [marker] = [batch for batch in batches if batch.is_marker][-1].records()
        topics = [(rig.topic(name), list(numbers)) for name, numbers in places.items()]
        request = batches[-1].producer_id, batches[-1].epoch, True, topics, int.from_bytes(marker.value[2:6])
        answer = await cluster.brokers.ask(_WriteTxnMarkers(request))
    assert {error for _, errors in answer.markers[0][1] for _, error in errors} == {0}
