"""Finding out about topics, and creating the missing ones."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import NoError, TopicAlreadyExistsError, UnknownTopicOrPartitionError, for_code
from aiokafka.partitioner import murmur2

from jsondrop.kafka.connection import Cluster, kafka_step

FACTS_LAST_SECONDS = 60
# A batch's header, and the lengths and deltas of one record with two headers.
FRAMING_BYTES = 96


@dataclass(frozen=True)
class TopicFacts:
    name: str
    partitions: int
    max_batch_bytes: int
    cleanup_policy: str

    @property
    def max_message_bytes(self) -> int:
        """Key, value and headers together."""
        return self.max_batch_bytes - FRAMING_BYTES


def partition_of(key: bytes, partitions: int) -> int:
    """The Java client's choice."""
    return int(murmur2(key) & 0x7FFFFFFF) % partitions


class Topics:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._known: dict[str, tuple[float, TopicFacts]] = {}
        self._locks: dict[str, asyncio.Lock] = {}

    async def describe(self, topic: str) -> TopicFacts | None:
        """Always asks the cluster, and creates nothing."""
        async with self._cluster.client(AIOKafkaAdminClient) as admin, kafka_step(f"describe {topic}"):
            return await _describe(admin, topic)

    async def ensure(
        self, topic: str, partitions: int | None = None, configs: Mapping[str, object] | None = None
    ) -> TopicFacts:
        """Creates the topic if it is missing. The answer may be a minute old."""
        async with self._locks.setdefault(topic, asyncio.Lock()):
            good_until, facts = self._known.get(topic, (0, None))
            if not facts or time.monotonic() > good_until:
                facts = await self.describe(topic) or await self._create(topic, partitions, configs or {})
                self._known[topic] = (time.monotonic() + FACTS_LAST_SECONDS, facts)
            return facts

    def forget(self, topic: str) -> None:
        self._known.pop(topic, None)

    async def may_create(self, topic: str) -> None:
        """Raises Unavailable if the cluster would refuse."""
        async with self._cluster.client(AIOKafkaAdminClient) as admin, kafka_step(f"create {topic}"):
            await self._request_creation(admin, topic, None, {}, validate_only=True)

    async def _create(self, topic: str, partitions: int | None, configs: Mapping[str, object]) -> TopicFacts:
        async with self._cluster.client(AIOKafkaAdminClient) as admin, kafka_step(f"create {topic}"):
            await self._request_creation(admin, topic, partitions, configs, validate_only=False)
            while not (facts := await _describe(admin, topic)):
                await asyncio.sleep(0.02)  # brokers learn of it a moment after the controller
            return facts

    async def _request_creation(
        self,
        admin: Any,
        topic: str,
        partitions: int | None,
        configs: Mapping[str, object],
        validate_only: bool,
    ) -> None:
        wanted = self._cluster.settings.topics
        new = NewTopic(
            topic,
            partitions or wanted.partitions,
            wanted.replication_factor or -1,
            replica_assignments=None if wanted.replication_factor else {},
            topic_configs={name: str(value) for name, value in configs.items()},
        )
        response = await admin.create_topics([new], validate_only=validate_only)
        _, code, message = response.topic_errors[0]
        if for_code(code) not in (NoError, TopicAlreadyExistsError):
            raise for_code(code)(message)


async def _describe(admin: Any, topic: str) -> TopicFacts | None:
    # Configs come first: asking for a missing topic's metadata may make the broker create it wrongly.
    [response] = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)])
    code, message, _, _, entries = response.resources[0]
    if for_code(code) is UnknownTopicOrPartitionError:
        return None
    if for_code(code) is not NoError:
        raise for_code(code)(f"{message or topic} (DescribeConfigs)")
    configs = {entry[0]: entry[1] for entry in entries}
    [metadata] = await admin.describe_topics([topic])
    if not metadata["partitions"]:
        return None
    return TopicFacts(
        topic, len(metadata["partitions"]), int(configs["max.message.bytes"]), configs["cleanup.policy"]
    )
