"""`counted.py FILE ARGUMENT...` runs `python ARGUMENT...`, and counts its HTTP requests in FILE.

A proxy could count them too, but would change how the files bunch.
"""

import mmap
import os
import runpy
import sys
from typing import Any

if is_today := sys.argv[2] == "-m":  # the release has a launcher
    os.environ["FROZENLIST_NO_EXTENSIONS"] = "1"  # as `run` does, which comes too late for the import below

from aiohttp import ClientSession

with open(sys.argv[1], "r+b") as file:
    count = memoryview(mmap.mmap(file.fileno(), 8)).cast("Q")


def count_calls(owner: type, method: str) -> None:
    request = getattr(owner, method)

    def counted(*arguments: Any, **options: Any) -> Any:
        count[0] += 1
        return request(*arguments, **options)

    setattr(owner, method, counted)


count_calls(ClientSession, "_request")
if is_today:  # the release has only aiohttp's session
    from jsondrop.storage.s3.internals.connections import Pool

    count_calls(Pool, "request")
    sys.argv = sys.argv[3:]
    runpy.run_module(sys.argv[0], run_name="__main__")
else:
    sys.argv = sys.argv[2:]
    runpy.run_path(sys.argv[0], run_name="__main__")
