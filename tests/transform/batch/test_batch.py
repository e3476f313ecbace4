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
