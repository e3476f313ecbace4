"""Finding out about topics, and creating the missing ones."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from aiokafka import errors
from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.protocol.admin import CreatePartitionsRequest, DeleteTopicsRequest, DescribeConfigsRequest
from murmurhash2 import murmurhash2

from jsondrop.kafka.connection import Cluster
from jsondrop.kafka.creation import REPLICAS, Configs, Creation
from jsondrop.kafka.internals.topic_ids import TopicIdRequest, id_in
from jsondrop.model import counted

FACTS_LAST_SECONDS = 60
# A batch's header, and the lengths and deltas of one record with two headers.
FRAMING_BYTES = 96
WEAK_TOPIC_ADVICE = (
    "The loss of one broker could lose records or publish files twice. "
    "Use 3 replicas, min.insync.replicas=2 and unclean.leader.election.enable=false."
)

_USUAL_BATCH_BYTES = 1_048_588
_KAFKAS_SEED = 0x9747B28C
_NO_LIMIT_MS = 2**63 - 1
_CHANGE_MS = 10_000
_TIME_TO_SEND_MS = 30_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TopicFacts:
    name: str
    partitions: int
    max_batch_bytes: int
    cleanup_policy: str
    weakness: str = ""
    """Why the loss of one broker could lose its records, if this cluster could do better."""
    id: str | None = None
    most_age_ms: int | None = None
    most_lead_ms: int | None = None
    """How far a timestamp may lie behind the broker's clock, and ahead of it."""
    retention_ms: int | None = None
    """None if it deletes nothing for the age of its timestamp."""
    overwrites_times: bool = False
    compression: str = ""
    """Its `compression.type`. Unless that is `producer` or a batch's own, the broker packs the batch anew."""

    @property
    def max_message_bytes(self) -> int:
        """Key, value and headers together."""
        return self.max_batch_bytes - FRAMING_BYTES

    def why_refuses(self, oldest: int, newest: int) -> str | None:
        """What to do about it, if messages of these times would be refused now."""
        now, age, lead = int(time.time() * 1000), self.most_age_ms, self.most_lead_ms
        if age is not None and oldest < now - age + min(age // 20, _TIME_TO_SEND_MS):
            problem, side, needed = "have grown too old for", "before", now - oldest
        elif lead is not None and newest > now + lead:
            problem, side, needed = "are too far ahead for", "after", newest - now
        else:
            return None
        return (
            f"the file's timestamps {problem} {self.name}; it goes on by itself once that topic's "
            f"message.timestamp.{side}.max.ms is raised well above {needed}"
        )


def partition_of(key: bytes, partitions: int) -> int:
    """The Java client's choice."""
    return int(murmurhash2(key, _KAFKAS_SEED) & 0x7FFFFFFF) % partitions


def partitions_of(keys: Iterable[bytes], partitions: int) -> list[int]:
    """The same for many keys, with no call for each."""
    return [(murmurhash2(key, _KAFKAS_SEED) & 0x7FFFFFFF) % partitions for key in keys]


class Topics:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._brokers = cluster.brokers
        self._known: dict[str, tuple[float, TopicFacts]] = {}
        self._locks: dict[str, asyncio.Lock] = {}

    async def describe(self, topic: str) -> TopicFacts | None:
        """Always asks the cluster, and creates nothing."""
        async with self._cluster.step(f"describe {topic}"):
            request = DescribeConfigsRequest([(ConfigResourceType.TOPIC, topic, None)])
            code, message, _, _, entries = (await self._brokers.ask(request)).resources[0]
            if code == errors.UnknownTopicOrPartitionError.errno:
                return None
            if code:
                raise errors.for_code(code)(f"{message or topic} (DescribeConfigs)")
            partitions = (await self._brokers.metadata(topic)).topics[0][-1]
            topic_id = id_in(await self._brokers.ask(TopicIdRequest(topic)))
        if not partitions:
            return None
        configs = {name: value for name, value, *_ in entries}
        overwrites = configs.get("message.timestamp.type") == "LogAppendTime"
        timed = {} if overwrites else configs  # no limit holds for a timestamp that is replaced
        # Before Kafka 3.6, one setting held for both sides.
        age, lead = (
            _least(timed, f"message.timestamp.{side}.max.ms", "message.timestamp.difference.max.ms")
            for side in ("before", "after")
        )
        return TopicFacts(
            topic,
            len(partitions),
            int(configs.get("max.message.bytes") or _USUAL_BATCH_BYTES),
            configs["cleanup.policy"],
            _weakness(min(len(each[3]) for each in partitions), len(self._brokers.live), configs),
            topic_id,
            age,
            lead,
            _least(timed, "retention.ms") if "delete" in configs["cleanup.policy"] else None,
            overwrites,
            configs.get("compression.type") or "",
        )

    async def ensure(
        self, topic: str, partitions: int | None = None, configs: Configs | None = None
    ) -> TopicFacts:
        """Creates the topic if it is missing. The answer may be a minute old."""
        good_until, facts = self._known.get(topic, (0, None))
        if facts and time.monotonic() <= good_until:
            return facts
        async with self._locks.setdefault(topic, asyncio.Lock()):
            good_until, facts = self._known.get(topic, (0, None))
            if not facts or time.monotonic() > good_until:
                facts = await self.describe(topic) or await self._create(topic, partitions, configs or {})
                self._known[topic] = (time.monotonic() + FACTS_LAST_SECONDS, facts)
            return facts

    def forget(self, topic: str) -> None:
        self._known.pop(topic, None)

    async def may_create(self, topic: str, partitions: int | None, configs: Configs) -> list[str]:
        """Gives the settings that `ensure` would have to leave out. Raises Unavailable where it would."""
        async with self._creation(topic, partitions) as creation:
            return (await creation.negotiate(configs))[2]

    async def _create(self, topic: str, partitions: int | None, configs: Configs) -> TopicFacts:
        async with self._creation(topic, partitions) as creation:
            replicas, allowed, refused = await creation.negotiate(configs)
            if error := await creation.request(replicas, allowed, validate_only=False):
                raise error
            if refused:
                log.info("the cluster refuses some settings", extra={"topic": topic, "left_out": refused})
            while not (facts := await self.describe(topic)):
                await asyncio.sleep(0.02)  # brokers learn of it a moment after the controller
            return facts

    async def grow(self, topic: str, partitions: int) -> TopicFacts:
        """Adds partitions, unless it has so many already."""
        async with self._controller(f"add partitions to {topic}") as connection:
            request = CreatePartitionsRequest([(topic, (partitions, None))], _CHANGE_MS, False)
            _, code, message = (await connection.send(request)).topic_errors[0]
            if code not in (0, errors.InvalidPartitionsError.errno):
                raise errors.for_code(code)(f"{message or topic} (Alter)")
            self.forget(topic)
            while not ((facts := await self.describe(topic)) and facts.partitions >= partitions):
                await asyncio.sleep(0.02)
            return facts

    async def delete(self, topic: TopicFacts) -> None:
        """Returns once it is gone, or another stands in its place."""
        async with self._controller(f"delete {topic.name}") as connection:
            response = await connection.send(DeleteTopicsRequest([topic.name], _CHANGE_MS))
            _, code = response.topic_error_codes[0]
            if code not in (0, errors.UnknownTopicOrPartitionError.errno):
                raise errors.for_code(code)(f"{topic.name} (Delete)")
            self.forget(topic.name)
            while await self.describe(topic.name) == topic:
                await asyncio.sleep(0.02)

    @asynccontextmanager
    async def _creation(self, topic: str, partitions: int | None) -> AsyncIterator[Creation]:
        wanted = self._cluster.settings.topics
        async with self._controller(f"create {topic}") as connection:
            yield Creation(connection, topic, partitions or wanted.partitions, wanted.replication_factor)

    @asynccontextmanager
    async def _controller(self, doing: str) -> AsyncIterator[Any]:
        brokers = self._brokers
        async with self._cluster.step(doing):
            # Under ZooKeeper only the controller changes topics. KRaft names any broker, even a failing one.
            controller = (await brokers.metadata()).controller_id
            address = brokers.live.get(controller)
            if not address or address in brokers.faults:
                address = brokers.best_first()[0]
            # The wait for the controller would hold up all else on a shared connection.
            async with brokers.own_connection(address) as connection:
                yield connection


def _least(configs: Mapping[str, Any], *names: str) -> int | None:
    """Of these limits in milliseconds. None if there is none."""
    limits = (int(configs.get(name) or -1) for name in names)
    return min((limit for limit in limits if 0 <= limit < _NO_LIMIT_MS), default=None)


def _weakness(replicas: int, brokers: int, configs: Mapping[str, Any]) -> str:
    """A cluster that does not tell a setting, such as Redpanda, has no use for it."""
    found = []
    if replicas < min(REPLICAS, brokers):
        found.append(f"{counted(replicas, 'replica')} on a cluster of {brokers} brokers")
    if replicas >= REPLICAS and configs.get("min.insync.replicas") == "1":
        found.append("min.insync.replicas=1")
    if replicas > 1 and configs.get("unclean.leader.election.enable") == "true":
        found.append("unclean.leader.election.enable=true")
    return " and ".join(found)
