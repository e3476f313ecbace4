"""PREPARE: one whole pass over an upload, so that its verdict comes before its first message."""

import asyncio
import logging
import time
from array import array
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, closing
from datetime import datetime
from functools import partial
from itertools import chain

from isal.isal_zlib import crc32

from jsondrop.ingest.prepare.batch_spool import BatchSpool
from jsondrop.ingest.prepare.open_file import published_start, wait_if_open
from jsondrop.ingest.quarantine import watch
from jsondrop.ingest.slots import SMALL_BYTES, SWOLLEN_BYTES, HeavyTurn
from jsondrop.ingest.task import FileTask
from jsondrop.ingest.topics import FeedTopics, limits_now, usable_topics
from jsondrop.kafka import partition_of
from jsondrop.ledger import History, LastFile, PendingMessages, Routing
from jsondrop.model import MessageBatch, ObjectVersion, Superseded, Unavailable, derive_file_id
from jsondrop.observe import metrics
from jsondrop.pipeline import (
    MEMORY_FOR_ONE,
    PIECE_BYTES,
    CompiledFeed,
    Engine,
    Growth,
    Output,
    Progress,
    Reject,
    Source,
    Spool,
    Tally,
)
from jsondrop.storage import CHUNK_BYTES, Download

# Heartbeats and the other files share the event loop.
SLICE_SECONDS = 0.01
# A small file is read within this, and so in one turn of the loop.
UNBROKEN_SECONDS = 0.001

log = logging.getLogger(__name__)


class Prepared:
    """An upload's output. What the spool could not hold comes from another read of the same upload."""

    tally: Tally
    """Once it has been read."""

    def __init__(
        self, task: FileTask, feed: CompiledFeed, upload: ObjectVersion, uploaded_at: datetime
    ) -> None:
        self._task = task
        self._uploaded_at = uploaded_at
        self._is_judged = True
        self._messages = Spool(task.context.spool)
        self._rejects = Spool(task.context.spool)
        self._batches: BatchSpool | None = None
        self._checksums = array("I")
        self.scratch_file = task.context.spool.scratch_file
        self.feed = feed
        self.topics: FeedTopics = {}
        self.upload = upload
        self.continues: LastFile | None = None
        """The file whose records it starts with, and leaves out."""
        self.growth: Growth | None = None
        self.digests: dict[str, str] = {}
        self.weight = 0
        """Of its messages and rejects, as far as it decides the file's lane."""

    async def fit_to_topics(self, history: History) -> None:
        """Before `read`, for a file with no job yet. It may have waited hours for its slot, so only now."""
        self._is_judged = False
        self.topics = await usable_topics(self._task, self.feed)
        self.feed = self.feed.limited_to(limits_now(self.topics))
        if self.upload.size > SMALL_BYTES:
            self._build_batches(history)

    def routing(self, history: History) -> Routing:
        """Its id and partitions. Both are known before it is read, so its batches can be built meanwhile."""
        task, feed, upload = self._task, self.feed, self.upload
        version = upload.etag, upload.size, upload.modified.timestamp(), upload.version_id
        # Consumers get the uploads of one key in order, and all the files of an ordered feed.
        line = (feed.name if feed.settings.ordered else task.key).encode()
        return Routing(
            task.uri,
            derive_file_id(task.uri, *version, history.last_file_id),
            feed.snapshot.topic,
            {name: partition_of(line, topic.partitions) for name, topic in self.topics.items()},
        )

    def _build_batches(self, history: History) -> None:
        """Has the spool hold Kafka's batches, where nothing else needs the messages."""
        task, feed, topics = self._task, self.feed, self.topics
        # A message with no time, in a batch of others that have one, gets the time at which that is built.
        if not feed.settings.archive and len({target.time is None for target in feed.targets}) == 1:
            routing = self.routing(history)
            empty = PendingMessages(routing, topics, task.context.cluster.settings.compression)
            if self.upload.size > MEMORY_FOR_ONE:  # they would only pass through memory
                self._messages = Spool(task.context.spool, memory_bytes=0)
            self._batches = BatchSpool(self._messages, empty, task.slot.lane.transaction_bytes)

    @property
    def batches(self) -> BatchSpool | None:
        return None if self._messages.dropped else self._batches

    @property
    def skipped_unread_records(self) -> bool:
        """It proved not to start with the records of the file that it `continues`."""
        return bool(self.growth and not self.growth.starts_as_before and not self.tally.fatal)

    async def read(self, download: Download) -> None:
        engine = self._engine()
        self._task.enter("reading", self.upload.size)
        async with aclosing(self._outputs(engine, download)) as slices:
            async for outputs in slices:
                self._keep(outputs, engine.doomed)
                self._task.done = download.position
        if self._batches is not None:
            self._batches.end_transaction()
        self.digests, self.tally, self.growth = engine.digests, engine.tally, engine.growth
        if failure := self._messages.failure or self._rejects.failure:
            metrics.RETRIES.labels("spool").inc()
            facts = {"key": self.upload.key, "error": failure}
            log.warning("cannot write the spool; the file is read twice", extra=facts)

    async def messages(self) -> AsyncGenerator[MessageBatch]:
        if self._messages.dropped or self._batches is not None:
            async with aclosing(self._read_again()) as outputs:
                async for output in outputs:
                    if isinstance(output, MessageBatch):
                        yield output
        else:
            for number, batch in enumerate(self._messages.batches()):
                if number:
                    await asyncio.sleep(0)
                yield batch

    async def rejects(self) -> AsyncGenerator[bytes]:
        if self._rejects.dropped:
            async with aclosing(self._read_again()) as outputs:
                async for output in outputs:
                    if isinstance(output, Reject):
                        # One bad record's text may be many pieces long.
                        for start in range(0, len(output.lines), PIECE_BYTES):
                            yield output.lines[start : start + PIECE_BYTES]
        else:
            for piece in self._rejects.pieces():
                yield piece

    def close(self) -> None:
        self._messages.close()
        self._rejects.close()

    def _keep(self, outputs: list[Output], doomed: bool) -> None:
        if doomed:
            self._messages.close()
        elif isinstance(batch := outputs[-1], MessageBatch):
            self.weight += batch.weight if self.weight <= SWOLLEN_BYTES else 0
            if self._batches is None:
                self._messages.add_batch(batch)
            else:
                self._batches.add(batch)
        if rejects := b"".join([output.lines for output in outputs if isinstance(output, Reject)]):
            self.weight += len(rejects)
            self._rejects.append(rejects)

    def _engine(self) -> Engine:
        context, key = self._task.context, self.upload.key
        before = self.continues.extent.read if self.continues and self.continues.extent else Progress()
        done = before if self.upload.created else None
        source = Source(
            context.store.uri(key), context.router.path_of(key), self.upload.size, self._uploaded_at, done
        )
        return Engine(
            self.feed, source, partial(context.spool.rewind_buffer, self.upload.size, self._is_judged)
        )

    async def _read_again(self) -> AsyncGenerator[Output]:
        with closing(await self._task.context.store.download(self.upload)) as download:
            async with aclosing(self._outputs(self._engine(), download)) as outputs:
                async for run in outputs:
                    for output in run:
                        yield output

    async def _outputs(self, engine: Engine, download: Download) -> AsyncGenerator[list[Output]]:
        chunk = await self._next_chunk(download)
        async with self._task.slot.lane.engines:
            with closing(HeavyTurn(self._task.context.slots.heavy)) as turn:
                pause_at = time.monotonic() + UNBROKEN_SECONDS
                while True:
                    outputs = engine.feed(chunk) if chunk else iter(())
                    if is_last := not chunk or download.position >= download.end:
                        outputs = chain(outputs, engine.finish())
                    await turn.follow(engine.weight)
                    while run := _next_slice(outputs, engine, turn):
                        with turn.unless_stalled():
                            yield run
                        await turn.follow(engine.weight)
                        if time.monotonic() > pause_at:
                            await asyncio.sleep(0)
                            pause_at = time.monotonic() + UNBROKEN_SECONDS
                    if is_last:
                        return
                    with turn.unless_stalled():
                        chunk = await self._next_chunk(download)

    async def _next_chunk(self, download: Download) -> bytes | None:
        """A later read is published as it comes, so each chunk must be the one that gave the verdict."""
        index = download.position // CHUNK_BYTES
        self._task.awaited = download
        chunk, self._task.awaited = await anext(download, None), None
        if chunk is None:
            return None
        if index == len(self._checksums):
            self._checksums.append(crc32(chunk))
        elif self._checksums[index] != crc32(chunk):
            raise Unavailable(
                self._task.context.store.kind,
                f"cannot download {self.upload.key}: two reads gave different bytes",
            )
        return chunk


async def prepare(
    task: FileTask,
    feed: CompiledFeed,
    what: str | ObjectVersion,
    blame: ObjectVersion | None = None,
    uploaded_at: datetime | None = None,
    anew: History | None = None,
) -> Prepared | None:
    """None if the key holds nothing to read. Raises Superseded if the upload goes. Close the result.

    `uploaded_at` is the time that the messages of an earlier attempt were given. `anew` is for a file that
    has no job yet.
    """
    try:
        task.awaited = task.key
        download = await task.context.store.download(what)
    except Superseded:
        return None
    finally:
        task.awaited = None
    upload = download.upload
    uploaded_at = uploaded_at or upload.first_uploaded or upload.modified
    with closing(download):
        if isinstance(what, str) and task.context.source.is_too_old(upload.modified):
            return None
        wait_if_open(upload, feed.settings)
        if task.slot.must_wait(upload.size):
            download.close()  # it opens again by itself, after the wait
        await task.slot.take(upload.size)
        read = partial(_read, task, feed, uploaded_at, blame or upload, anew)
        prepared = await read(download, await published_start(task, download) if upload.created else None)
    if not prepared.skipped_unread_records:
        return prepared
    prepared.close()
    with closing(await task.context.store.download(upload)) as download:
        return await read(download, None)


async def _read(
    task: FileTask,
    feed: CompiledFeed,
    uploaded_at: datetime,
    blame: ObjectVersion,
    anew: History | None,
    download: Download,
    continues: LastFile | None,
) -> Prepared:
    prepared, size = Prepared(task, feed, download.upload, uploaded_at), download.upload.size
    prepared.continues = continues
    try:
        if anew:
            await prepared.fit_to_topics(anew)
        async with watch(task, blame):
            await prepared.read(download)
        if not prepared.skipped_unread_records:
            await task.slot.refit(max(size, prepared.weight))
    except BaseException:
        prepared.close()
        raise
    return prepared


def _next_slice(outputs: Iterator[Output], engine: Engine, turn: HeavyTurn) -> list[Output]:
    """It holds at most one batch, at its end."""
    run, deadline = [], time.monotonic() + SLICE_SECONDS
    for output in outputs:
        run.append(output)
        if isinstance(output, MessageBatch) or not turn.suits(engine.weight) or time.monotonic() > deadline:
            break
    return run
