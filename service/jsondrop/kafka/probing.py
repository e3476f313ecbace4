"""Asks what a client may do, with requests that can change nothing.

A broker checks the permission before it looks at anything else. So each request names a partition, member or
producer that does not exist, and any answer but a denial shows that the permission is there.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaProducer, errors
from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.protocol.admin import DescribeConfigsRequest
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.group import HeartbeatRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.protocol.transaction import EndTxnRequest

from jsondrop.kafka.connection import Cluster, kafka_step

_NO_PARTITION = 2**31 - 1
_NO_PRODUCER = 2**63 - 1
_NO_MEMBER = "jsondrop-check"


class ClusterProbe:
    def __init__(self, client: Any) -> None:
        self._client = client
        self.brokers = {broker.nodeId: f"{broker.host}:{broker.port}" for broker in client.cluster.brokers()}
        """The addresses that they advertise."""
        self._node = min(self.brokers)

    async def reaches(self, node: int) -> bool:
        async with kafka_step(f"reach {self.brokers[node]}"):
            return bool(await self._client.ready(node))

    async def may_write(self, topic: str) -> bool:
        response = await self._ask(ProduceRequest(None, 1, 5000, [(topic, [(_NO_PARTITION, b"")])]))
        return bool(_code_of_partition(response) != errors.TopicAuthorizationFailedError.errno)

    async def may_read(self, topic: str) -> bool:
        response = await self._ask(FetchRequest(0, 0, 1, 0, [(topic, [(_NO_PARTITION, 0, 1)])]))
        return bool(_code_of_partition(response) != errors.TopicAuthorizationFailedError.errno)

    async def may_join(self, group: str) -> bool:
        response = await self._ask(HeartbeatRequest(group, -1, _NO_MEMBER))
        return bool(response.error_code != errors.GroupAuthorizationFailedError.errno)

    async def may_transact(self, transactional_id: str) -> bool:
        # Asking for a producer id, as a producer does, would fence the running owner.
        response = await self._ask(EndTxnRequest(transactional_id, _NO_PRODUCER, 0, False))
        return bool(response.error_code != errors.TransactionalIdAuthorizationFailed.errno)

    async def sees(self, topic: str) -> bool:
        response = await self._ask(MetadataRequest([topic], allow_auto_topic_creation=False))
        return not response.topics[0][0]

    async def broker_settings(self) -> dict[str, str] | None:
        """None if the broker does not tell."""
        resource = (ConfigResourceType.BROKER, str(self._node), None)
        code, _, _, _, entries = (await self._ask(DescribeConfigsRequest([resource]))).resources[0]
        return None if code else {entry[0]: entry[1] for entry in entries}

    async def _ask(self, request: Any) -> Any:
        async with kafka_step(f"ask {self.brokers[self._node]}"):
            return await self._client.send(self._node, request)


def _code_of_partition(response: Any) -> Any:
    [(_topic, [(_partition, code, *_)])] = response.topics
    return code


@asynccontextmanager
async def open_probe(cluster: Cluster) -> AsyncIterator[ClusterProbe]:
    async with cluster.client(AIOKafkaProducer) as producer:
        yield ClusterProbe(producer.client)
