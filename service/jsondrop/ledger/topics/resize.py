"""Changes the count of work partitions, and moves each ledger entry to its new owner.

The ledger is never deleted, since a worker that found none would make an empty one and publish all again.
So it keeps its surplus partitions when the count goes down. Every step can be repeated, to any count.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, closing
from dataclasses import dataclass, field

import msgspec
from msgspec import UNSET, structs

from jsondrop.config import MiB, Settings
from jsondrop.kafka import (
    Cluster,
    TopicFacts,
    TopicReader,
    Topics,
    TransactionalProducer,
    hosts_in_group,
    partition_of,
)
from jsondrop.ledger.format import (
    LOCKED_VERSION,
    SESSION_KEY,
    LogOrigin,
    OwnerSession,
    covered,
    ledger_key,
    object_key,
    uri_of,
)
from jsondrop.ledger.home import find_home
from jsondrop.ledger.index import LedgerIndex
from jsondrop.ledger.kept import REPLAY_PREFIX
from jsondrop.ledger.outputs import OutputFolders
from jsondrop.ledger.repair import load_repaired
from jsondrop.ledger.topics.layout import check_policy, ensure_own, last_sessions
from jsondrop.ledger.topics.loss import refuse_loss
from jsondrop.model import Unavailable, counted
from jsondrop.storage import open_store

TRANSACTION_BYTES = 4 * MiB
_TRIES_TO_REPLACE = 5

_Records = Mapping[int, Mapping[bytes, bytes | None]]
"""By partition, then by key."""


async def resize_ledger(settings: Settings, count: int, tell: Callable[[str], None]) -> int | None:
    """Gives how many entries moved, or None if nothing was to do. Raises Unavailable or ConfigError."""
    cluster = Cluster(settings.kafka)
    topics = Topics(cluster)
    async with cluster.brokers:
        work = await topics.describe(settings.own_topic("work"))
        ledger = await ensure_own(settings, topics, "ledger", work.partitions if work else count)
        check_policy(ledger)
        sessions = (await last_sessions(cluster, ledger)).values()
        counts = {session.partitions for session in sessions} or {ledger.partitions}
        locked = any(session.resizing_to for session in sessions)
        if work and not locked and counts == {work.partitions} == {count} and count <= ledger.partitions:
            return None
        await _wait_for_stop(settings, cluster, tell)
        receipts = await ensure_own(settings, topics, "receipts")
        # This also fences another resize.
        async with await _producer(settings, cluster, "resize") as producer:
            resize = _Resize(settings, cluster, topics, ledger, receipts, min(counts), count)
            return await resize.run(producer, tell)


async def _producer(settings: Settings, cluster: Cluster, name: object) -> aclosing[TransactionalProducer]:
    return aclosing(await TransactionalProducer.open(cluster, f"{settings.own_topic('work')}.{name}"))


@dataclass
class _Resize:
    _settings: Settings
    _cluster: Cluster
    _topics: Topics
    _ledger: TopicFacts
    _receipts: TopicFacts
    _old: int
    _new: int
    _locks: dict[int, OwnerSession] = field(default_factory=dict)

    async def run(self, producer: TransactionalProducer, tell: Callable[[str], None]) -> int:
        # 1. Nothing changes until no worker can have any partition.
        tell(f"Locking {self._ledger.name}. No worker can run until the resize has ended.")
        await self._lock_all()
        # 2. The work topic comes last, since a worker could take a partition that both have.
        if self._ledger.partitions < self._new:
            self._ledger = await self._topics.grow(self._ledger.name, self._new)
            await self._lock_all()
        await self._fit_work_topic()
        # 3. An entry's copy is committed before its tombstone, so not even a torn transaction loses it.
        tell("Moving the entries.")
        moved = sum([await self._move_entries(producer, partition) for partition in self._locks])
        # 4. One transaction unlocks all.
        await self._write(producer, await self._final_sessions())
        return moved

    async def _lock_all(self) -> None:
        for partition in range(self._ledger.partitions):
            if partition not in self._locks:
                await self._lock(partition)

    async def _lock(self, partition: int) -> None:
        """As a takeover does: it fences the owner, and the write proves that no other has come since."""
        settings, cluster = self._settings, self._cluster
        async with await _producer(settings, cluster, partition) as producer, self._index() as index:
            await load_repaired(index, cluster, producer, self._ledger, partition, self._receipts)
            home = await find_home(index, settings, cluster, self._receipts)
            if not (session := index.session):
                first = self._locks.get(0)
                home = first.bucket if first and first.bucket else home
                session = OwnerSession(id="", open=False, partitions=self._old, outputs=[])
            # The new sessions must not hide a loss.
            if partition < self._old and not session.resizing_to:
                origin = await refuse_loss(
                    index, partition, self._old, home, settings, cluster, self._receipts
                )
                session = structs.replace(session, origin=origin)
            lock = structs.replace(session, version=LOCKED_VERSION, resizing_to=self._new, bucket=home)
            await self._write(producer, {partition: {SESSION_KEY: msgspec.json.encode(lock)}})
        self._locks[partition] = lock

    async def _fit_work_topic(self) -> None:
        """It holds only hints, and each takeover asks for a sweep."""
        name = self._settings.own_topic("work")
        # A worker that starts while it is missing makes it with the config's count.
        for _ in range(_TRIES_TO_REPLACE):
            self._topics.forget(name)
            work = await ensure_own(self._settings, self._topics, "work", self._new)
            if work.partitions < self._new:
                work = await self._topics.grow(name, self._new)
            if work.partitions == self._new:
                return
            await self._topics.delete(work)
        raise Unavailable("kafka", f"something keeps making {name} again; stop all workers")

    async def _move_entries(self, producer: TransactionalProducer, partition: int) -> int:
        copies: dict[int, dict[bytes, bytes | None]] = defaultdict(dict)
        gone: dict[bytes, None] = {}
        moved = size = 0
        async with self._index() as index:
            await index.load(self._cluster, self._ledger, partition)
            for key, value in index.stored():
                if (target := partition_of(object_key(key).encode(), self._new)) != partition:
                    new_key = self._key_in(target, key, partition)
                    copies[target][new_key.encode()] = covered(new_key, value)
                    gone[key.encode()] = None
                    moved, size = moved + 1, size + len(key) + len(value)
                if size > TRANSACTION_BYTES:
                    await self._write(producer, copies, {partition: gone})
                    copies, gone, size = defaultdict(dict), {}, 0
        if gone:
            await self._write(producer, copies, {partition: gone})
        return moved

    def _key_in(self, target: int, key: str, source: int) -> str:
        """Partitions may have different home buckets."""
        if key.startswith(REPLAY_PREFIX):
            return key
        return ledger_key(uri_of(key, self._locks[source].bucket or ""), self._locks[target].bucket or "")

    async def _final_sessions(self) -> _Records:
        """Each knows the output folders of all, since its keys come from all."""
        outputs, locks = await self._all_outputs(), self._locks
        async with TopicReader(self._cluster, self._ledger) as reader:
            starts = await reader.starts()
        keeps = any(lock.origin is not UNSET for lock in locks.values())
        # A file that killed its worker is still blamed if it has moved to a new partition.
        last_owner = max(locks.values(), key=lambda lock: lock.open)
        sessions = {
            partition: OwnerSession(
                id=(lock if lock.id else last_owner).id,
                open=(lock if lock.id else last_owner).open,
                partitions=self._new,
                bucket=lock.bucket,
                outputs=outputs.get(lock.bucket or "", []),
                other_outputs={bucket: each for bucket, each in outputs.items() if bucket != lock.bucket},
                origin=lock.origin or (LogOrigin(self._ledger.id, starts[partition]) if keeps else UNSET),
            )
            for partition, lock in locks.items()
        }
        return {partition: {SESSION_KEY: msgspec.json.encode(each)} for partition, each in sessions.items()}

    async def _all_outputs(self) -> dict[str, list[str]]:
        """By bucket. Release 0.1.0 stored none, so its folders are traced as at a takeover."""
        known: dict[str, set[str]] = defaultdict(set)
        for lock in self._locks.values():
            for bucket, folders in {**lock.other_outputs, lock.bucket or "": lock.outputs or []}.items():
                known[bucket].update(folders)
        untraced = {lock.bucket for lock in self._locks.values() if lock.outputs is None}
        for source in self._settings.all_sources.values():
            if source.bucket_uri in untraced:
                async with open_store(source.storage) as store:
                    traced = OutputFolders(
                        source, set(source.output_prefixes), store, self._cluster, self._receipts
                    )
                    await traced.restore(None, ())
                known[source.bucket_uri] |= traced.known
        return {bucket: sorted(folders) for bucket, folders in known.items()}

    @asynccontextmanager
    async def _index(self) -> AsyncIterator[LedgerIndex]:
        with closing(LedgerIndex(self._settings.spool.dir)) as index:
            yield index

    async def _write(self, producer: TransactionalProducer, *transactions: _Records) -> None:
        for records in transactions:
            transaction = await producer.begin()
            for partition, values in records.items():
                await transaction.add(self._ledger, partition, list(values), list(values.values()))
            await transaction.commit()


async def _wait_for_stop(settings: Settings, cluster: Cluster, tell: Callable[[str], None]) -> None:
    """The lock would stop running workers safely, but nobody should lose a service to a slip."""
    seconds = settings.kafka.session_timeout + 3
    deadline = time.monotonic() + seconds
    if hosts := await hosts_in_group(cluster, settings.name):
        tell(f"Waiting up to {seconds:g} s for {counted(len(hosts), 'worker')} to leave the group.")
    while hosts:
        if time.monotonic() > deadline:
            where = ", ".join(sorted(set(hosts)))
            raise Unavailable("kafka", f"workers are running on {where}; stop them all, and try again")
        await asyncio.sleep(0.25)
        hosts = await hosts_in_group(cluster, settings.name)
