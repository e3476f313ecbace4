"""Tries all that the service asks of the cluster. It writes nothing, and disturbs no running worker."""

from collections.abc import AsyncIterator

from jsondrop.config import Settings
from jsondrop.kafka import WEAK_TOPIC_ADVICE, WHY_READ, Cluster, ClusterProbe, TopicFacts, Topics
from jsondrop.ledger import check_ledger, own_topics
from jsondrop.model import ConfigError, Finding, Unavailable, counted

_UNREACHABLE = "See that the brokers are up, and check kafka.bootstrap_servers, kafka.tls and kafka.sasl."
_NO_TOKEN = "See that the token server is up, and check kafka.sasl."
_BROKER_WAIT_MS = 8000
_INTERNAL_TOPICS = {
    "__transaction_state": "transaction.state.log.replication.factor",
    "__consumer_offsets": "offsets.topic.replication.factor",
}


async def check_kafka(settings: Settings) -> list[Finding]:
    cluster, findings = Cluster(settings.kafka), list[Finding]()
    try:
        async with cluster.brokers:
            await cluster.ping()
            async for finding in _KafkaCheck(settings, cluster).run():
                findings.append(finding)
    except Unavailable as error:
        advice = _NO_TOKEN if "token server" in str(error) else _UNREACHABLE
        findings += [Finding("failed", str(error), advice), Finding("untried", "all else in Kafka")]
    return findings


class _KafkaCheck:
    def __init__(self, settings: Settings, cluster: Cluster) -> None:
        self._settings = settings
        self._cluster = cluster
        self._probe = ClusterProbe(cluster)
        self._topics = Topics(cluster)
        self._found: dict[str, TopicFacts] = {}

    async def run(self) -> AsyncIterator[Finding]:
        settings, unreachable = self._settings, await self._probe.unreachable()
        brokers = {node: at for node, at in self._probe.brokers.items() if at not in unreachable}
        for address, cause in unreachable.items():
            if address in self._probe.brokers.values():
                advice = "See that it is up, and that clients can reach its advertised.listeners."
                yield Finding("failed", f"cannot reach the broker at {address}: {cause}", advice)
            else:
                advice = "The others do. See that it is up, or take it out of kafka.bootstrap_servers."
                yield Finding("warning", f"the bootstrap host {address} does not serve: {cause}", advice)
        if not brokers:
            yield Finding("untried", "all else in Kafka")
            return
        yield Finding("ok", f"Kafka answers at {', '.join(map(str, brokers.values()))}")
        for topic in own_topics(settings, 0):
            yield await self._try_topic(topic, ("Read", "Write"))
        for topic in settings.feed_topics:
            yield await self._try_topic(topic, ("Write",))
            if not await self._probe.may_read(topic):
                yield Finding("warning", f"Read on the topic {topic} is denied", f"Grant it. {WHY_READ}")
        for topic, group in settings.event_groups.items():
            yield await self._try_topic(topic, ("Read",))
            yield Finding("untried", f"whether the store sends its events to {topic}")
            yield await self._try_group(group)
        yield await self._try_group(settings.name)
        yield await self._try_transactions()
        for finding in [*await self._try_ledger(), *self._lower_limits()]:
            yield finding
        for facts in self._found.values():
            if facts.weakness:
                yield Finding("warning", f"the topic {facts.name} has {facts.weakness}", WEAK_TOPIC_ADVICE)
        for finding in await self._try_broker_settings(min(brokers)):
            yield finding

    async def _try_topic(self, topic: str, operations: tuple[str, ...]) -> Finding:
        probes = {"Read": self._probe.may_read, "Write": self._probe.may_write}
        denied = [operation for operation in operations if not await probes[operation](topic)]
        facts, step, refused = None, "DescribeConfigs", []
        try:
            if facts := await self._topics.describe(topic):
                self._found[topic] = facts
            else:
                step = "Create"
                wanted = own_topics(self._settings, self._work_topic().partitions).get(topic, (None, {}))
                refused = await self._topics.may_create(topic, *wanted)
        except Unavailable as error:
            if "AuthorizationFailed" in str(error):
                denied.append(step)
            elif step == "Create":
                return Finding("failed", str(error), "Mend kafka.topics, or create the topic yourself.")
            else:
                raise
        if denied:
            return _denial(", ".join(denied), f"the topic {topic}")
        state = counted(facts.partitions, "partition") if facts else "missing, and a start will create it"
        if refused:
            state += f" without {', '.join(refused)}, which the cluster refuses"
        return Finding("ok", f"topic {topic}: {', '.join(operations).lower()}; {state}")

    async def _try_group(self, group: str) -> Finding:
        if await self._probe.may_join(group):
            return Finding("ok", f"group {group}: read")
        return _denial("Read", f"the group {group}")

    async def _try_transactions(self) -> Finding:
        work = self._work_topic()
        ids = [f"{work.name}.{partition}" for partition in range(work.partitions)]
        if denied := [each for each in ids if not await self._probe.may_transact(each)]:
            advice = f"Grant Write on the transactional ids with the prefix {work.name}."
            return Finding("failed", f"Write on the transactional id {denied[0]} is denied", advice)
        return Finding("ok", f"transactional ids {work.name}.*: write")

    async def _try_ledger(self) -> list[Finding]:
        name = self._settings.own_topic("ledger")
        if not (ledger := self._found.get(name)):
            return []
        if not await self._probe.may_read(name):
            return [Finding("untried", "whether the ledger fits the work topic")]
        try:
            await check_ledger(self._cluster, self._work_topic(), ledger)
        except ConfigError as error:
            return [Finding("failed", str(error))]
        return [Finding("ok", "the ledger is compacted, and fits the work topic")]

    def _work_topic(self) -> TopicFacts:
        """As it is, or as a start would create it."""
        name = self._settings.own_topic("work")
        return self._found.get(name) or TopicFacts(name, self._settings.kafka.topics.partitions, 0, "delete")

    def _lower_limits(self) -> list[Finding]:
        findings = []
        for name, feed in self._settings.feeds.items():
            own = self._settings.topic_of(name)
            timed = {topic for topic, settings in feed.by_route(own) if settings.timestamp}
            for topic in filter(None, map(self._found.get, feed.all_topics(own))):
                if topic.max_message_bytes < feed.limits.max_message_bytes:
                    text = f"{topic.name} takes messages of up to {topic.max_message_bytes:,} bytes"
                    findings.append(Finding("note", text, f"That is the limit for the feed {name}."))
                if "compact" in topic.cleanup_policy and topic.name in feed.keyless_topics(own):
                    text = f"{topic.name} is compacted, and refuses messages without a key"
                    dead = topic.name == feed.dead_letter_topic(own)
                    advice = (
                        "Dead letters have none: give them another topic."
                        if dead
                        else f"Set feeds.{name}.key."
                    )
                    findings.append(Finding("failed", text, advice))
                if topic.overwrites_times and topic.name in timed:
                    text = f"{topic.name} replaces the timestamps of the feed {name} with its own"
                    findings.append(Finding("warning", text, "Set its message.timestamp.type to CreateTime."))
        return findings

    async def _try_broker_settings(self, node: int) -> list[Finding]:
        """Trying these would make the brokers create their internal topics, or rebalance the group."""
        told = await self._probe.broker_settings(node) or {}
        needed = [*_INTERNAL_TOPICS.values(), "group.min.session.timeout.ms", "group.max.session.timeout.ms"]
        if not all(told.get(name) for name in needed):
            text = "whether the brokers' settings allow transactions and kafka.session_timeout"
            return [Finding("untried", text, "Reading them takes DescribeConfigs on the cluster.")]
        findings, brokers = [], len(self._probe.brokers)
        for topic, setting in _INTERNAL_TOPICS.items():
            if int(told[setting]) > brokers and not await self._probe.sees(topic):
                text = f"{setting} is {told[setting]}, but there is only {counted(brokers, 'broker')}"
                advice = (
                    f"Lower it in the brokers' settings, and the minimum ISR too: {topic} cannot be made."
                )
                findings.append(Finding("failed", text, advice))
        least, most = (int(told[name]) / 1000 for name in needed[-2:])
        if not least <= self._settings.kafka.session_timeout <= most:
            advice = f"Set it between {least:g}s and {most:g}s."
            findings.append(Finding("failed", "the brokers refuse this kafka.session_timeout", advice))
        if not findings:
            findings.append(Finding("ok", "the brokers' settings allow transactions and the session timeout"))
        if brokers > 1 and (wait_ms := int(told.get("request.timeout.ms") or 0)) > _BROKER_WAIT_MS:
            text = f"the brokers wait {wait_ms / 1000:g} s for one that freezes, and so may a transaction"
            findings.append(Finding("note", text, f"Set their request.timeout.ms to {_BROKER_WAIT_MS}."))
        return findings


def _denial(operations: str, resource: str) -> Finding:
    return Finding("failed", f"{operations} on {resource} is denied", "Grant that to jsondrop's Kafka user.")
