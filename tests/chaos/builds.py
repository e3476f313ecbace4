"""The service of a chaos run: patched to lose an answer on request, and perhaps broken on purpose."""

import json
import os
import re
import runpy
import sys
import threading
import time
from pathlib import Path

_VARIABLE = "CHAOS_BUILD"
_PATCHED = Path(__file__).parents[1] / "support/patched.py"


def build(request, broken=False, **patches):
    """Options for `rig.start`. The worker that removes the file `request` loses the answer to a commit."""
    patches = json.dumps({"small_transactions": True, "lost_answer_on_request": str(request), **patches})
    env = {_VARIABLE: json.dumps(broken), "TEST_PATCHES": patches}
    return {"program": (sys.executable, __file__), "env": env}


def _break_promises():
    """Each in a feed of its own, so that one run shows which check catches which."""
    from jsondrop.ingest import lifecycle
    from jsondrop.ingest.after import names
    from jsondrop.ingest.task import RetryLater
    from jsondrop.parser.reader import RecordReader
    from jsondrop.worker.order import Line

    record = rb'\{"upload":\d+,"n":%d,[^}]*"feed":"%s"\}'
    mistakes = {
        record % (2, b"plain") + rb",?\s*": b"",
        record % (2, b"kept") + rb",?\s*": rb"\g<0>\g<0>",
        rb"(%s)(.*?)(%s)" % (record % (1, b"lenient"), record % (2, b"lenient")): rb"\3\2\1",
        rb'"customer"(?=[^}]*"feed":"masked")': b'"unmasked"',
        rb'(?s)(?<="feed":"strict"\})(.*)': lambda rest: rest[0].replace(b",}", b"}"),
    }
    first_asked, slips = {}, [KeyError("broken on purpose")]

    def wrongly(read):
        def misread(reader, chunk):
            if slips:
                raise slips.pop()
            for mistake, instead in mistakes.items():
                chunk = re.sub(mistake, instead, bytes(chunk), flags=re.DOTALL)
            return read(reader, chunk)

        return misread

    def hold_the_first(line, upload):
        key, since = first_asked.setdefault(line, (upload.key, time.monotonic()))
        if key == upload.key and time.monotonic() < since + 3:
            raise RetryLater("order", "broken on purpose", 0.5)

    async def no_marker(*_):
        pass

    RecordReader.feed, RecordReader.at_once = wrongly(RecordReader.feed), wrongly(RecordReader.at_once)
    Line.take_turn, lifecycle.await_marker = hold_the_first, no_marker
    names.REPORT_SUFFIX = ".misnamed"
    threading.Thread(target=_leak, daemon=True).start()


def _leak():
    held = []
    for _ in range(300):
        held.append((os.dup(0), b"." * 2**20))
        time.sleep(0.05)
    threading.Event().wait()


if __name__ == "__main__":
    if json.loads(os.environ[_VARIABLE]):
        _break_promises()
    runpy.run_path(str(_PATCHED), run_name="__main__")
