"""One owned partition: its files side by side, one task for each key."""

import asyncio
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice

from jsondrop.errors import Superseded, Unavailable
from jsondrop.observe import metrics
from jsondrop.observe.retries import backoff_seconds, note_retry
from jsondrop.observe.status import HeldFile, HoldReason
from jsondrop.worker.case import Case, Hold
from jsondrop.worker.changes import Change
from jsondrop.worker.entries import NO_ENTRY
from jsondrop.worker.ingest import ingest
from jsondrop.worker.ordering import Line
from jsondrop.worker.outbox import Outbox, Stale
from jsondrop.worker.workshop import Workshop

CAUTIOUS_SECONDS = 600
EXPIRY_SECONDS = 30
FINISHING_SECONDS = 5
HANDOVER_SECONDS = 3
# For one worker. Further held files keep only their key, and are looked at in turn.
MOST_HELD = 20_000
TURNS_A_SECOND = 10

log = logging.getLogger(__name__)


class Partition:
    def __init__(self, shop: Workshop, outbox: Outbox, lines: Mapping[str, Line]) -> None:
        self._shop = shop
        self._lines = lines
        self._taken_at = time.monotonic()
        self._stopping = asyncio.Event()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self.cases: dict[str, Case] = {}
        self.set_aside: dict[str, HoldReason] = {}
        self.outbox = outbox

    def look_at(self, key: str) -> None:
        if case := self.cases.get(key):
            case.news.set()
        elif not self._stopping.is_set():
            self.set_aside.pop(key, None)
            case = self.cases[key] = Case(self._shop, self.outbox, key)
            self._tasks[key] = asyncio.create_task(self._tend(case))

    def stop(self) -> None:
        """Lets `run` finish the files that are nearly done, and hand over. Cancelling `run` does neither."""
        self._stopping.set()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                outbox = tasks.create_task(self.outbox.run())
                housekeeping = tasks.create_task(self._keep_house())
                await self._stopping.wait()
                housekeeping.cancel()
                await self._end_cases(FINISHING_SECONDS)
                self.outbox.hand_over()
                await asyncio.wait([outbox], timeout=HANDOVER_SECONDS)
                outbox.cancel()
        finally:
            self._stopping.set()
            await self._end_cases(0)

    async def _end_cases(self, grace: float) -> None:
        nearly_done = [
            self._tasks[key] for key, case in self.cases.items() if case.stage in ("publishing", "moving")
        ]
        for task in set(self._tasks.values()) - set(nearly_done):
            task.cancel()
        if nearly_done and grace:
            await asyncio.wait(nearly_done, timeout=grace)
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _tend(self, case: Case) -> None:
        """Keeps at a key until nothing is left to do for it."""
        failures = 0
        try:
            while not self._stopping.is_set():
                hold = await self._attempt(case, failures)
                failures = failures + 1 if hold and hold.reason == "failing" else 0
                if hold and not case.held and len(self._shop.held) >= MOST_HELD:
                    self.set_aside[case.key] = hold.reason
                    return
                if hold:
                    self._shop.held.add(case.key)
                    await _sit_out(case, hold, failures)
                elif case.news.is_set():
                    await asyncio.sleep(0.02)  # a key that never holds still must not spin the loop
                else:
                    return
        finally:
            del self.cases[case.key], self._tasks[case.key]
            self._shop.held.discard(case.key)
            if line := self._lines.get(case.feed_name):
                line.leave(case.key)

    async def _attempt(self, case: Case, failures: int) -> Hold | None:
        try:
            await self._take_slot(case)
            case.news.clear()
            case.entry = self.outbox.ledger.get(case.key)
            lately = time.monotonic() - self._taken_at < CAUTIOUS_SECONDS
            case.cautious = lately and self.outbox.crashed_tenure_id is not None
            await ingest(case, self._lines)
        except Hold as hold:
            return hold.with_traceback(None)
        except (Superseded, Stale):
            case.news.set()
        except Unavailable as error:
            note_retry(error, key=case.key)
            return Hold("failing", str(error), backoff_seconds(failures + 1))
        except Exception as error:
            # A fault of ours is no reason to reject the file, nor to stop the others.
            metrics.RETRIES.labels("internal").inc()
            log.exception("unexpected error; will retry", extra={"key": case.key})
            return Hold("failing", f"unexpected {type(error).__name__}", backoff_seconds(failures + 1, 600))
        finally:
            case.slot.release()
            case.enter("queued")
        case.held = None
        self._shop.held.discard(case.key)
        return None

    async def _take_slot(self, case: Case) -> None:
        """The files of a partition that cannot load its ledger must leave the slots to the others."""
        while True:
            await self.outbox.loaded.wait()
            await case.slot.take(0)
            if self.outbox.loaded.is_set():
                return
            case.slot.release()

    async def _keep_house(self) -> None:
        cap = max(1, self._shop.settings.ledger.max_entries // self._shop.layout.ledger.partitions)
        while True:
            await self.outbox.loaded.wait()
            # Not only at first: a reload may bring what a woken zombie has written.
            for key, entry in self.outbox.ledger.entries.items():
                if entry.unfinished and key not in self.cases and key not in self.set_aside:
                    self.look_at(key)
            await self._forget(self.outbox.ledger.expired(time.time()))
            for _ in range(EXPIRY_SECONDS):
                await asyncio.sleep(1)
                self._look_at_those_set_aside()
                metrics.LEDGER_EVICTIONS.inc(await self._forget(self.outbox.ledger.beyond(cap)))

    def _look_at_those_set_aside(self) -> None:
        room = (MOST_HELD - len(self._shop.held)) // self._shop.layout.ledger.partitions - len(self.cases)
        for key in list(islice(self.set_aside, max(room, TURNS_A_SECOND))):
            self.look_at(key)

    async def _forget(self, keys: list[str]) -> int:
        changes = [
            Change(key, self.outbox.ledger.get(key), NO_ENTRY) for key in keys if key not in self.cases
        ]
        commits = (self.outbox.commit(change, urgent=False) for change in changes)
        return (await asyncio.gather(*commits, return_exceptions=True)).count(NO_ENTRY)


async def _sit_out(case: Case, hold: Hold, failures: int) -> None:
    since = case.held.since if case.held and case.held.reason == hold.reason else datetime.now(UTC)
    case.held = HeldFile(case.key, case.feed_name, hold.reason, str(hold), since, failures)
    if hold.reason == "failing":
        case.news.clear()  # the retry looks at the key anyway, and old news must not cut the back-off short
    with suppress(TimeoutError):
        async with asyncio.timeout(hold.seconds):
            await case.news.wait()
