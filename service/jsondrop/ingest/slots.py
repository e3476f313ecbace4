"""How many files are in hand at once. This, with the spool's budget, bounds a worker's memory."""

import asyncio
import math
import time
from collections import deque
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Literal, NamedTuple

from jsondrop.config import KiB, MiB

LIGHT_BYTES = 32 * KiB
SMALL_BYTES = 512 * KiB
SWOLLEN_BYTES = MiB
HEAVY_BYTES = 2 * MiB
STALL_SECONDS = 2

_AS_IT_IS = nullcontext()

Origin = Literal["announced", "swept", "retry"]


class Queue(NamedTuple):
    """Feeds take turns, and within a feed so do the origins."""

    feed: str
    origin: Origin


class FairSemaphore:
    """Serves its queues in turn, so that a backlog in one starves no other."""

    def __init__(self, places: int) -> None:
        self._free = places
        self._waiters: dict[str, dict[Origin, deque[asyncio.Future[None]]]] = {}
        self.waiting = 0

    def locked(self) -> bool:
        return not self._free

    def try_acquire(self) -> bool:
        if taken := self._free > 0:
            self._free -= 1
        return taken

    async def acquire(self, queue: Queue, turn: asyncio.Future[None]) -> None:
        """After `try_acquire` has failed."""
        self.enqueue(queue, turn)
        self.waiting += 1
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.release()
            raise
        finally:
            self.waiting -= 1

    def enqueue(self, queue: Queue, turn: asyncio.Future[None]) -> None:
        """A waiter may stand in several queues, and is served by the first."""
        self._waiters.setdefault(queue.feed, {}).setdefault(queue.origin, deque()).append(turn)

    def release(self) -> None:
        while self._waiters:
            feed = next(iter(self._waiters))
            origins = self._waiters.pop(feed)
            origin = next(iter(origins))
            turns = origins.pop(origin)
            turn = turns.popleft()
            if turns:
                origins[origin] = turns
            if origins:
                self._waiters[feed] = origins
            if not turn.done():
                turn.set_result(None)
                return
        self._free += 1


class Lane:
    """Files of like size queue together, so that large ones never hold up small ones."""

    def __init__(self, largest: float, files: int, engines: int, transaction_bytes: int) -> None:
        self.largest = largest
        self.files = FairSemaphore(files)
        self.engines = asyncio.Semaphore(engines)
        self.transaction_bytes = transaction_bytes
        self.left_at = -math.inf
        """When a file last gave up its slot, in monotonic time."""


class Slots:
    def __init__(self) -> None:
        self.lanes = (
            # Small files spend their time waiting for S3, and need an engine only once they have arrived.
            Lane(SMALL_BYTES, files=32, engines=2, transaction_bytes=MiB),
            Lane(64 * MiB, files=4, engines=4, transaction_bytes=32 * MiB),
            Lane(math.inf, files=2, engines=2, transaction_bytes=32 * MiB),
        )
        # Once read, a small file goes by its output. The more wait together, the more share a transaction.
        self.light = Lane(LIGHT_BYTES, files=128, engines=1, transaction_bytes=MiB)
        self.swollen = Lane(math.inf, files=4, engines=2, transaction_bytes=4 * MiB)
        self.heavy = asyncio.Semaphore(1)
        self.door = asyncio.Lock()
        self._steps = 0
        self._no_steps = asyncio.Event()
        self._no_steps.set()

    async def begin_step(self, *, alone: bool) -> None:
        """A step that is taken alone shuts the door, and waits for those that are under way."""
        if alone:
            await self.door.acquire()
            try:
                await self._no_steps.wait()
            except BaseException:
                self.door.release()
                raise
            return
        if self.door.locked():
            await self.door.acquire()
            self.door.release()
        self._steps += 1
        self._no_steps.clear()

    def end_step(self, *, alone: bool) -> None:
        if alone:
            self.door.release()
            return
        self._steps -= 1
        if not self._steps:
            self._no_steps.set()


class HeavyTurn:
    """A large record takes several times its size in memory, so files that have one in hand take turns."""

    def __init__(self, turns: asyncio.Semaphore) -> None:
        self._turns = turns
        self._held = False

    def suits(self, weight: int) -> bool:
        return self._held == (weight > HEAVY_BYTES)

    async def follow(self, weight: int) -> None:
        if weight <= HEAVY_BYTES:
            self.close()
        elif not self._held:
            await self._turns.acquire()
            self._held = True

    def unless_stalled(self) -> AbstractContextManager[object]:
        """Passes the turn on if the wait inside is long, so that a stalled request holds up no other file."""
        if not self._held:
            return _AS_IT_IS
        (inside := ExitStack()).callback(
            asyncio.get_running_loop().call_later(STALL_SECONDS, self.close).cancel
        )
        return inside

    def close(self) -> None:
        if self._held:
            self._held = False
            self._turns.release()


class Slot:
    """One file's place in a lane."""

    def __init__(self, slots: Slots) -> None:
        self._slots = slots
        self._awaited: tuple[Lane, asyncio.Future[None]] | None = None
        self.queue = Queue("", "announced")
        self.lane = slots.lanes[0]
        self.held = False

    @property
    def in_demand(self) -> bool:
        """Whether another file may be waiting for what this one holds."""
        return bool(self.lane.files.waiting) or self.lane.engines.locked() or self._slots.door.locked()

    @property
    def is_light(self) -> bool:
        return self.lane is self._slots.light

    def announce(self) -> None:
        """An event has named the file, so it need not wait behind a sweep's backlog."""
        self.queue = Queue(self.queue.feed, "announced")
        if self._awaited:
            lane, turn = self._awaited
            lane.files.enqueue(self.queue, turn)

    def must_wait(self, size: int) -> bool:
        return not self._fits(size) and self._lane_for(size).files.locked()

    async def take(self, size: int) -> None:
        """Gives up a place that is too small while it waits for a larger one."""
        if self._fits(size):
            return
        self.release()
        self.lane = self._lane_for(size)
        await self._acquire(self.lane)
        self.held = True

    async def refit(self, weight: int) -> None:
        """Once a small file is read, its output decides its lane."""
        slots = self._slots
        if weight <= LIGHT_BYTES and self.lane in (slots.lanes[0], slots.swollen):
            await self._change_to(slots.light)
        elif weight > SWOLLEN_BYTES and self.lane is slots.lanes[0]:
            await self._change_to(slots.swollen)

    def release(self) -> None:
        if self.held:
            self.held, self.lane.left_at = False, time.monotonic()
            self.lane.files.release()

    async def _change_to(self, lane: Lane) -> None:
        """It keeps its place until it has the new one, so that few can wait with their spools."""
        await self._acquire(lane)
        self.lane.files.release()
        self.lane = lane

    async def _acquire(self, lane: Lane) -> None:
        if lane.files.try_acquire():
            return
        turn: asyncio.Future[None] = asyncio.Future()
        self._awaited = lane, turn
        try:
            await lane.files.acquire(self.queue, turn)
        finally:
            self._awaited = None

    def _fits(self, size: int) -> bool:
        return self.held and size <= self.lane.largest

    def _lane_for(self, size: int) -> Lane:
        return next(lane for lane in self._slots.lanes if size <= lane.largest)
