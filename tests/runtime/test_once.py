"""When `--once` ends, and with which status."""

import pytest

from jsondrop.dev.process import LOOPBACK, free_port
from tests.support.deliveries import assert_arrived_once, key_on, lines
from tests.support.patched import patched

IMPATIENT = patched(constants={"runtime.once.PATIENCE_SECONDS": 1})


def last_line(service):
    assert "Traceback" not in service.output()
    return service.output().splitlines()[-1]


def test_waiting_and_rejected_files_are_no_failure(rig):
    rig.configure(feeds={"orders": {}, "paired": {"control_file": True}})
    rig.put("inbox/orders/bad.json", "{bad}")
    waiting = ["inbox/paired/a.json", "inbox/paired/b.ctl"]
    for key in waiting:
        rig.put(key, "1")
    rig.run_once()
    assert rig.keys("inbox/") == waiting
    assert [receipt["outcome"] for receipt in rig.receipts()] == ["rejected"]


def test_files_that_keep_failing_are_named_after_a_few_spaced_attempts(rig, proxy):
    proxy.fail("GetObject", "*/unreadable.jsonl", status=403, times=None)
    unmovable = proxy.fail("CopyObject", "*/unmovable.jsonl", status=403, times=None)
    for name in ("unreadable", "unmovable", "fine"):
        rig.put(f"inbox/orders/{name}.jsonl", lines(1))
    output = rig.run_once(status=1).output()

    named = sorted(line for line in output.splitlines() if "keeps failing" in line)
    assert [line.split()[1] for line in named] == rig.keys("inbox/")
    assert len(named) == 2 and all("AccessDenied" in line for line in named)
    assert unmovable.hits < 12
    assert_arrived_once(rig, "inbox/orders/fine.jsonl", lines(1))


@pytest.mark.parametrize(
    ("section", "setting", "cause"),
    [("kafka", "bootstrap_servers", "cannot connect to"), ("storage", "endpoint_url", "cannot list")],
)
def test_a_server_that_is_down_ends_it_with_the_cause(rig, section, setting, cause):
    nobody = ("http://" if section == "storage" else "") + f"{LOOPBACK}:{free_port()}"
    rig.configure(**{section: {setting: nobody}})
    assert last_line(rig.run_once(status=1, **IMPATIENT)).startswith(f"jsondrop: {cause}")


def test_several_workers_beside_a_running_service_wait_for_its_files_too(rig, proxy):
    rig.configure(kafka={"topics": {"partitions": 3}})
    running = rig.start()
    keys = [key_on(partition, 3) for partition in range(3)]
    slow = proxy.hold("DeleteObject", times=None)
    for key in keys:
        rig.put(key, lines(2))
    once = rig.start("--once", "--workers", "2")
    slow.wait()
    assert once.running
    slow.release()
    assert once.process.wait(80) == 0
    for key in keys:
        assert_arrived_once(rig, key, lines(2))
    assert running.running


def test_a_stop_before_the_end_is_no_success(rig, proxy):
    reading = proxy.hold("GetObject")
    rig.put("inbox/orders/a.jsonl", lines(1))
    service = rig.start("--once", wait=False)
    reading.wait()
    assert service.stop() == 1
    assert last_line(service) == "jsondrop: stopped by a signal before the inbox was done"
