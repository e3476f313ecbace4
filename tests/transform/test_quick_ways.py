"""Layouts and the other faster ways must be invisible, and must be taken."""

import random

import pytest

from jsondrop.transform import transformer
from jsondrop.transform.batch.containers import Irregular
from jsondrop.transform.batch.flatten import Flattener
from jsondrop.transform.scope import Scope
from jsondrop.transform.step import Step
from tests.transform.harness import Shaper, gather, plan_of, run_of

NAMES = ["a", "b", "c", "l", "a b", "é-"]
ODD_NAMES = ["a", "a_b", "c_a", r"\u0061", r"q\"a", r"\ud83d", ",", ":{", "", r"\u001F", "%b"]
SCALARS = ["1", "2", "2.0", "-0", "1.50", "true", "null", '"x"', '"y"', r'"\u0078"', '"[1, 2]"', '"a:b"']
SCALARS += [r'"{\"a\": {\"b\": 1}}"', '"7"']
ODD_VALUES = ["{}", "[]", "[{}]", "[1,[2]]", '{"a":1}', '[{"a b":{"a":2}}]', '[[{"b":1,"b":2}]]', '"{"', '""']
ODD_VALUES += [r'"\ud83d"', r'",\"a\":"', r'"\u003a"', '":{"', "1E400", "null", '"a b"', '","']
NAMED = ["a", "b", "c", "l", "c.a", "c.c", "c.c.b", "c.l", "$['a b']", "l.a", "absent", "a.a"]
SEVERAL = ["l[*]", "l[*].a", "l[*].b", "l[*].c.a", "l[*].l", "c.*", "*.a", "l[1:]", "l[::-1].a", "l[*].l[0]"]
SEVERAL += ["l[?@.a > 1].b", "l[?@.a == @.b]", "c[?@ == 'x']", "l[?@.c.a].a", "l[?@.a == $.a]", "$['a','b']"]
SEARCHES = ["$..a", "$..b", "$..c", "$..['a b']", "c..a"]
FILTERS = ["@.a", "@.a > 1", "@.b <= 'x'", "@.c.a != 2", "@.a == @.c.b", "!@.c.c || $.b == 2", "@.l[0].a"]
FILTERS += ["length(@.c) > 2", "@.l[?@.a == 1]", "@.c == @.l[-1]", "@.b == 'x' && @.a >= 1.5", "@..b"]


def random_layout(rng, depth):
    """For each name: None, an object's layout, or a list of one."""
    layout = dict.fromkeys(rng.sample(NAMES, rng.randint(3, len(NAMES))))
    if depth and "c" in layout:
        layout["c"] = random_layout(rng, depth - 1)
    if depth and "l" in layout:
        layout["l"] = [random_layout(rng, depth - 1) if rng.random() < 0.8 else None]
    return layout


def random_text(rng, layout, odd, varied):
    if rng.random() < odd:
        return rng.choice(ODD_VALUES)
    if layout is None:
        return rng.choice(SCALARS)
    if isinstance(layout, list):
        count = rng.choice([1, 1, 2, 2, 3, 0 if rng.random() < 0.3 else 1])
        return "[" + ",".join(random_text(rng, layout[0], odd, varied) for _ in range(count)) + "]"
    pairs = list(layout.items())
    if rng.random() < varied:
        pairs = rng.sample(pairs, len(pairs) - rng.randrange(2))
    if rng.random() < odd:
        pairs.insert(rng.randrange(len(pairs)), (rng.choice(ODD_NAMES), None))
    return "{" + ",".join(f'"{name}":{random_text(rng, each, odd, varied)}' for name, each in pairs) + "}"


def random_level(rng, depth):
    level = {}
    if rng.random() < 0.5:
        paths = rng.sample([*NAMED, "$"] if rng.random() < 0.6 else [*SEVERAL, "l[0].a"], rng.randint(1, 2))
        types = ["json"] * 8 + ["string", "integer"]
        level["fields"] = {rng.choice("axyz"): {"path": path, "type": rng.choice(types)} for path in paths}
        level["keep_other_fields"] = rng.random() < 0.6
    if depth and (not level or rng.random() < 0.3):
        path = rng.choice(["l", "l", "l", "l[*]", "c", "c.l", "c.*", "l[*].l", "a", "absent", "l[?@.a]"])
        own = {"path": path, "prefix": rng.choice(["", f"p{depth}", f"p{depth} "])}
        below = random_level(rng, depth - 1 if rng.random() < 0.3 else 0)
        level["explode"] = own | {"keep_empty": rng.random() < 0.7} | below
    return level


def random_feed(rng):
    anywhere = [*NAMED, *SEVERAL, *SEARCHES, *SEARCHES, "l[0]", "l[-1].a"]
    settings = [
        {"where": rng.choice(FILTERS)},
        {"parse_json": rng.choice(anywhere)},
        {"exclude": rng.sample(anywhere, rng.randint(1, 2))},
        {
            "mask": {
                "hash": rng.sample(anywhere, 1),
                "hide": rng.sample(anywhere, rng.randrange(2)),
                "key": "k",
            }
        },
        random_level(rng, 2),
        random_level(rng, 2),
        {"flatten": {"separator": rng.choice(["_", "."])}},
        {"clean_names": True},
        {"flatten": True, "clean_names": True},
    ]
    return {name: value for each in rng.sample(settings, rng.randint(1, 3)) for name, value in each.items()}


def outcome(plan, batches):
    shaper = Shaper(plan, 1_000_000, 0)
    results = [gather(shaper.shape(run_of(batch, first=1 + 100 * at))) for at, batch in enumerate(batches)]
    return results, list(shaper.warnings()), shaper.explodes_first_record


@pytest.mark.parametrize("seed", range(3))
def test_each_faster_way_gives_the_bytes_errors_and_warnings_of_the_one_by_record(seed, monkeypatch, worked):
    rng = random.Random(seed)
    for _ in range(200):
        feed, shapes = random_feed(rng), [random_layout(rng, 2) for _ in range(rng.choice([1, 1, 1, 2]))]
        chances = [(0, 0), (rng.choice([0.002, 0.01, 0.1]), rng.choice([0, 0.02, 1]))]
        batches = [
            [random_text(rng, rng.choice(shapes), *rng.choice(chances)).encode() for _ in range(8)]
            for _ in range(3)
        ]
        plan = plan_of(**feed)
        quick = outcome(plan, batches)
        with monkeypatch.context() as patch:
            patch.setattr(transformer.Transformer, "_by_batch", lambda *_: None)
            assert outcome(plan, batches) == quick, (feed, batches)
    assert len(worked) == 12 and min(worked.values()) > 10, worked


def order(number):
    return {
        "id": number,
        "to": {"a b": "x", "pin": 1},
        "extra": "[1]",
        "l": [{"n": 1, "m": 2}, {"n": number, "m": 3}],
    }


@pytest.mark.parametrize(
    "feed",
    [
        {"exclude": ["to.pin", "$..n"], "flatten": True, "clean_names": True},
        {"fields": {"pin": "to.pin"}, "keep_other_fields": True, "explode": "l"},
        {"where": "@.id > 5", "parse_json": "extra", "mask": {"hide": ["l[?@.n > 9].n", "$..pin"]}},
    ],
)
@pytest.mark.parametrize("in_order", [True, False])
def test_no_usual_record_goes_a_row_at_a_time(feed, in_order, monkeypatch, worked):
    rng, records = random.Random(1), list(map(order, range(100)))
    if not in_order:
        records = [dict(rng.sample(list(record.items()), len(record))) for record in records]
    monkeypatch.setattr(Step, "by_batch", None)
    [result], *_ = outcome(plan_of(**feed), [records])
    assert result.good > 90
    assert worked["Template"] or not (in_order and "flatten" in feed)


@pytest.mark.parametrize("first", [b'{"a":1}', b"1"])
def test_flattened_rows_are_given_up_before_they_fill_the_memory(first):
    name, inner = b"n" * 2000, b",".join(b'"%d":0' % number for number in range(200))
    texts = [b'{"%b":%b}' % (name, first), *[b'{"%b":{%b}}' % (name, inner)] * 20]
    assert Flattener("_", 2**24).flattened(texts[:5]).count(b"\n") == 5
    with pytest.raises(Irregular):
        Flattener("_", 2**24).flattened(texts)


@pytest.mark.parametrize(("last", "warned"), [({"id": 1}, ["to.rare"]), ({"id": 1, "to": {"rare": 1}}, [])])
def test_a_path_that_only_a_late_filtered_record_has_counts_as_found(last, warned):
    plan, usual = plan_of(where="@.id == 2", fields={"id": "id", "b": "to.rare"}), [{"id": 1}, {"id": 2}]
    _, warnings, _ = outcome(plan, [usual, usual, [*usual, last]])
    assert [warning.path for warning in warnings] == warned


@pytest.mark.parametrize(
    ("feed", "usually", "late"),
    [
        ({"fields": {"id": "id", "b": "l[*].rare"}}, b"[{}]", b'[{"n":1},{"rare":1}]'),
        ({"fields": {"id": "id", "b": "l[*].rare"}}, b"[{}]", rb'{"a":{"r\u0061re":null}}'),
        ({"fields": {"id": "id", "b": "l[*]"}}, b"[]", b"[null]"),
        ({"explode": {"path": "l", "fields": {"b": "rare"}}}, b"[{}]", b'[{"n":1},{"rare":1}]'),
        ({"explode": {"path": "l", "fields": {"b": "rare"}}}, b"[{}]", b'{"rare":1}'),
    ],
)
def test_filtered_records_are_searched_only_if_their_array_may_hold_the_path(
    feed, usually, late, monkeypatch
):
    plan = plan_of(where="@.id == 2", **feed)
    usual = [b'{"id":%d,"rare":1,"l":%b}' % (number % 3, usually) for number in range(30)]
    opened, find = [], Scope.find
    monkeypatch.setattr(Scope, "find", lambda *given: opened.append(1) or find(*given))
    counts = []
    for batches in ([usual], [usual] * 3):
        opened.clear()
        assert len(outcome(plan, batches)[1]) == 1
        counts.append(len(opened))
    assert counts[1] - counts[0] <= 6
    assert not outcome(plan, [usual, [*usual, b'{"id":1,"l":%b}' % late]])[1]


TWO_LEVELS = {"flatten": True, "explode": {"path": "m.*", "explode": {"path": "l", "keep_empty": False}}}
CAST_THEN_EXPLODE = {
    "fields": {"n": {"path": "n", "type": "integer"}},
    "explode": {"path": "l", "fields": {"a": "a"}},
}
DEEP = b"[" * 400 + b"]" * 400


@pytest.mark.parametrize(
    ("feed", "record"),
    [
        (TWO_LEVELS, b'{"m":{"a":{"l":[{"n":1}]},"b":{"z":1},"c":{"l":[{"n":2}]}}}'),
        (TWO_LEVELS, b'{"m":{"b":{"z":1},"a":{"l":[{"n":1},{"n":2}]}}}'),
        ({"where": "@.a[0].x == 2 && @.a[-1].x == 2"}, b'{"a":[{"x":1,"x":2}]}'),
        (CAST_THEN_EXPLODE, b'{"n":"x","l":[{"b":1}]}'),
        ({"explode": "l", "flatten": True}, b'{"a":{"b":1},"l":[{"a_b":2}]}'),
        ({"explode": "l", "flatten": True}, b'{"a":{"b":1},"l":[{"a":{"c":2}}]}'),
        ({"flatten": {"separator": ""}}, b'{"a":{"":1},"b":1,"c":1,"d":1,"e":1}'),
        ({"schema": {"properties": {"a": {"uniqueItems": True}}}}, b'{"a":[%b,%b]}' % (DEEP, DEEP)),
    ],
    ids=[
        "no row in the middle",
        "no row at first",
        "one element by two indexes",
        "bad before its array",
        "a clash once flat",
        "a clash until flat",
        "the same name once flat",
        "too deep to compare",
    ],
)
def test_rare_records_give_the_same_by_batch_and_by_record(feed, record, monkeypatch, worked):
    plan, batches = plan_of(**feed), [[record] * 6]
    quick = outcome(plan, batches)
    monkeypatch.setattr(transformer.Transformer, "_by_batch", lambda *_: None)
    assert outcome(plan, batches) == quick
