"""What a process that runs for long does about its memory."""

import asyncio
import gc
import resource
import time

from jsondrop.config import MiB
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


async def tidy_memory() -> None:
    """Runs until it is cancelled, and does its work between files where it can.

    Reloads, lost partitions and errors leave cycles, which hold types, clients and buffers. Python goes by
    the number of objects, so it would keep them for hours, and those that lived a while almost for ever.
    The heap, in turn, would stay as large as in its busiest moment.
    """
    touched, collect_in = 0, COLLECT_SECONDS
    while True:
        started = time.process_time()
        await asyncio.sleep(REST_SECONDS)
        at_rest = time.process_time() - started < REST_SHARE * REST_SECONDS
        collect_in -= REST_SECONDS
        if collect_in <= (0 if at_rest else -OVERDUE_SECONDS):
            started = time.process_time()
            gc.collect()
            collect_in = max(COLLECT_SECONDS, (time.process_time() - started) / COLLECT_SHARE)
        if at_rest and _touched_bytes() - touched > GROWTH_BYTES:
            return_freed_buffers()
            touched = _touched_bytes()


def _touched_bytes() -> int:
    """Of all the pages that the process has taken from the system so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt * resource.getpagesize()
