import json
import os
import pty
import re
import subprocess
import sys

PROGRAM = """
import asyncio, logging
from jsondrop.observe.logs import start_logging

start_logging()
record = "".join(["private", "-value"])
logging.getLogger("jsondrop").warning("will retry", extra={"key": "a\\x1b[2J\\nb.json"})

async def fail():
    raise ValueError(record)

async def main():
    asyncio.create_task(fail())
    asyncio.get_running_loop().call_soon(int, record)
    await asyncio.sleep(0.01)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(fail())

asyncio.run(main())
"""


def test_even_a_crash_is_json_lines_and_quotes_no_record():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=False)
    first, *errors = map(json.loads, done.stderr.splitlines())
    assert (done.returncode, done.stdout) == (1, "")
    assert (first["level"], first["message"], first["key"]) == ("warning", "will retry", "a\x1b[2J\nb.json")
    assert [error["exception"] for error in errors] == ["ValueError"] * 3
    assert errors[-1]["message"] == "crashed"
    assert errors[-1]["stack"][-1].endswith(" fail")
    assert "private-value" not in done.stderr


def test_a_terminal_gets_text_that_a_key_cannot_drive():
    reader, terminal = pty.openpty()
    with subprocess.Popen([sys.executable, "-c", PROGRAM], stderr=terminal), open(reader, "rb") as screen:
        first_line = screen.readline().decode()
        assert b"ERROR" in screen.readline()
        while b"crashed" not in screen.readline():
            pass
    os.close(terminal)
    assert first_line[9:] == "WARNING will retry  key='a\\x1b[2J\\nb.json'\r\n"


def test_no_line_pays_for_a_look_at_its_callers_frames():
    program = (
        PROGRAM.partition("record =")[0] + "logging.Logger.findCaller = None; logging.warning('written')"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert json.loads(done.stderr)["message"] == "written"


def test_a_line_that_is_written_often_is_like_any_other_and_a_full_disk_raises_nothing(tmp_path):
    program = PROGRAM.partition("record =")[0] + (
        "import resource\n"
        "from jsondrop.observe.logs import log_often\n"
        "log, facts = logging.getLogger('jsondrop'), {'key': 'ä\\x1b', 'codes': ['a'], 'of': None}\n"
        "log.info('done', extra=facts)\n"
        "logging.Logger.makeRecord = None\n"
        "log_often(log, logging.INFO, 'done', facts)\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))\n"
        "log_often(log, logging.INFO, 'done', facts)\n"
        "print('went on')"
    )
    with (tmp_path / "log").open("w") as log:
        done = subprocess.run(
            [sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=log, check=False
        )
    usual, often = (re.sub(r"\d", "0", line) for line in (tmp_path / "log").read_text().splitlines())
    assert (often, done.stdout) == (usual, b"went on\n")
