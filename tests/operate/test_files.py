import json


def test_receipts_are_listed_by_feed_outcome_and_time(rig, jsondrop, capfd):
    def files(*arguments):
        jsondrop("files", *arguments)
        return capfd.readouterr().out.splitlines()

    def receipts(*arguments):
        return [json.loads(line) for line in files("--json", *arguments)]

    rig.configure(feeds={"orders": {}, "sensors": {"partial_load": True}})
    assert files() == []
    rig.put("inbox/orders/good.json", '{"id": 1}')
    rig.put("inbox/orders/[red]\u009b2J.json", '{"id": 2,}')
    rig.put("inbox/sensors/mixed.jsonl", '{"id": 3}\n4\n')
    rig.run_once()
    everything = rig.receipts()

    assert sorted(map(str, receipts())) == sorted(map(str, everything))
    assert [r["outcome"] for r in receipts("--feed", "sensors")] == ["partial"]
    assert [r["feed"] for r in receipts("--outcome", "rejected", "--outcome", "processed")] == ["orders"] * 2
    assert [r["outcome"] for r in receipts("--code", "not_object")] == ["partial"]
    newest = everything[-1]["finished_at"]
    assert [r["finished_at"] for r in receipts("-n", "1")] == [newest]
    assert {r["finished_at"] for r in receipts("--since", newest)} == {newest}
    assert len(receipts("--since", newest)) + len(receipts("--until", newest)) == 3
    assert len(receipts("--since", "1h")) == len(receipts("--since", "0001-01-02")) == 3

    heading, row = files("--outcome", "rejected")
    assert heading.split()[2:] == ["FEED", "OUTCOME", "READ", "BAD", "PUBLISHED", "FILE", "REMARK"]
    assert row.split()[2:9] == [
        "orders",
        "rejected",
        "1",
        "1",
        "0",
        "rejected/orders/[red]\\x9b2J.json",
        "syntax",
    ]

    assert "expected a span" in jsondrop("files", "--since", "yesterday", status=2).stderr
    typo = rig.command("files", "--feed", "order")
    assert (typo.returncode, typo.stderr) == (
        2,
        "jsondrop: the config has no feed 'order'; did you mean 'orders'?\n",
    )
