"""How many files are in hand at once. This, with the spool's budget, bounds a worker's memory."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from jsondrop.config.units import KiB, MiB
from jsondrop.observe import metrics

LIGHT_BYTES = 32 * KiB


class Lane:
    """Files of like size queue together, so that large ones never hold up small ones."""

    def __init__(self, largest: float, files: int, engines: int, transaction_bytes: int) -> None:
        self.largest = largest
        self.files = asyncio.Semaphore(files)
        self.engines = asyncio.Semaphore(engines)
        self.transaction_bytes = transaction_bytes
        self.queued = 0


class Slots:
    def __init__(self) -> None:
        self.lanes = (
            # Small files spend their time waiting for S3, and need an engine only once they have arrived.
            Lane(512 * KiB, files=32, engines=2, transaction_bytes=MiB),
            Lane(64 * MiB, files=4, engines=4, transaction_bytes=8 * MiB),
            Lane(math.inf, files=2, engines=2, transaction_bytes=8 * MiB),
        )
        # A file that is read and gave little holds no memory to speak of, and the more of them wait
        # together, the more share a transaction.
        self.light = Lane(LIGHT_BYTES, files=128, engines=1, transaction_bytes=MiB)
        self._door = asyncio.Lock()
        self._preparing = 0
        self._nobody_preparing = asyncio.Event()
        self._nobody_preparing.set()

    @asynccontextmanager
    async def preparing(self, *, alone: bool) -> AsyncIterator[None]:
        async with self._door:
            if alone:
                await self._nobody_preparing.wait()
                yield
                return
        self._preparing += 1
        self._nobody_preparing.clear()
        try:
            yield
        finally:
            self._preparing -= 1
            if not self._preparing:
                self._nobody_preparing.set()


class Slot:
    """One file's place in a lane."""

    def __init__(self, slots: Slots) -> None:
        self._slots = slots
        self.lane = slots.lanes[0]
        self.held = False

    def must_wait(self, size: int) -> bool:
        return not self._fits(size) and self._lane_for(size).files.locked()

    async def take(self, size: int) -> None:
        """Gives up a place that is too small while it waits for a larger one."""
        if self._fits(size):
            return
        self.release()
        self.lane = self._lane_for(size)
        self.lane.queued += 1
        try:
            await self.lane.files.acquire()
        finally:
            self.lane.queued -= 1
        self.held = True
        metrics.IN_PROGRESS.inc()

    async def lighten(self) -> None:
        """For a file with no more than LIGHT_BYTES of output. It keeps its place until it has the new one."""
        await self._slots.light.files.acquire()
        self.lane.files.release()
        self.lane = self._slots.light

    def release(self) -> None:
        if self.held:
            self.held = False
            self.lane.files.release()
            metrics.IN_PROGRESS.dec()

    def _fits(self, size: int) -> bool:
        return self.held and size <= self.lane.largest

    def _lane_for(self, size: int) -> Lane:
        return next(lane for lane in self._slots.lanes if size <= lane.largest)
