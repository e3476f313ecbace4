"""`--workers`: children come back after a death, and never outlive their parent."""

import json
from contextlib import suppress

import psutil
import pytest

from tests.support.deliveries import assert_arrived_once, key_on, lines
from tests.support.patched import patched


def working_pids(service):
    return {entry["pid"] for entry in service.log_entries() if entry["message"] == "partitions assigned"}


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_killed_child_is_replaced_and_all_end_with_their_parent(rig):
    rig.configure(kafka={"session_timeout": "3s"}, events={"sweep": {"every": "0.5s"}})
    service = rig.start("--workers", "2")
    rig.wait_until(lambda: len(working_pids(service)) == 2, "both children")
    psutil.Process(min(working_pids(service))).kill()
    keys = [key_on(partition, 2) for partition in range(2)]
    for key in keys:
        rig.put(key, lines(2))
    rig.wait_until(lambda: len(working_pids(service)) == 3, "the replacement")
    rig.wait_for_empty_inbox()
    for key in keys:
        assert_arrived_once(rig, key, lines(2))
    assert service.metric("jsondrop_worker_restarts_total") == 1

    children = psutil.Process(service.process.pid).children()
    service.process.kill()
    rig.wait_until(lambda: not any(map(is_alive, children)), "the children to end")


def test_a_crash_in_a_child_is_a_json_line_without_the_exceptions_text(rig):
    service = rig.start("--workers", "2", wait=False, **patched(crash="private-value"))
    service.wait_until(lambda: "worker died" in service.output())
    entries = [json.loads(line) for line in service.output().split("\n")[:-1]]
    assert {entry["exception"] for entry in entries if entry["message"] == "crashed"} == {"ValueError"}
    assert "private-value" not in service.output()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"feeds": {"orders": {"root": "$.["}}}, "feeds.orders.root"),
        ({"kafka": {"tls": {"ca_file": "missing.pem"}}}, "kafka.tls.ca_file"),
    ],
)
def test_a_bad_config_is_one_message_and_status_2(rig, change, cause):
    rig.configure(**change)
    [message] = rig.run_once("--workers", "2", status=2).output().splitlines()
    assert cause in message
