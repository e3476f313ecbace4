"""A file's transactions. Each is built while the one before it is committed."""

import asyncio
from typing import TypeVar

from msgspec.structs import replace

from jsondrop.ingest.prepare.batch_spool import BatchSpool
from jsondrop.ingest.task import FileTask
from jsondrop.ingest.topics import FeedTopics, confirm_others, counted_in
from jsondrop.ledger import (
    Job,
    PendingMessages,
    Published,
    Publishing,
    RefusedTimes,
    Routing,
    Settled,
    Waiting,
)
from jsondrop.model import Checksum, MessageBatch
from jsondrop.observe import note_messages

Unpublished = Settled | Waiting | Publishing
_Progress = TypeVar("_Progress", Publishing, Published)


class Commits:
    """Commits batches as they come, but holds back the last for the receipt. Close it.

    After `add`, `state` and `job` may be used only once it has settled.
    """

    def __init__(
        self, task: FileTask, state: Unpublished, job: Job, topics: FeedTopics, dead_letter_topic: str | None
    ) -> None:
        self.task = task
        self.state = state
        self.job = job
        self.topics = topics
        self._dead_letter_topic = dead_letter_topic
        self._pending = PendingMessages(Routing.of(job), topics, task.context.cluster.settings.compression)
        self._under_way: asyncio.Task[None] | None = None
        self._spool: BatchSpool | None = None
        self._with_the_writer = False

    async def fix_verdict(self) -> None:
        """Some consumers see aborted messages, so the verdict must be final before the first is sent."""
        if not isinstance(self.state, Publishing):
            self.state = await self.task.move(self.state, Publishing(self.state.history, self.job))

    def go_on_from(self, job: Job) -> None:
        """Before the first `add`: the messages to come follow those that it has committed."""
        self.job, self._pending.checksum = job, Checksum(job.checksum, job.checksums)

    async def add(self, batch: MessageBatch) -> None:
        if self._pending.fills(self.task.slot.lane.transaction_bytes):
            self._pending.batches.seal_all()
            await self.settle()
            self._under_way = asyncio.create_task(self._commit(self._advanced(), self._pending))
            self._pending = self._pending.following()
        elif self._under_way and self._under_way.done():
            await self.settle()
        are_dead_letters = bool(batch.topics and batch.topics[0] == self._dead_letter_topic)
        self._pending.add(batch, are_dead_letters=are_dead_letters)

    async def add_spooled(self, spool: BatchSpool) -> None:
        """All of a file's messages."""
        self._spool = spool
        for self._pending in spool.transactions():
            if (job := self._advanced()).committed < job.receipt.messages_published:
                await self._commit(job, self._pending)

    async def send_again(self, batch: MessageBatch) -> None:
        """Messages that the job has committed before, and whose topic has lost them."""
        again = self._pending.following()
        again.add(batch)
        await self._commit(counted_in(self.job, again.counts, self.topics), again)

    async def settle(self) -> None:
        """Waits for the commit that is under way, and raises its error."""
        if self._under_way:
            await self._under_way
            self._under_way = None

    async def finish(self) -> Published:
        await self.settle()
        job = replace(self._advanced(), finished=True, snapshot=None)
        if job.committed != job.receipt.messages_published:
            raise RuntimeError("two readings of the same bytes gave different counts of messages")
        await confirm_others(self.task, job, self._pending.counts)
        return await self._move(Published(self.state.history, job), self._pending)

    def close(self) -> None:
        if self._spool and self._with_the_writer:
            self._spool.keep_the_latest()
        if self._under_way and not self._under_way.cancel() and not self._under_way.cancelled():
            self._under_way.exception()  # or asyncio logs it beside the error that ended the file

    async def _commit(self, job: Job, messages: PendingMessages) -> None:
        self.state = await self._move(Publishing(self.state.history, job), messages)
        self.job = self.state.job

    async def _move(self, after: _Progress, messages: PendingMessages) -> _Progress:
        self._with_the_writer = True
        try:
            after = await self.task.move(self.state, after, messages if messages.counts else None)
        except RefusedTimes as refusal:
            self.task.refused_times = RefusedTimes(str(refusal), refusal.topic, refusal.times)
            raise
        self._with_the_writer = False
        self.task.done = after.job.committed
        note_messages(after.job.receipt.feed, self._count_of(messages))
        return after

    def _advanced(self) -> Job:
        job = counted_in(self.job, self._pending.counts, self.topics)
        if not (count := self._count_of(self._pending)):
            return job
        lines, columns = self._pending.checksum
        return replace(job, committed=job.committed + count, checksum=lines, checksums=columns)

    def _count_of(self, messages: PendingMessages) -> int:
        return sum(messages.counts.values()) - messages.counts.get(self._dead_letter_topic or "", 0)
