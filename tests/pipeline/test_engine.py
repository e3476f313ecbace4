import gzip
import hashlib
import json
import random

import pytest

from jsondrop.model.messages import MessageBatch
from jsondrop.parser.fast.block import Block
from jsondrop.parser.fast.locators import BlockLocator
from jsondrop.pipeline import engine as engine_module
from jsondrop.pipeline.engine import Reject
from jsondrop.pipeline.verdict import judge
from jsondrop.transform.transformer import Transformer
from tests.pipeline.harness import engine_for, feed_of, prepare

GOOD, BAD = '{"id":1}\n', '{"id":}\n'


def verdict_on(data, **settings):
    engine, _, feed = prepare(data, **settings)
    return judge(engine.tally, feed)


def test_messages_rejects_and_the_tally_account_for_every_record():
    engine, outputs, _ = prepare(GOOD + BAD + '{"id":2}\n7\n', where="@.id != 2", partial_load=True)
    assert b"".join(output.lines for output in outputs if isinstance(output, MessageBatch)) == GOOD.encode()
    rejects = [json.loads(output.lines) for output in outputs if isinstance(output, Reject)]
    assert [(r["record"], r["code"], r["line"], r["column"], r["text"]) for r in rejects] == [
        (2, "syntax", 2, 7, BAD.strip()),
        (4, "not_object", 4, 1, "7"),
    ]
    assert (engine.tally.good, engine.tally.filtered, engine.tally.bad) == (1, 1, 2)


@pytest.mark.parametrize(
    ("data", "settings", "outcome", "codes"),
    [
        (GOOD, {}, "processed", []),
        ("", {}, "processed", []),
        (GOOD + BAD, {}, "rejected", ["syntax"]),
        (GOOD + BAD, {"partial_load": True}, "partial", ["syntax"]),
        (BAD * 2, {"partial_load": True}, "rejected", ["syntax"] * 2),
        (GOOD + BAD, {"partial_load": True, "where": "@.x"}, "partial", ["syntax"]),
        (GOOD * 3 + BAD, {"partial_load": True, "max_bad_percent": 25}, "partial", ["syntax"]),
        (
            GOOD * 3 + BAD,
            {"partial_load": True, "max_bad_percent": 24},
            "rejected",
            ["too_many_bad", "syntax"],
        ),
        ("[{},{},{]", {"partial_load": True, "max_bad_percent": 99}, "rejected", ["too_many_bad", "syntax"]),
        (GOOD * 2, {"min_records": 2}, "processed", []),
        (GOOD, {"min_records": 2}, "rejected", ["too_few_records"]),
        (GOOD * 2, {"limits": {"max_file_bytes": 18}}, "processed", []),
        (GOOD * 2, {"limits": {"max_file_bytes": 17}}, "rejected", ["too_large"]),
        (gzip.compress(GOOD.encode())[:-1], {"partial_load": True}, "rejected", ["compression"]),
    ],
    ids=range(14),
)
def test_the_verdict(data, settings, outcome, codes):
    verdict = verdict_on(data, **settings)
    assert (verdict.outcome, [error.code for error in verdict.errors]) == (outcome, codes)


def test_only_the_first_hundred_errors_are_listed_but_all_are_counted():
    verdict = verdict_on(GOOD + BAD * 150)
    assert ([error.record for error in verdict.errors], verdict.tally.bad) == (list(range(2, 102)), 150)


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        (gzip.compress(b" " * 8_000_000), {}),
        (json.dumps({"s": "x" * 2000, "a": [{}] * 2000}), {"explode": "a", "limits": {"max_expansion": 100}}),
    ],
    ids=["read", "written"],
)
def test_a_file_that_expands_too_far_is_stopped_early(monkeypatch, data, settings):
    monkeypatch.setattr(engine_module, "EXPANSION_FREE_BYTES", 1000)
    fatal = verdict_on(data, **settings).tally.fatal
    assert (fatal.code, "max_expansion" in fatal.message) == ("too_large", True)


LINES = [b'{"id": 1}', b'{"id":}', b"7", b'"{}" ', b"[1]", b'{"x":1}', b'{"id":"\\ud800"}', b'{"id":"\xe9"}']
FIELDS = {"id": {"path": "id", "type": "integer", "required": True}}


def test_bad_records_in_runs_give_what_they_give_one_at_a_time(monkeypatch):
    def outcome(data, settings):
        engine, outputs, _ = prepare(data, partial_load=True, **settings)
        rejects = [output for output in outputs if isinstance(output, Reject)]
        listed = [reject.fault_at for reject in rejects[:100]]
        return len(rejects), (b"".join(reject.lines for reject in rejects), listed, engine.tally)

    def whole_lines(self, indexes, member, plain=BlockLocator.whole_lines):
        by_line.append(found := plain(self, indexes, member))
        return found

    rng, by_line, saved, fatal = random.Random(1), [], 0, 0
    monkeypatch.setattr(BlockLocator, "whole_lines", whole_lines)
    monkeypatch.setattr(engine_module, "EXPANSION_FREE_BYTES", 150_000)
    for _ in range(40):
        kinds, end = rng.sample(LINES, 3), rng.choice([b"\n", b"\n", b"\r\n", b"\r", b"\n\n", b"\n ", b" "])
        lines = [line for line in rng.choices(kinds, k=6) for _ in range(rng.choice([1, 2, 40, 300]))]
        data = rng.choice([b"", b" "]) + end.join([LINES[0]] * 3 + lines)
        data = b"[%b]" % b",".join(lines) if rng.random() < 0.2 else data
        settings = rng.choice([{}, {"fields": FIELDS}, {"flatten": True}]) | {"limits": {"max_expansion": 2}}
        runs, quick = outcome(data, settings)
        with monkeypatch.context() as plain_ways:
            plain_ways.setattr(engine_module, "_REJECTS_IN_A_RUN", 1)
            plain_ways.setattr(Transformer, "_by_batch", lambda *_: None)
            plain_ways.setattr(Block, "lines", [])
            singles, plain = outcome(data, settings)
        assert quick[:2] == plain[:2]
        for name in ("bad_by_code", "first_bad", "good", "fatal"):
            assert getattr(quick[2], name) == getattr(plain[2], name)
        saved, fatal = saved + singles - runs, fatal + bool(plain[2].fatal)
    assert saved > 1000 and fatal and any(by_line)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_counts_at_a_fatal_problem_do_not_depend_on_how_the_bytes_arrive(monkeypatch, pack):
    monkeypatch.setattr(engine_module, "STRIDE_BYTES", 1000)
    data = pack("".join(f'{{"id":{n},"s":"{"x" * 300}"}}\n' for n in range(3000)).encode())
    first, *others = (
        verdict_on(data, chunk=size, limits={"max_file_bytes": 700_000}) for size in (700, 50_000, 1 << 20)
    )
    assert (first.errors[0].code, first.tally.good > 0, others) == ("too_large", True, [first, first])


@pytest.mark.parametrize(
    ("wrap", "root", "suggested"),
    [("%s", "$", "$.rows"), ("[%s]", "$", "$[*].rows"), ('{"a":[],"b":%s}', ["a", "b"], "$.b.rows")],
)
@pytest.mark.parametrize(
    "settings",
    [
        {"fields": {"id": "id"}},
        {"limits": {"max_message_bytes": 2000}},
        {"limits": {"max_record_bytes": 2000}},
    ],
)
def test_a_suggested_root_starts_at_the_top_of_the_file(wrap, root, suggested, settings):
    data = wrap % json.dumps({"rows": [{"id": 1}] * 300})
    assert f"root: {suggested}" in verdict_on(data, root=root, **settings).errors[0].message
    assert verdict_on(data, root=suggested, **settings).tally.good == 300


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("m[-1].n", 2),
        ("m[*].n", [1, 2]),
        ("m[?@.n > 1].n", [2]),
        ("m[?@.n == $.want].n", [1]),
        ("$..n", [1, 2]),
        ("absent[*]", []),
        ("absent[-1]", None),
    ],
)
@pytest.mark.parametrize("settings", [{}, {"flatten": True}])
def test_context_takes_any_path(path, value, settings):
    data = '{"r":[{},{}],"m":[{"n":1},{"n":2}],"want":1}'
    _, outputs, _ = prepare(data, root="r", context={"c": path}, **settings)
    lines = b"".join(output.lines for output in outputs if isinstance(output, MessageBatch))
    assert list(map(json.loads, lines.splitlines())) == [{"c": value}] * 2


def test_a_context_too_large_for_a_message_costs_only_its_own_records():
    data = json.dumps({"r": [{}, {}], "m": [0] * 2000}) + json.dumps({"r": [{}], "m": [0]})
    tally = verdict_on(data, root="r", context={"c": "m[*]"}, limits={"max_message_bytes": 2000}).tally
    assert (tally.bad_by_code, tally.good) == ({"too_large": 2}, 1)


def test_the_hashes_cover_the_stored_bytes_even_after_a_fatal_problem():
    data = b"PK\x03\x04" + bytes(1000)
    engine, _, _ = prepare(data, chunk=300, control_file=True)
    assert engine.doomed
    assert engine.digests == {
        "sha256": hashlib.sha256(data).hexdigest(),
        "md5": hashlib.md5(data).hexdigest(),
    }


@pytest.mark.parametrize(
    ("data", "settings", "warnings"),
    [
        ("[]", {}, ["empty"]),
        ('{"rows":[{"id":1}]}', {}, ["wrapper"]),
        ('{"rows":[{"id":1}]}', {"explode": "rows"}, []),
        (
            '{"rows":[{"id":1}]}',
            {"fields": {"n": "n"}, "explode": {"path": "rows", "fields": {"id": "id"}}},
            ["never_found"],
        ),
        (
            '{"rows":[{"items":[1]}]}',
            {"explode": {"path": "items", "fields": {"n": "$"}}},
            ["wrapper", "never_found"],
        ),
        ("null", {"fields": {"value": "$"}}, []),
        (GOOD, {}, []),
        ('{"id":1}\n{"id":2}', {"where": "@.id > 2"}, ["all_filtered"]),
        ('{"id":1}\n{"id":2}', {"where": "@.id > 1"}, []),
        ('{"a":[]}\n{"a":[]}', {"explode": {"path": "a", "keep_empty": False}}, ["all_filtered"]),
        ("1\n2", {}, []),
    ],
)
def test_warnings(data, settings, warnings):
    assert [notice.code for notice in verdict_on(data, **settings).tally.warnings] == warnings


def weights(data, **settings):
    """The engine's weight at each of its outputs."""
    engine = engine_for(data, feed_of(settings))
    return [(output, engine.weight) for step in (engine.feed(data), engine.finish()) for output in step]


def test_an_engine_weighs_much_from_the_growth_of_a_large_record_until_its_last_message():
    small = b'{"rows":[{"n":1}]}\n' * 50_000
    large = b'{"rows":[%b]}\n' % b",".join([b'{"text":"%b"}' % (b"x" * 1000)] * 3000)
    seen = weights(small + large + small, explode="rows")
    runs = [(b"text" in out.lines, weight > 2**21) for out, weight in seen if isinstance(out, MessageBatch)]
    assert runs[0] == runs[-1] == (False, False)
    assert {heavy for of_the_large, heavy in runs if of_the_large} == {True}
    assert any(2**21 < weight < len(large) - 100_000 for _, weight in seen)


def test_a_record_past_the_limit_weighs_little_while_it_is_skipped():
    seen = weights(b'{}\n{"s":"%b"}' % (b"x" * 30 * 2**20), limits={"max_record_bytes": "3MiB"})
    assert max(weight for _, weight in seen[len(seen) * 9 // 10 :]) <= 2**20
