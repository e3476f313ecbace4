"""The one writer of a partition's ledger, and its one way back from any Kafka error."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

import msgspec
from msgspec import UNSET, UnsetType

from jsondrop.config import MiB, Settings
from jsondrop.kafka import Cluster, Topics, TransactionalProducer
from jsondrop.ledger.format import SESSION_KEY, Entry, LogOrigin, OwnerSession, ledger_key, uri_of
from jsondrop.ledger.home import find_home
from jsondrop.ledger.index import LedgerIndex
from jsondrop.ledger.outputs import OutputFolders, PartitionOutputs
from jsondrop.ledger.repair import load_repaired
from jsondrop.ledger.topics.layout import Layout, check_session, ensure_own
from jsondrop.ledger.topics.loss import refuse_loss
from jsondrop.ledger.transitions import Change, write_changes
from jsondrop.model import Unavailable
from jsondrop.observe import backoff_seconds, note_retry, wait_up_to

SHARED_TRANSACTION_BYTES = 4 * MiB
SHARED_TRANSACTION_CHANGES = 1000
LINGER_SECONDS = 0.5
ENOUGH_CHANGES = 96

_Topics = tuple[str, ...]
"""Those of one feed, which share its transactions."""
CAUTIOUS_SECONDS = 600


@dataclass(frozen=True, kw_only=True)
class LedgerContext:
    """What all the writers of one worker share."""

    settings: Settings
    cluster: Cluster
    topics: Topics
    layout: Layout
    outputs: dict[str, OutputFolders]
    """By source."""
    session_id: str


class Stale(Exception):
    """The key's entry is no longer the one that the step was based on: start again from the ledger."""


class _InDoubt(Unavailable):
    """The transaction failed or gave no answer. Only the reloaded ledger tells whether it went through."""


class LedgerWriter:
    def __init__(
        self,
        context: LedgerContext,
        partition: int,
        confirm: Callable[[], Awaitable[bool]],
        *,
        orphaned: bool,
    ) -> None:
        """`confirm` asks the group if the partition is still ours. `orphaned`: its last owner is gone."""
        self._context = context
        self.partition = partition
        self._confirm = confirm
        self._orphaned = orphaned
        self._receipts = context.layout.receipts
        self._producer: TransactionalProducer | None = None
        self._queue: deque[Change] = deque()
        self._wake = asyncio.Event()
        self._awaited = 0
        """The changes that have come since the last transaction began, and may linger only briefly."""
        self._expected: set[object] = set()
        """The files that they linger for."""
        self._alarm: asyncio.TimerHandle | None = None
        self._closing = False
        self._origin: LogOrigin | UnsetType = UNSET
        self._cautious_until = time.monotonic() + CAUTIOUS_SECONDS
        self._failures: Counter[_Topics] = Counter()
        self._resting: dict[_Topics, tuple[float, Unavailable]] = {}
        self.session_id = context.session_id
        self.crashed_session_id: str | None = None
        """That of the former owner, if it died without handing over."""
        self.index = LedgerIndex(context.settings.spool.dir)
        self.home = ""
        """The bucket whose entries go by bare keys. Known once it has loaded."""
        self.outputs = PartitionOutputs(context.outputs)
        self.loaded = asyncio.Event()
        self.loads = 0
        self.problem: str | None = None

    @property
    def cautious(self) -> bool:
        """A worker died lately, so the ledger should note each file that is in hand."""
        return self.crashed_session_id is not None and time.monotonic() < self._cautious_until

    def key_of(self, uri: str) -> str:
        """An object's key in this partition of the ledger."""
        return ledger_key(uri, self.home)

    def uri_of(self, key: str) -> str:
        return uri_of(key, self.home)

    async def restore_outputs(self, source: str) -> None:
        """The source's files must wait for this. Raises Unavailable or ConfigError."""
        await self.loaded.wait()
        jobs = (job for keys in self.index.unfinished() for key in keys if (job := self.index.get(key).job))
        await self.outputs.restore(source, jobs)

    async def commit(self, change: Change, *, within: float = 0) -> Entry:
        """Waits while Kafka is down. Raises Stale; or Unavailable, and then it may have gone through.

        To share a transaction it waits until no other change has come `within` so many seconds, and
        LINGER_SECONDS at most.
        """
        try:
            await self._submit(change, within)
        except _InDoubt:
            # To give up would cost a large file its spool, for what is mostly another's fault.
            await self.loaded.wait()
            if self.index.get(change.key) != change.written:
                topics = {name: await self._context.topics.ensure(name) for name in change.topics}
                if any(not now.id or now.id != change.topics[name].id for name, now in topics.items()):
                    raise Stale from None  # the file's earlier messages may have gone with the topic
                if any(
                    now.max_batch_bytes < change.topics[name].max_batch_bytes for name, now in topics.items()
                ):
                    raise Stale from None  # its batches must be made again
                if change.messages:
                    change.messages.topics = topics
                change.done = asyncio.Future()
                await self._submit(change, within)
        return change.written

    async def _submit(self, change: Change, within: float) -> None:
        self._queue.append(change)
        if not within or self._closing:
            self._wake.set()
        elif within < LINGER_SECONDS:
            self._awaited += 1
            if self._awaited >= ENOUGH_CHANGES or not self._expected:
                self._wake.set()
            elif self._awaited == 1:
                self._linger(within, 0)
        await change.done

    def _linger(self, seconds: float, awaited_before: int) -> None:
        """For as long as more changes keep coming."""
        if self._awaited == awaited_before:
            self._wake.set()
        else:
            self._alarm = asyncio.get_running_loop().call_later(seconds, self._linger, seconds, self._awaited)

    def expect(self, file: object) -> None:
        """It will soon have a change, so those that may linger wait for it."""
        self._expected.add(file)

    def stop_expecting(self, file: object) -> None:
        self._expected.discard(file)
        if self._awaited and not self._expected:
            self._wake.set()

    def check_topics(self, topics: _Topics) -> None:
        """Raises their last error while they rest, since each failure costs the other feeds a recovery."""
        until, error = self._resting.get(topics, (0, None))
        if error and time.monotonic() < until:
            raise Unavailable(error.dependency, str(error))

    def hand_over(self) -> None:
        """Lets `run` end once it has committed what is queued."""
        self._closing = True
        self._wake.set()

    async def run(self) -> None:
        failures = 0
        while True:
            try:
                producer = await self._take_over()
                failures, self.problem = 0, None
                if await self._serve(producer):
                    return
            except Unavailable as error:
                failures, self.problem = failures + 1, str(error)
                note_retry(error, partition=self.partition)
            finally:
                self.loaded.clear()
                if self._producer:
                    await self._producer.aclose()
                    self._producer = None
            await asyncio.sleep(backoff_seconds(failures - 1, most=3))

    async def _take_over(self) -> TransactionalProducer:
        # 1. A woken zombie must not fence the true owner.
        while not await self._confirm():
            await asyncio.sleep(0.1)
        # 2. Fence every former producer; this also ends its open transaction.
        layout = self._context.layout
        self._producer = await TransactionalProducer.open(
            self._context.cluster, f"{layout.work.name}.{self.partition}"
        )
        # 3. Now nobody else can write, so what is read is all there is.
        await load_repaired(
            self.index, self._context.cluster, self._producer, layout.ledger, self.partition, self._receipts
        )
        if former := self.index.session:
            check_session(former, layout.work)
        # A rebalance leaves a session open too, but no file must be blamed for that.
        if self._orphaned and former and former.open and former.id != self.session_id:
            self.crashed_session_id = former.id
        self._orphaned = False
        self._receipts = await ensure_own(self._context.settings, self._context.topics, "receipts")
        context = self._context
        if not self.home:
            self.home = await find_home(self.index, context.settings, context.cluster, self._receipts)
            self.outputs.load(former, self.home)
        self._origin = await refuse_loss(
            self.index,
            self.partition,
            layout.work.partitions,
            self.home,
            context.settings,
            context.cluster,
            self._receipts,
        )
        # 4. The write also proves that nobody has fenced us since.
        await self._write_session(self._producer, is_open=True)
        self.loads += 1
        self.loaded.set()
        return self._producer

    async def _serve(self, producer: TransactionalProducer) -> bool:
        """False if the producer or the index needs renewing."""
        while not (producer.worn_out or self.index.lost):
            if not self._closing:
                await wait_up_to(LINGER_SECONDS, self._wake)
            self._wake.clear()
            self._awaited = 0
            if self._alarm:
                self._alarm.cancel()
            if changes := self._next_changes():
                await self._commit(producer, changes)
            elif self._closing:
                await self._write_session(producer, is_open=False)
                return True
            if self.index.session != self._session(is_open=True):
                await self._write_session(producer, is_open=True)
        return False

    def _next_changes(self) -> list[Change]:
        """They go to one feed's topics at most, so that their errors fail no other feed's files."""
        taken: dict[str, Change] = {}
        left: deque[Change] = deque()
        topics, size = _topics_of(self._queue), 0
        # Changes without messages ride along, unless the topics' last transaction failed.
        company = (topics,) if topics in self._failures else (topics, ())
        for change in self._queue:
            fits = size < SHARED_TRANSACTION_BYTES and len(taken) < SHARED_TRANSACTION_CHANGES
            if not fits or change.key in taken or change.topic_names not in company:
                left.append(change)
            elif self._still_holds(change):
                taken[change.key] = change
                size += change.weight
        self._queue = left
        if left:
            self._wake.set()
        return list(taken.values())

    def _still_holds(self, change: Change) -> bool:
        if change.done.cancelled():
            return False
        try:
            if self.index.get(change.key) != change.before:
                raise Stale
            self.check_topics(change.topic_names)
            change.check_times()
            change.check_size(self._context.layout.ledger)
        except (Stale, Unavailable) as error:
            change.done.set_exception(error)
            return False
        return True

    async def _commit(self, producer: TransactionalProducer, changes: list[Change]) -> None:
        topics, ledger = _topics_of(changes), self._context.layout.ledger
        started = time.monotonic()
        try:
            transaction = await producer.begin()
            offset = await write_changes(transaction, changes, ledger, self.partition, self._receipts)
            self.index.put({change.key: change.written for change in changes})
        except Unavailable as error:
            self.loaded.clear()
            self._context.topics.forget(self._receipts.name)
            if topics:
                self._rest(topics, error, time.monotonic() - started)
            for change in changes:
                if not change.done.cancelled():
                    change.done.set_exception(_InDoubt(error.dependency, str(error)))
            raise
        self.index.offset = offset
        if topics:
            del self._failures[topics]
        for change in changes:
            if not change.done.cancelled():
                change.done.set_result(None)

    def _rest(self, topics: _Topics, error: Unavailable, seconds_lost: float) -> None:
        for topic in topics:
            self._context.topics.forget(topic)
        self._failures[topics] += 1
        # The first failure is more likely the cluster's than the topic's.
        if (failures := self._failures[topics]) > 1:
            until = time.monotonic() + max(backoff_seconds(failures), 4 * seconds_lost)
            # A copy, since the error's traceback holds all the messages of its transaction.
            self._resting[topics] = until, Unavailable(error.dependency, str(error))

    def _session(self, *, is_open: bool) -> OwnerSession:
        outputs = self.outputs.to_store()
        return OwnerSession(
            id=self.session_id,
            open=is_open,
            partitions=self._context.layout.work.partitions,
            origin=self._origin,
            bucket=self.home,
            outputs=outputs.pop(self.home, None),
            other_outputs=outputs,
        )

    async def _write_session(self, producer: TransactionalProducer, *, is_open: bool) -> None:
        ledger, session = self._context.layout.ledger, self._session(is_open=is_open)
        transaction = await producer.begin()
        end = await transaction.add(ledger, self.partition, [SESSION_KEY], [msgspec.json.encode(session)])
        await transaction.commit()
        self.index.offset, self.index.session = end.offset - 1, session


def _topics_of(changes: Iterable[Change]) -> _Topics:
    return next((change.topic_names for change in changes if change.topic_names), ())
