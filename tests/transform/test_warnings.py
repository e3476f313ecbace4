import json

import pytest

from jsondrop.transform import transformer
from tests.transform.harness import convert, shape

ORDER = {
    "id": 1,
    "type": "order",
    "log.level": "warn",
    "customer": {"name": "Ida", "email": "i@example.org"},
    "body": '{"total": 5}',
    "items": [{"sku": "a", "parts": [{"weight": 2}]}],
}


@pytest.fixture(params=["by batch", "by record"], autouse=True)
def either_way(request, monkeypatch):
    if request.param == "by record":
        monkeypatch.setattr(transformer, "BATCH_BYTES", 0)


def warnings(*records, **feed):
    text = "\n".join(record if isinstance(record, str) else json.dumps(record) for record in records)
    return [w for w in convert(text, **feed)[0].warnings if w.code != "all_filtered"]


def beside_id(path):
    return {"fields": {"id": "id", "x": path}}


def exploded(**level):
    return {"fields": {"id": "id"}, "explode": {"path": "items", "fields": {"sku": "sku"}} | level}


@pytest.mark.parametrize(
    ("feed", "path", "says"),
    [
        (beside_id("tpye"), "tpye", "fields.x: tpye found nothing in this file; did you mean type?"),
        (beside_id("customer.emial"), "customer.emial", "mean customer.email?"),
        (beside_id("Customer.name"), "Customer.name", "mean customer.name?"),
        (beside_id("email"), "email", "mean customer.email?"),
        (beside_id("log.level"), "log.level", "mean $['log.level']?"),
        (beside_id("items.sku"), "items.sku", "mean items[*].sku?"),
        (beside_id("items[*].skus"), "items[*].skus", "mean items[*].sku?"),
        (beside_id("zebra"), "zebra", "there are id, type, $['log.level'], customer"),
        (beside_id("day") | {"context": {"day": {"folder": 1}}}, "day", "day is a context value"),
        (beside_id("body.totl") | {"parse_json": "body"}, "body.totl", "mean body.total?"),
        (beside_id("tpye") | {"keep_other_fields": True}, "tpye", "mean type?"),
        (beside_id("tpye") | {"where": "@.id == 0"}, "tpye", "mean type?"),
        ({"exclude": ["id", "customer.emial"]}, "customer.emial", "exclude: customer.emial"),
        ({"exclude": "$..emial"}, "$..emial", "mean customer.email?"),
        ({"parse_json": "bdoy"}, "bdoy", "mean body?"),
        ({"where": "@.id == 1 || @.typ == 'order'"}, "@.typ", "mean type?"),
        ({"where": "@.items[?@.skus == 'a']"}, "@.items[*].skus", "mean items[*].sku?"),
        (exploded(path="item"), "item", "explode: item found nothing in this file; did you mean items?"),
        (exploded(path="item", explode={"path": "$..parts", "fields": {"w": "weight"}}), "item", "items?"),
        (exploded(fields={"sku": "skus"}), "skus", "explode.fields.sku: skus found nothing"),
        (exploded(explode={"path": "parts", "fields": {"w": "wieght"}}), "wieght", "mean weight?"),
        ({"root": "items", "context": {"c": "customer.nmae"}}, "customer.nmae", "mean customer.name?"),
        ({"root": "items", "context": {"c": "items[*].skus"}}, "items[*].skus", "context.c: "),
    ],
)
def test_a_path_that_finds_nothing_is_named_with_the_nearest_that_would(feed, path, says):
    [warning] = warnings(ORDER, ORDER, **feed)
    assert (warning.code, warning.path) == ("never_found", path)
    assert says in warning.message


def test_a_context_path_is_missed_in_a_document_too_large_to_hold():
    document = {"rows": [{"pad": "x" * 100_000}] * 8, "meta": {"exported_at": None}}
    assert not warnings(document, root="rows", context={"at": "meta.exported_at"})
    [warning] = warnings(document, root="rows", context={"at": "meta.exportedat"})
    assert "mean meta.exported_at?" in warning.message


@pytest.mark.parametrize(
    "feed",
    [
        beside_id("rare.n"),
        beside_id("$..n"),
        beside_id("rare.n") | {"where": "@.id == 1"},
        beside_id("$..n") | {"where": "@.id == 1"},
        exploded(fields={"n": "rare.n"}),
        exploded(fields={"n": "rare.n"}) | {"where": "@.id == 1"},
        {"exclude": "rare.n"},
        {"exclude": "rare.n", "where": "@.id == 1"},
        {"parse_json": "rare.n"},
        {"where": "@.id > 0 || @.rare.n"},
        {"root": "items", "context": {"n": "rare.n"}},
    ],
)
def test_one_written_null_in_any_record_however_spelled_is_a_find(feed):
    rare = r'{"id":2,"r\u0061re":{"\u006E":null},"items":[{"r\u0061re":{"\u006E":null}}]}'
    assert not warnings(*[ORDER] * 3, rare, ORDER, **feed)
    assert warnings(*[ORDER] * 3, **feed)


def test_a_default_expects_absence_and_an_empty_array_says_nothing_of_its_fields():
    assert not warnings(ORDER, **beside_id({"path": "n", "default": 0}))
    assert not warnings({"id": 1, "items": []}, **exploded())


def test_advice_names_nothing_inside_what_is_excluded():
    [warning] = warnings({"id": 1, "by": {"alice": 1}}, where="!@.by.alise", exclude="by")
    assert "alice" not in warning.message


def time_warnings(value, spelling, path="t", kind="timestamp"):
    field = {"path": path, "type": kind, "format": spelling}
    return warnings({"t": value}, {"t": value}, fields={"at": field})


@pytest.mark.parametrize(
    ("spelling", "coarser", "scale"),
    [("epoch_ms", "epoch_s", 1), ("epoch_us", "epoch_ms", 1000), ("epoch_ns", "epoch_us", 1_000_000)],
)
def test_an_epoch_in_too_fine_a_unit_is_odd_between_exact_bounds(spelling, coarser, scale):
    year_2000, year_1973 = 946_684_800 * scale, 94_694_400_000 * scale
    for odd in (year_2000, year_1973 - 1):
        [warning] = time_warnings(odd, spelling)
        assert (warning.code, warning.path) == ("odd_time", "t") and coarser in warning.message
    for plausible in (0, -year_2000, year_2000 - 1, year_1973, year_2000 * 1000):
        assert not time_warnings(plausible, spelling)


def test_a_context_value_can_be_an_odd_time():
    context = {"sent": {"path": "meta.t", "type": "timestamp", "format": "epoch_ms"}}
    pages = [{"meta": {"t": t}, "rows": [{"id": 1}]} for t in (1720000000000, 1720000000, 1720000000001)]
    [warning] = warnings(*pages, root="rows", context=context)
    assert (warning.code, warning.path) == ("odd_time", "meta.t")
    assert warning.message.startswith("context.sent: epoch_ms gave the year 1970")
    assert not warnings(pages[0], root="rows", context=context)


def test_advice_sees_through_flattened_names():
    [nested] = warnings(ORDER, **beside_id("customer_email"))
    assert nested.message.endswith("did you mean customer.email?")
    [flat] = warnings({"id": 1, "user_n": 1, "user_email": "a"}, **beside_id("user.email"))
    assert flat.message.endswith("did you mean user_email?")


def test_only_the_format_that_was_used_can_make_a_time_odd():
    assert time_warnings([1720000000], ["iso", "epoch_ms"], path="t[*]", kind="date")
    assert not time_warnings("1971-01-01", ["iso", "epoch_ms"])
    assert not time_warnings(50_000_000, "epoch_s")


def test_a_path_that_is_excluded_and_masked_refuses_a_near_miss_and_warns_of_nothing():
    feed = {"exclude": "u.email", "mask": {"hide": "$.u.email"}}
    assert warnings({"u": {"email": "a"}}, **feed) == []
    assert [warning.message.split(":")[0] for warning in warnings({"u": {}}, **feed)] == ["exclude"]
    result = shape({"u": {"email": "a"}}, {"u": {"EMail": "b"}}, {"u": [{"email": "c"}]}, **feed)
    assert (result.values, result.codes) == ([{"u": {}}], ["unmasked"] * 2)
