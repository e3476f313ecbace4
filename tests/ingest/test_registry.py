"""Avro and JSON Schema from the bucket to Confluent's deserializers, on a real registry."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

from confluent_kafka.schema_registry import SchemaReference
from confluent_kafka.schema_registry.json_schema import JSONDeserializer

from tests.support.deliveries import key_on
from tests.support.patched import patched, wait_for_halt
from tests.support.registry import PASSWORD, decoded, register

ID = {"id": {"path": "id", "type": "integer", "required": True}}
FIELDS = ID | {
    "total": {"path": "total", "type": "number", "scale": 2},
    "day": {"path": "day", "type": "date"},
    "at": {"path": "at", "type": "timestamp"},
}
ORDERS = """{"id": 1, "total": "19.90", "day": "31 Jan 2024", "at": "2024-01-31T11:00:00.25+01:00"}
{"id": 2, "total": 1.005}
{"id": 3}
"""


def row(*more):
    return {"type": "record", "name": "Row", "fields": [{"name": "id", "type": "long"}, *more]}


def test_each_kind_of_schema_is_checked_published_and_printed(rig, registry):
    client, subject = registry.client, lambda feed: f"{rig.topic(feed)}-value"
    money = {"type": "record", "name": "shop.Money", "fields": [{"name": "cents", "type": "int"}]}
    register(client, rig.name, money)
    price = {"name": "price", "type": "shop.Money"}
    register(client, subject("latest"), row(price), references=[SchemaReference("shop.Money", rig.name, 1)])
    register(client, f"{rig.name}/shared", row())
    (rig.folder / "row.avsc").write_text(json.dumps(row()))
    known = {"format": "avro", "schema": "row.avsc", "subject": f"{rig.name}/shared", "register": False}
    rig.configure(
        feeds={
            "orders": {"fields": FIELDS, "key": "id", "value": {"format": "avro"}, "partial_load": True},
            "typed": {"fields": FIELDS, "value": {"format": "json_schema"}},
            "latest": {"value": {"format": "avro", "schema": "latest"}},
            "known": {"value": known},
            "idle": {"fields": ID, "value": "avro"},
        }
    )
    check = rig.command("check")
    assert check.returncode == 0, check.stdout
    assert f"compatible with {subject('orders')}" in check.stdout
    assert f"{rig.name}/shared has its schema" in check.stdout
    assert subject("orders") not in client.get_subjects()

    files = {"orders": ORDERS, "typed": ORDERS, "latest": '{"id":1,"price":{"cents":5}}', "known": '{"id":7}'}
    for feed, content in files.items():
        rig.put(f"inbox/{feed}/a.json", content)
    rig.run_once()

    def read(feed, deserializer=None):
        return decoded(client, rig.messages(feed), rig.topic(feed), deserializer)

    at = datetime(2024, 1, 31, 10, 0, 0, 250_000, UTC)
    assert sorted(read("orders"), key=lambda order: order["id"]) == [
        {"id": 1, "total": Decimal("19.90"), "day": date(2024, 1, 31), "at": at},
        {"id": 3, "total": None, "day": None, "at": None},
    ]
    [error] = rig.report("partial/orders/a.json")["errors"]
    assert (error["code"], error["line"], "total" in error["message"]) == ("schema", 2, True)
    as_json = JSONDeserializer(
        None, schema_registry_client=client, conf={"subject.name.strategy.type": "TOPIC"}
    )
    assert [order["total"] for order in read("typed", as_json)] == [19.9, 1.005, None]
    assert (read("latest"), read("known")) == ([{"id": 1, "price": {"cents": 5}}], [{"id": 7}])
    assert subject("idle") in client.get_subjects()

    first = '{"id":1,"total":19.90,"day":"2024-01-31","at":"2024-01-31T10:00:00.25Z"}'
    for feed in ("orders", "typed"):
        assert first in rig.command("tail", feed).stdout.splitlines()
    (file := rig.folder / "a.json").write_text('{"id":1,"price":{"cents":0.5}}')
    converted = rig.command("convert", file, "--feed", "latest")
    assert (converted.returncode, "price.cents" in converted.stderr) == (4, True)


def test_a_file_keeps_its_schema_when_the_subject_gains_a_version_and_the_registry_fails(rig, registry):
    topic, key, count = rig.topic("orders"), "inbox/orders/a.json", 40_000
    first = register(registry.client, f"{topic}-value", row())
    rig.configure(feeds={"orders": {"value": {"format": "avro", "schema": "latest"}}})
    rig.put(key, "".join(f'{{"id":{number}}}\n' for number in range(count)))
    service = rig.start(**patched(small_transactions=True, halts={key: "after commit 1"}))
    wait_for_halt(service, key)
    service.kill()
    assert 0 < len(rig.messages()) < count

    second = register(registry.client, f"{topic}-value", row({"name": "n", "type": "int", "default": 4}))
    registry.faults["/"] = "drop"
    rig.start()
    rig.wait_for_empty_inbox()
    messages = rig.messages()
    assert {message.value[:5] for message in messages} == {b"\0" + first.to_bytes(4)}
    assert decoded(registry.client, messages, topic) == [{"id": number} for number in range(count)]

    registry.faults.clear()
    rig.put("inbox/orders/b.json", '{"id":-1}')
    rig.services[-1].stop()
    rig.run_once()
    [new] = [message for message in rig.messages() if message.value[1:5] == second.to_bytes(4)]
    assert decoded(registry.client, [new], topic) == [{"id": -1, "n": 4}]


def test_a_kill_at_any_step_of_three_avro_topics_with_dead_letters_gives_each_message_once(rig, registry):
    own, a, b, dead = (rig.topic(f"orders{end}") for end in ("", ".a", ".b", ".dead"))
    latest = register(registry.client, f"{b}-value", row({"name": "kind", "type": "string"}))
    (schema := rig.folder / "a.avsc").write_text(
        json.dumps(row({"name": "kind", "type": ["null", "string"]}))
    )
    as_they_are = {"id": "id", "kind": "kind"}
    routes = [
        {
            "where": "@.kind == 'a'",
            "topic": a,
            "fields": as_they_are,
            "value": {"format": "avro", "schema": "a.avsc"},
        },
        {
            "where": "@.kind == 'b'",
            "topic": b,
            "fields": as_they_are,
            "value": {"format": "avro", "schema": "latest"},
        },
    ]
    routes[1] |= {"key": "id", "tombstone": "@.id == 7"}
    feed = {"fields": ID, "value": "avro", "routes": routes, "partial_load": True, "dead_letter": True}
    # A bad record ends a batch. So commits 1 to 3 hold messages, and 4 and 5 two dead letters each.
    places = [f"{side} commit {n}" for n in range(1, 6) for side in ("before", "after")]
    rig.configure(
        feeds={"orders": feed}, kafka={"topics": {"partitions": len(places)}, "session_timeout": "3s"}
    )
    records = [{"id": n, "kind": ("b", "own", "a", "b")[n % 4]} for n in range(1, 14)]
    for bad in (4, 8, 12, 13):
        records[bad - 1] = {"id": bad + 0.5, "kind": "b"}
    halts = {key_on(at, len(places), "inbox/orders/f"): place for at, place in enumerate(places)}
    for topic in (own, a, b, dead):
        rig.create_topic(topic)
    for key in halts:
        rig.put(key, "\n".join(map(json.dumps, records)))
    small = {"small_transactions": True, "constants": {"ingest.publish.dead_letters._MOST_LETTERS": 2}}
    service = rig.start(**patched(halts=halts, **small))
    for key in halts:
        wait_for_halt(service, key)
    service.kill()

    # Each file has begun, and must take no notice of these.
    extra = {"name": "extra", "type": "int", "default": 0}
    register(registry.client, f"{b}-value", row({"name": "kind", "type": "string"}, extra))
    schema.write_text(json.dumps(row({"name": "kind", "type": ["null", "string"]}, extra)))
    rig.run_once()

    receipts, found = rig.receipts(), {topic: rig.messages(topic) for topic in (own, a, b, dead)}
    assert [receipt["outcome"] for receipt in receipts] == ["partial"] * len(places) and not rig.keys(
        "inbox/"
    )
    for receipt in receipts:
        due = {own: [1, 5, 9], a: [2, 6, 10], b: [3, 7, 11], dead: [4, 8, 12, 13]}
        for topic, numbers in due.items():
            ours = [m for m in found[topic] if m.headers["jsondrop.source"] == receipt["source"]]
            by_id = {message.headers["jsondrop.id"]: message for message in ours}
            assert len(ours) == len(numbers) == receipt["topics"][topic]["messages"]
            messages = [by_id[f"{receipt['file_id']}:{number}"] for number in numbers]
            if topic == dead:
                assert [(m.json["code"], m.json["record"]) for m in messages] == [
                    ("schema", n) for n in numbers
                ]
                continue
            more = {} if topic == own else {"kind": topic[-1]}
            rows = [None if number == 7 else {"id": number} | more for number in numbers]
            assert decoded(registry.client, messages, topic) == rows
            assert topic != b or messages[0].value[1:5] == latest.to_bytes(4)


def test_a_failing_registry_holds_only_its_feeds_says_why_and_rejects_nothing(rig, registry):
    faults = {
        "slow": ("hang", "does not answer in 2 seconds"),
        "down": ("drop", "Server disconnected"),
        "busy": ((503, b""), "HTTP 503"),
        "locked": ((401, json.dumps({"error_code": 401, "message": PASSWORD}).encode()), "registry.password"),
        "portal": ((200, b"<html>Sign in</html>"), "the answer is not a registry"),
        "noid": ((200, b'{"id": -1}'), "the answer is not a registry"),
        "moved": ((404, b"<b>Not found</b>"), "HTTP 404; check registry.url"),
    }
    registry.faults |= {rig.topic(feed): fault for feed, (fault, _) in faults.items()}
    reasons = {feed: reason for feed, (_, reason) in faults.items()}
    reasons |= {"changed": "HTTP 409; the schema is incompatible", "unknown": "has no such schema"}
    register(registry.client, f"{rig.topic('changed')}-value", row())
    feeds = {feed: {"fields": ID, "value": "avro"} for feed in (*reasons, "sound")} | {"plain": {}}
    feeds["unknown"]["value"] = {"format": "avro", "register": False}
    rig.configure(feeds=feeds, events={"sweep": {"every": "1s"}})
    for feed in reasons:
        rig.put(f"inbox/{feed}/a.json", '{"id":1}')
    # More than there are slots.
    for number in range(40):
        rig.put(f"inbox/slow/{number}.json", '{"id":1}')
    service = rig.start(**patched(constants={"kafka.registry.TIMEOUT_SECONDS": 2}))
    for feed in ("plain", "sound"):
        rig.put(f"inbox/{feed}/a.json", '{"id":1}')
        rig.wait_for_key(f"processed/{feed}/a.json")

    def explained(feed):
        return any(
            e.get("key", "").startswith(f"inbox/{feed}/") and reasons[feed] in e["error"]
            for e in service.log_entries()
            if "error" in e
        )

    rig.wait_until(lambda: all(map(explained, reasons)), "a reason for each feed")
    rig.wait_until(
        lambda: all(reason in str(service.request("/")) for reason in reasons.values()), "the page"
    )
    assert service.ready() and rig.metric("jsondrop_retries_total", dependency="registry")
    assert PASSWORD not in service.output() + str(service.request("/"))
    assert len(rig.keys("inbox/")) == len(reasons) + 40 and not rig.keys("rejected/")

    registry.faults.clear()
    check = rig.command("check")
    assert (
        check.returncode == 1 and f"incompatible with the versions of {rig.topic('changed')}" in check.stdout
    )
    rig.wait_until(lambda: rig.keys("inbox/") == ["inbox/changed/a.json", "inbox/unknown/a.json"], "recovery")
    assert decoded(registry.client, rig.messages("slow"), rig.topic("slow")) == [{"id": 1}] * 41
