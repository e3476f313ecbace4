"""When a faster way is taken, given up and tried again."""

import random

import pytest

from jsondrop.transform import transformer
from jsondrop.transform.batch import wide
from jsondrop.transform.batch.backoff import Backoff
from jsondrop.transform.batch.containers import texts_of
from tests.transform.harness import compact, plan_of
from tests.transform.test_quick_ways import order, outcome


@pytest.mark.parametrize(
    ("share", "shuffled", "opens"), [(1, False, True), (0.8, False, True), (1, True, False)]
)
def test_wide_rows_are_opened_into_a_struct_only_if_their_names_keep_one_order(share, shuffled, opens):
    rng, texts = random.Random(1), []
    for _ in range(60):
        kept = [f"name {n}" for n in range(200) if rng.random() < share]
        texts.append(compact(dict.fromkeys(rng.sample(kept, len(kept)) if shuffled else kept, 1)))
    values = wide.WideOpener({"name 0", "name 70", "name 71"}, False).opened(texts)
    assert {isinstance(value, wide.WideObject) for value in values} == {opens}
    assert list(texts_of(values)) == texts


COLUMNS = b'"p":1,"q":2,"r":3,"s":4'


@pytest.mark.parametrize(
    ("feed", "usual", "odd"),
    [
        ({"flatten": True}, b'"a_b":1,"a":{"c":2}', b'"a_b":1,"a":{"b":2}'),
        ({"flatten": True}, b'"a":1,"b":2', b'"a":{"c":1},"b":2'),
        ({"explode": "l"}, b'"a":1,"l":[{"b":2}]', b'"a":1,"l":[{"a":2}]'),
        ({"explode": "l", "flatten": True}, b'"a_b":1,"l":[{"a":{"c":2}}]', b'"a_b":1,"l":[{"a":{"b":2}}]'),
        ({"fields": {"a": {"expr": "p + 1"}}, "keep_other_fields": True}, b'"a":1,"b":2', b'"b":2'),
        ({"mask": {"hide": "pin"}}, b'"PIN":null,"pin":1', b'"PIN":1'),
        ({"exclude": "a"}, b'"a":1,"b":2', b'"a":1,"b":2,"a":3'),
        ({"exclude": "p"}, b'"a":1,"b":2', b'"b":2,"a":1'),
    ],
)
def test_a_member_that_lies_unread_in_a_wide_row_still_counts(feed, usual, odd, monkeypatch, worked):
    plan, (usual, odd) = plan_of(**feed), (b"{%b,%b}" % (COLUMNS, each) for each in (usual, odd))
    batches = [[usual] * 6, [*[usual] * 6, odd]]
    monkeypatch.setattr("jsondrop.transform.batch.step.LEAST_MEMBERS", 5)
    quick = outcome(plan, batches)
    assert worked["WideOpener"] >= 12 and not worked["Template"]
    monkeypatch.setattr(transformer.Transformer, "_by_batch", lambda *_: None)
    assert outcome(plan, batches) == quick


@pytest.mark.parametrize("sign", ["<", "<=", ">", ">="])
@pytest.mark.parametrize("bound", ["0.1", "9007199254740993", "0", "1e400"])
@pytest.mark.parametrize("others", [[], ["null"], ['"1"'], ["1e999"]])
def test_numbers_that_floats_cannot_tell_apart_are_compared_exactly(sign, bound, others, monkeypatch):
    numbers = ["0.1", "0.10000000000000000001", "0.09999999999999999999", "-0", "1e-999", "-1e-999", "5"]
    numbers += ["9007199254740992", "9007199254740993", "9007199254740994", "9" * 30, *others]
    plan, batches = (
        plan_of(where=f"@.n {sign} {bound}"),
        [[b"{}", *(b'{"n":%b}' % n.encode() for n in numbers)]],
    )
    quick = outcome(plan, batches)
    monkeypatch.setattr(transformer.Transformer, "_by_batch", lambda *_: None)
    assert outcome(plan, batches) == quick


def test_a_step_that_gives_up_does_not_make_an_earlier_one_work_twice(monkeypatch, worked):
    plan = plan_of(
        exclude="l[0]", mask={"hash": "to.pin", "key": "k"}, keep_other_fields=True, fields={"x": "id"}
    )
    batches = [[*map(order, range(6)), order(6) | {"x": 1}]]
    quick = outcome(plan, batches)
    assert worked["MaskValues"] == 2 and not worked["Chain"] and quick[0][0].codes == ["name_clash"]
    monkeypatch.setattr(transformer.Transformer, "_by_batch", lambda *_: None)
    assert outcome(plan, batches) == quick


def test_a_way_that_never_works_is_seldom_tried():
    backoff, tries = Backoff(), 0
    for _ in range(1000):
        if backoff.is_due():
            tries += 1
            backoff.note(worked=False)
    assert 10 < tries < 25


@pytest.mark.parametrize(
    ("value", "codes"),
    [(b"[%b0]" % (b"0," * 400), ["too_large"]), (b'"%b"' % (b"x" * 2000), [])],
    ids=["many values", "one long value"],
)
def test_a_record_that_many_paths_open_gets_one_verdict_beside_any_other(value, codes, monkeypatch):
    monkeypatch.setattr(transformer, "MOST_VALUES", 8192)
    plan, record = plan_of(exclude=[f"$..a{number}" for number in range(30)]), b'{"l":%b}' % value
    for other in (b'{"b":1}', b'{"b":1,"b":2}'):
        [result], *_ = outcome(plan, [[record, other]])
        assert result.codes == codes
