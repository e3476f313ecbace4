"""An archive through the service: a resume, a repeat and a replay keep its members and its upload time."""

import io
import json
import time
import zipfile

from tests.support.deliveries import LARGE, lines
from tests.support.patched import patched, wait_for_halt

KEY = "inbox/orders/dt=2026-12-01/export.zip"
CONTEXT = {
    "from": {"file": "member"},
    "at": {"file": "uploaded_at"},
    "day": {"partition": "dt", "type": "date"},
}


def test_a_zip_is_resumed_between_its_members_with_the_time_that_it_began_with(rig):
    records = lines(LARGE).splitlines(keepends=True)
    with zipfile.ZipFile(stored := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for part in range(7):
            archive.writestr(f"{part}.json", b"".join(records[part * LARGE // 7 : (part + 1) * LARGE // 7]))
        archive.writestr("README", "Daily export")
    feed = {"context": CONTEXT, "partial_load": True}
    rig.configure(feeds={"orders": feed}, kafka={"session_timeout": "3s"})
    rig.put(KEY, stored.getvalue())
    service = rig.start(**patched(small_transactions=True, halts={KEY: "after commit 2"}))
    wait_for_halt(service, KEY)
    service.kill()
    assert 0 < len(rig.records()) < LARGE
    time.sleep(1)  # so that the same bytes get another time
    rig.put(KEY, stored.getvalue())
    rig.run_once()

    published, [receipt] = rig.records(), rig.receipts()
    assert [{name: record[name] for name in record.keys() - CONTEXT} for record in published] == [
        json.loads(line) for line in records
    ]
    assert {(record["at"], record["day"]) for record in published} == {(receipt["uploaded_at"], "2026-12-01")}
    assert (published[0]["from"], published[-1]["from"]) == ("0.json", "6.json")
    assert [(error["member"], error["record"]) for error in receipt["errors"]] == [("README", LARGE + 1)]
    assert receipt["warnings"] == []
    assert json.loads(rig.get(KEY.replace("inbox", "partial") + ".rejects.jsonl"))["member"] == "README"


def test_a_replay_keeps_the_first_time_and_a_later_copy_is_still_a_repeat(rig):
    rig.configure(feeds={"orders": {"context": CONTEXT, "min_records": 2}})
    rig.put(KEY, '{"id":1}')
    rig.run_once()
    for min_records in (2, 1):
        rig.configure(feeds={"orders": {"context": CONTEXT, "min_records": min_records}})
        rig.command("replay")
        rig.run_once()
    rig.put(KEY, '{"id":1}')
    rig.run_once()

    first, _, replayed, repeat = rig.receipts()
    assert [record["at"] for record in rig.records()] == [first["uploaded_at"]] != [replayed["uploaded_at"]]
    assert repeat["repeat_of"] == replayed["file_id"]


def test_a_zip_past_the_spools_share_is_rejected_unless_it_is_partly_published(rig):
    with zipfile.ZipFile(stored := io.BytesIO(), "w") as archive:
        archive.writestr("a.jsonl", lines(LARGE))
    rig.put(KEY, stored.getvalue())
    service = rig.start(**patched(small_transactions=True, halts={KEY: "after commit 1"}))
    wait_for_halt(service, KEY)
    service.kill()

    rig.configure(spool={"max_bytes": 5000})
    rig.put("inbox/orders/new.zip", stored.getvalue())
    service = rig.start(**patched(constants={"pipeline.spool.MEMORY_TO_REWIND": 1000}))
    rig.wait_until(lambda: rig.keys("inbox/") == [KEY], "the new zip to move")
    service.wait_until(lambda: "free of its share of spool.max_bytes" in service.output())
    [receipt] = rig.receipts()
    assert (receipt["outcome"], receipt["errors"][0]["code"]) == ("rejected", "too_large")
    assert "spool.max_bytes is 5,000" in receipt["errors"][0]["message"]
