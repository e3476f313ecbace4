import json
import time

OFTEN = {"sweep": {"every": "0.2s"}}


def test_an_ordered_feed_is_published_oldest_first_across_workers_and_holds_up_no_other(rig, proxy):
    rig.configure(
        feeds={"orders": {"ordered": True}, "other": {}}, kafka={"topics": {"partitions": 4}}, events=OFTEN
    )
    stuck = proxy.fail("GetObject", "*/z0.json", times=None)
    names = []
    for group in ("z", "m", "a"):
        for name in (f"{group}{n}" for n in range(6)):
            rig.put(f"inbox/orders/{name}.json", json.dumps({"name": name}))
            names.append(name)
        time.sleep(1.1)  # within one second, the key decides
    rig.put("inbox/other/a.json", "{}")
    rig.start("--workers", "2")
    rig.wait_for_key("processed/other/a.json")
    rig.wait_until(lambda: rig.metric("jsondrop_files_held", state="waiting") == 17, "the line to form")
    assert rig.records() == []

    rig.s3.delete_object(Bucket=rig.bucket, Key="inbox/orders/m2.json")
    rig.put("inbox/orders/z3.json", json.dumps({"name": "z3 again"}))
    stuck.release()
    rig.wait_for_empty_inbox()
    assert [record["name"] for record in rig.records()] == [n for n in names if n not in ("m2", "z3")] + [
        "z3 again"
    ]
    assert len({message.partition for message in rig.messages()}) == 1
    rig.wait_until(lambda: rig.metric("jsondrop_files_held") == 0, "nothing to wait")


def test_a_file_that_waits_for_its_control_file_holds_up_an_ordered_feed(rig):
    rig.configure(feeds={"orders": {"ordered": True, "control_file": True}})
    for name in ("a", "b", "c"):
        rig.put(f"inbox/orders/{name}.json", json.dumps({"name": name}))
    for name in ("a", "c"):
        rig.put(f"inbox/orders/{name}.ctl", "1")
    rig.run_once()
    assert rig.records() == [{"name": "a"}]

    rig.put("inbox/orders/b.ctl", "1")
    rig.run_once()
    assert [record["name"] for record in rig.records()] == ["a", "b", "c"]
    assert rig.keys("inbox/") == []
