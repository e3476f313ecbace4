"""What a process that runs for long does about its memory."""

import asyncio
import gc
import resource
import time

from jsondrop.config import MiB
from jsondrop.ingest import Slots
from jsondrop.pipeline import keep_freed_buffers, return_freed_buffers
from jsondrop.storage import drop_root_certificates

COLLECT_SECONDS = 10.0
# A busy process has many more objects to search, so it waits this much longer for a rest.
OVERDUE_SECONDS = 20
# Many thousands of held files make a collection slow, and then it comes less often.
COLLECT_SHARE = 0.002
REST_SECONDS = 1
# A process is at rest while it uses less of a core than this.
REST_SHARE = 0.2
# Less is not worth the page faults that it would cost the next file.
GROWTH_BYTES = 4 * MiB
# After a large file. The next of a series would take all of its buffers from the system again.
WARM_SECONDS = 10


def tune_memory() -> None:
    # Records make many short-lived objects and no cycles, and the imports' objects live for ever.
    gc.freeze()
    gc.set_threshold(50_000)
    keep_freed_buffers()
    drop_root_certificates()


def keep_start_up_objects() -> None:
    """The clients live for ever too. Left young, they would be searched amid the first backlog."""
    gc.collect()
    gc.freeze()


async def collect_cycles() -> None:
    """Runs until it is cancelled.

    Reloads, lost partitions and errors leave cycles, which hold types, clients and buffers. Python goes by
    the number of objects, so it would keep them for hours, and those that lived a while almost for ever.
    """
    due_in = COLLECT_SECONDS
    while True:
        at_rest = await _rests()
        due_in -= REST_SECONDS
        if due_in <= (0 if at_rest else -OVERDUE_SECONDS):
            started = time.process_time()
            gc.collect()
            due_in = max(COLLECT_SECONDS, (time.process_time() - started) / COLLECT_SHARE)


async def shrink_at_rest(slots: Slots) -> None:
    """Runs until it is cancelled. Without it, the heap would stay as large as in its busiest moment."""
    touched = 0
    while True:
        at_rest = await _rests() and time.monotonic() > slots.lanes[-1].left_at + WARM_SECONDS
        if at_rest and _touched_bytes() - touched > GROWTH_BYTES:
            return_freed_buffers()
            touched = _touched_bytes()


async def _rests() -> bool:
    """Waits a moment to see."""
    started = time.process_time()
    await asyncio.sleep(REST_SECONDS)
    return time.process_time() - started < REST_SHARE * REST_SECONDS


def _touched_bytes() -> int:
    """Of all the pages that the process has taken from the system so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt * resource.getpagesize()
