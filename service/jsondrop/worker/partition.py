"""One owned partition: which of its files go next, side by side, with one task for each key."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial

from jsondrop.config import source_of_uri
from jsondrop.events import Route
from jsondrop.ingest import FileTask, Origin, Queue, WorkerContext
from jsondrop.ledger import LedgerWriter, Stale, forget_old_keys
from jsondrop.model import ObjectVersion, ReplayRequest, key_in
from jsondrop.observe import cancel_until_done, in_background, keep_trying, wait_up_to
from jsondrop.worker.attempts import Attempts
from jsondrop.worker.backlog import Backlog
from jsondrop.worker.order import Line

FINISHING_SECONDS = 5
HANDOVER_SECONDS = 3
STUCK_SECONDS = 5
# For one worker, but each partition may start enough files to fill the slots. The others wait in the backlog.
MOST_STARTED = 5000
FEWEST_STARTED = 256
# A partition starts its files in runs, which then reach the ledger together. This is for one worker too.
IN_ALL_RUNS, SHORTEST_RUN, LONGEST_RUN = 576, 32, 96
BACKLOG_FILES = 8
# For one worker. Further held files are set aside in the backlog, and each feed's are looked at in turn.
MOST_HELD = 20_000
TURNS_A_SECOND = 10


@dataclass(eq=False)
class Partition:
    """Files go by their addresses."""

    _sources: dict[str, WorkerContext]
    writer: LedgerWriter
    _lines: dict[str, Line]
    _held: set[str]
    """Those of the whole worker that wait, fail or are parked."""
    _check_source: Callable[[WorkerContext], None]

    def __post_init__(self) -> None:
        self._configs = [context.source for context in self._sources.values()]
        self._context = context = next(iter(self._sources.values()))
        """For what all sources share."""
        self._seen_loads = 0
        self._stopping = asyncio.Event()
        self._may_start = asyncio.Event()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._started: dict[Queue, set[str]] = defaultdict(set)
        """The files that came from each queue and have not been held yet."""
        self._run: dict[Queue, set[str]] = defaultdict(set)
        """Those of them that have not had a slot yet. The next run starts after them."""
        self._unopened: set[Queue] = set()
        """The queues whose run is a backlog, none of which has had a slot."""
        self.files: dict[str, Attempts] = {}
        self.backlog = Backlog(context.settings.spool.dir)

    def look_at(self, uris: Iterable[str], origin: Origin) -> None:
        """A file of a bucket that the config lacks is left as it is, also in the ledger."""
        by_feed = defaultdict(list)
        for uri in uris:
            if file := self.files.get(uri):
                file.task.hinted.set()
                if origin == "announced" and file.task.slot.queue.origin != "announced":
                    file.task.slot.announce()
                    file.task.in_backlog = False
            elif not self._stopping.is_set() and (source := self._source_of(uri)):
                route = source.router.route(key_in(uri))
                by_feed[route.feed if isinstance(route, Route) else ""].append(uri)
        for feed, new in by_feed.items():
            self.backlog.add(Queue(feed, origin), new)
            self._may_start.set()

    def note_replay(self, uri: str, request: ReplayRequest) -> None:
        """It takes effect at the next look at the file."""
        if not self._stopping.is_set():
            self.backlog.note_replay(uri, request)
        if file := self.files.get(uri):
            file.task.replay = request

    def reconsider(self) -> None:
        """After a reload, which has changed the sources and the lines in place."""
        self._seen_loads = 0
        for file in self.files.values():
            file.reconsider()

    def _source_of(self, uri: str) -> WorkerContext | None:
        config = source_of_uri(self._configs, uri)
        return self._sources[config.name] if config else None

    def stop(self) -> None:
        """Lets `run` finish the files that are nearly done, and hand over. Cancelling `run` does neither."""
        self._stopping.set()

    async def run(self) -> None:
        expire = partial(forget_old_keys, self._context, self.writer, self.files)
        restores = [partial(self.writer.restore_outputs, name) for name in self._sources]
        chores: list[Callable[[], Awaitable[None]]] = [self._start_files, self._watch, expire, *restores]
        try:
            async with asyncio.TaskGroup() as tasks:
                writing = tasks.create_task(self.writer.run())
                try:
                    async with in_background(*(keep_trying(c) for c in chores)):
                        await self._stopping.wait()
                    await self._end_files(FINISHING_SECONDS)
                    self.writer.hand_over()
                    await asyncio.wait([writing], timeout=HANDOVER_SECONDS)
                finally:
                    cancel_until_done(writing)
        finally:
            self._stopping.set()
            self.backlog.close()
            self.writer.index.close()
            await self._end_files(0)

    async def _end_files(self, grace: float) -> None:
        for uri, task in self._tasks.items():
            if grace and self.files[uri].task.stage in ("publishing", "moving"):
                asyncio.get_running_loop().call_later(grace, cancel_until_done, task)
            else:
                cancel_until_done(task)
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _start_files(self) -> None:
        """Each queue gets a share, so that it has files waiting whenever the slots give it a turn."""
        partitions = self._context.layout.work.partitions
        most = max(FEWEST_STARTED, MOST_STARTED // partitions)
        run = min(max(SHORTEST_RUN, IN_ALL_RUNS // partitions), LONGEST_RUN)
        while True:
            await self._may_start.wait()
            await self.writer.loaded.wait()
            self._may_start.clear()
            for queue in (queues := self.backlog.queues(retries=False)):
                if not self._run[queue]:
                    self._start(queue, max(2, most // len(queues)), max(2, run // len(queues)))

    def _start(self, queue: Queue, share: int, at_once: int) -> None:
        run = self.backlog.take(queue, min(at_once, share - len(self._started[queue])))
        if in_backlog := len(run) >= BACKLOG_FILES and queue.origin != "retry":
            self._unopened.add(queue)
        for uri, failures in run:
            source, key = self._source_of(uri), key_in(uri)
            # A hint that some other program misplaced must not give a key a second owner.
            if source and source.work.partition_of(key) == self.writer.partition:
                task = FileTask(source, self.writer, key)
                file = self.files[uri] = Attempts(task, failures, self._check_source)
                self._started[queue].add(uri)
                self._run[queue].add(uri)
                self._tasks[uri] = asyncio.create_task(self._tend(file, queue))
                task.slot.queue, task.in_backlog = queue, in_backlog
                task.replay = self.backlog.replay_of(uri) if source.kept else None
            else:
                self._may_start.set()

    async def _tend(self, file: Attempts, queue: Queue) -> None:
        """Keeps at a key until nothing is left to do for it."""
        task, got_slot = file.task, partial(self._admit, queue, file.task.uri)
        try:
            while not self._stopping.is_set():
                if retry := await file.make_one(self._sources, got_slot, self._take_turn):
                    self._make_room(queue, task.uri)
                    task.slot.queue = Queue(queue.feed, "retry")
                    if not file.held and len(self._held) >= MOST_HELD:
                        wait = 0 if task.hinted.is_set() else retry.seconds or 0
                        self.backlog.set_aside(task.slot.queue, task.uri, retry.reason, wait, file.failures)
                        return
                    self._held.add(task.uri)
                    await file.wait(retry)
                elif task.hinted.is_set() or task.look_again:
                    self._held.discard(task.uri)
                    await asyncio.sleep(0.02)  # a key that never holds still must not spin the loop
                else:
                    return
        finally:
            del self.files[task.uri], self._tasks[task.uri]
            self._make_room(queue, task.uri)
            self._held.discard(task.uri)
            if line := self._lines.get(task.feed_name):
                line.leave(task.key)

    def _take_turn(self, feed: str, upload: ObjectVersion) -> None:
        if feed not in self._lines:  # a reload came during the attempt
            raise Stale
        self._lines[feed].take_turn(upload)

    def _make_room(self, queue: Queue, uri: str) -> None:
        self._started[queue].discard(uri)
        self._leave_run(queue, uri)

    def _admit(self, queue: Queue, uri: str) -> None:
        """Once the first of a run has a slot, the others are next, so the ledger may wait for them."""
        if queue in self._unopened and uri in self._run[queue] and self.files[uri].task.in_backlog:
            self._unopened.remove(queue)
            for other in self._run[queue]:
                self.writer.expect(self.files[other].task)
            self.writer.index.read_ahead(map(self.writer.key_of, self._run[queue]))
        self._leave_run(queue, uri)

    def _leave_run(self, queue: Queue, uri: str) -> None:
        (run := self._run[queue]).discard(uri)
        if not run:
            self._may_start.set()

    async def _watch(self) -> None:
        while True:
            await self._free_slots_while_stuck()
            if self.backlog.lost:
                await self._context.work.request_sweep(self.writer.partition)
                self.backlog.lost, self._seen_loads = False, 0
            # Not only at first: a later load may bring what a woken zombie has written.
            if self._seen_loads != self.writer.loads:
                self._seen_loads = self.writer.loads
                for keys in self.writer.index.unfinished():
                    uris = map(self.writer.uri_of, keys)
                    self.look_at([uri for uri in uris if uri not in self.files], "announced")
                    await asyncio.sleep(0)
            room = (MOST_HELD - len(self._held)) // self._context.layout.work.partitions
            for queue in (queues := self.backlog.queues(retries=True)):
                self._start(queue, share := max(TURNS_A_SECOND, room // len(queues)), share)
            await asyncio.sleep(1)

    async def _free_slots_while_stuck(self) -> None:
        """A file keeps its slot, and so its spool, while no other partition's file wants it."""
        patience = STUCK_SECONDS
        while not await wait_up_to(patience, self.writer.loaded):
            patience, files = 1, [file for file in self.files.values() if file.under_way]
            waiting = [file for file in files if not file.task.slot.held]
            for file in waiting or [file for file in files if file.task.slot.in_demand]:
                file.interrupt()
