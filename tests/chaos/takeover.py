"""`python -m tests.chaos.takeover`: how long a file waits after `kill -9`, with the default settings."""

import tempfile
import time
from pathlib import Path

from tests.support.deliveries import LARGE, assert_arrived_once, key_on, lines
from tests.support.patched import patched, wait_for_halt
from tests.support.rig import Rig
from tests.support.servers import kafka_and_moto

PARTITIONS = 6


def seconds_to_finish(rig, replaced):
    """The victim dies inside a file's second transaction. With `replaced`, a new worker joins at once."""
    rig.config["kafka"] = {"bootstrap_servers": rig.addresses.bootstrap_servers}
    rig.use_queue()
    keys = [key_on(partition, PARTITIONS) for partition in range(PARTITIONS)]
    rig.start()
    victim = rig.start(**patched(small_transactions=True, halts=dict.fromkeys(keys, "before commit 2")))
    *_, owned = (entry["partitions"] for entry in victim.log_entries() if "partitions" in entry)
    key = keys[owned[0]]
    rig.put(key, lines(LARGE))
    wait_for_halt(victim, key)
    victim.kill()
    killed_at = time.monotonic()
    if replaced:
        rig.start(wait=False)
    rig.wait_for_empty_inbox()
    seconds = time.monotonic() - killed_at
    assert_arrived_once(rig, key, lines(LARGE))
    return seconds


if __name__ == "__main__":
    with kafka_and_moto() as addresses:
        for replaced in (False, True, False, True):
            with tempfile.TemporaryDirectory() as folder, Rig(addresses, Path(folder)) as rig:
                print(f"replaced={replaced}: moved {seconds_to_finish(rig, replaced):.1f} s after the kill")
