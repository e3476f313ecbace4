from collections import Counter
from concurrent.futures import ThreadPoolExecutor


def test_it_pages_runs_on_one_worker_and_piles_up_no_work_for_waiting_files(rig, proxy):
    rig.configure(
        feeds={"orders": {}, "counted": {"control_file": True}}, events={"sweep": {"every": "0.1s"}}
    )
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: rig.put(f"inbox/nobody/{n}.json", "{}"), range(1005)))
    rig.put("inbox/orders/on-the-second-page.json", "{}")
    rig.put("inbox/counted/waits.json", "{}")
    services = [rig.start(), rig.start()]
    rig.wait_for_key("processed/orders/on-the-second-page.json")
    rig.wait_until(lambda: rig.metric("jsondrop_unmatched_files") == 1005, "one worker's count")
    rig.wait_until(lambda: rig.metric("jsondrop_inbox_files") == 1, "the next sweep")
    assert sorted(service.metric("jsondrop_unmatched_files") for service in services) == [0, 1005]

    def let_sweeps_pass(count):
        def sweeps():
            return sum("continuation-token" in request.query for request in proxy.seen("ListObjects"))

        wanted = sweeps() + count
        rig.wait_until(lambda: sweeps() >= wanted, "more sweeps")

    let_sweeps_pass(2)
    before = Counter(item["key"] for item in rig.records("work"))["inbox/counted/waits.json"]
    let_sweeps_pass(5)
    after = Counter(item["key"] for item in rig.records("work"))["inbox/counted/waits.json"]
    assert 0 < before <= after <= before + 1
