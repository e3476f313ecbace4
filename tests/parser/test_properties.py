"""For any file, shape and chunk size. Set READING_SEEDS to try more than the usual number."""

import gzip
import os
import re
from collections import Counter
from random import Random
from unittest.mock import patch

import pytest

from jsondrop.model.records import ObjectLines
from jsondrop.parser.delivery import Delivery
from jsondrop.parser.exact.grammar import Grammar
from jsondrop.parser.fast import breaks, splitter
from jsondrop.parser.fast.block import Block
from jsondrop.parser.fast.cutter import Cutter
from tests.parser.documents import (
    FEEDS,
    array,
    damaged,
    document,
    is_one_value_to_ijson,
    members,
    read_by_ijson,
    record,
    spelled,
    values_in,
)
from tests.parser.harness import check_all_ways_agree, only_the_exact_parser, read

SEEDS = int(os.environ.get("READING_SEEDS", "300"))
CHUNKS = [1, 2, 7, 64, 1000]
BLOCKS = [1, 16, 100, 400, 1500]


def for_each_seed(check):
    def test():
        for seed in range(SEEDS):
            try:
                check(Random(seed))
            except Exception as error:
                error.add_note(f"seed {seed}")
                raise

    return test


@for_each_seed
def test_the_records_are_those_of_an_independent_reader(rng):
    text, root, records = document(rng)
    multiline = rng.choice([None, True, False])
    result = check_all_ways_agree(
        text, rng.choice(CHUNKS), rng.choice(BLOCKS), root=root, multiline=multiline
    )
    assert (result.records, result.bad, result.read_to_end) == (records, [], True)
    assert values_in("\n".join(result.records)) == read_by_ijson(text, root)


@for_each_seed
def test_a_damaged_value_is_good_just_if_an_independent_reader_takes_it(rng):
    text = spelled(rng, array([record(rng), record(rng)]), rng.choice(["compact", "spaced", "loose"]))
    data = b"[%b]" % damaged(rng, text.encode())
    result = read(data, unwrap=False, block=rng.choice(BLOCKS))
    assert (len(result.records) == 1 and not result.bad) == is_one_value_to_ijson(data)


@pytest.mark.parametrize("start, between, end", [("", "\n", "\n"), ("[", ",", "]"), ("\x1e", "\n\x1e", "\n")])
@pytest.mark.parametrize("gap", ["", " "])
def test_the_two_parsers_that_are_compared_do_each_run(start, between, end, gap):
    text = start + between.join(f'{{"id":{gap}{number}}}' for number in range(100)) + end
    with patch.object(Grammar, "value", autospec=True, side_effect=Grammar.value) as exactly:
        assert (len(read(text).records), exactly.call_count) == (100, 0)
        with only_the_exact_parser():
            read(text)
        assert exactly.call_count >= 100


@for_each_seed
def test_elements_that_are_larger_than_a_block_are_still_cut_whole(rng):
    style, inner = rng.choice(["compact", "spaced"]), record(rng)
    element = '{"a":%s,"b":"%s"}' % (spelled(rng, inner, style), "x" * 200)  # noqa: UP031
    data, block = f"[{','.join([element] * 6)}]".encode(), len(element.encode()) // rng.choice([1, 2, 3])
    with patch.object(Grammar, "value", autospec=True, side_effect=Grammar.value) as exactly:
        assert len(read(data, chunk=64, block=block, multiline=True).records) == 6
    assert exactly.call_count <= 1
    check_all_ways_agree(data if rng.random() < 0.5 else damaged(rng, data), rng.choice(CHUNKS), block)


@for_each_seed
def test_each_record_lies_where_it_is_said_to(rng):
    text, root, _ = document(rng)
    lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text.removeprefix("\ufeff"))
    result = read(text, root=root, block=rng.choice(BLOCKS))
    for given, (line, column, written, _) in zip(result.records, result.origins, strict=True):
        assert "".join(lines[line - 1 :]).startswith(written, column - 1)
        assert values_in(written) == values_in(given)


@for_each_seed
def test_charset_and_compression_change_nothing(rng):
    text, root, records = document(rng)
    data = text.encode(rng.choice(["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "utf-32-le"]))
    for _ in range(rng.randrange(3)):
        cut = rng.randrange(len(data) + 1)
        data = gzip.compress(data[:cut]) + gzip.compress(data[cut:])
    assert read(data, root=root, chunk=rng.choice(CHUNKS[1:])).records == records


@for_each_seed
def test_all_ways_agree_under_any_settings(rng):
    check_all_ways_agree(document(rng)[0], rng.choice(CHUNKS), rng.choice(BLOCKS), **rng.choice(FEEDS))


@pytest.mark.parametrize("changes", [1, 4])
def test_damage_gives_one_verdict_and_only_valid_json(changes):
    @for_each_seed
    def check(rng):
        text, root, _ = document(rng)
        data = text.encode()
        for _ in range(changes):
            data = damaged(rng, data)
        for feed in ({"root": root}, rng.choice(FEEDS)):
            check_all_ways_agree(data, rng.choice(CHUNKS), rng.choice(BLOCKS), **feed)

    check()


@for_each_seed
def test_a_damaged_line_costs_no_other_line_but_for_a_mark(rng):
    records = ["".join(record(rng)) for _ in range(rng.randrange(3, 12))]
    at = rng.randrange(1, len(records) - 1)
    line = damaged(rng, records[at].encode())
    marked = bool(re.match(rb"(?:\s|\xef\xbb\xbf)*[],:}]", line))
    before, later = records[: at - marked], records[at + 1 :]
    result = read(
        b"\n".join([*map(str.encode, records[:at]), line, *map(str.encode, later)]),
        multiline=rng.choice([None, False]) if at > 1 else False,
    )
    assert result.records[: len(before)] == before
    assert result.records[-len(later) :] == later


@for_each_seed
def test_a_damaged_record_of_a_sequence_costs_no_other(rng):
    tokens = [record(rng) for _ in range(rng.randrange(3, 12))]
    style, at = rng.choice(["compact", "loose"]), rng.randrange(len(tokens))
    texts = [spelled(rng, each, style).encode() for each in tokens]
    texts[at] = damaged(rng, texts[at])
    data = b"".join(b"\x1e%b\n" % text for text in texts)
    found = check_all_ways_agree(data, rng.choice(CHUNKS), rng.choice(BLOCKS), charset="utf-8").records
    before, later = (["".join(each) for each in part] for part in (tokens[:at], tokens[at + 1 :]))
    assert (found[:at], found[len(found) - len(later) :]) == (before, later)


def test_a_run_of_broken_lines_is_told_as_the_exact_parser_tells_it():
    told = blocks = 0
    for seed in range(SEEDS):
        rng, lines = Random(seed), [b'{"a":1}'] * 3
        for _ in range(12):
            line = spelled(rng, record(rng), rng.choice(["compact", "spaced"])).encode()
            at, odd = rng.randrange(len(line)), bytes([rng.choice(b'{}[]:,"\\ \t\r\x1e\0\xff-.0eENIntf')])
            ways = [line[:at], line[at:], line[:at] + odd + line[at:], line + odd, damaged(rng, line)]
            ways += [rng.choice([b"", b" ", b"12,", b'"a"', b"x", b"0"]) + rng.choice([b"", b"\t", *ways])]
            lines.append(rng.choice([*ways, line]))
        data = rng.choice([b"\n", b"\r\n"]).join(lines)
        limits = rng.choice([{}, {"max_depth": 2}, {"max_record_bytes": 40}])
        feed = rng.choice([{}, {"nan_as_null": True}, {"root": "a"}, {"exclude": "a"}]) | {"limits": limits}
        with (
            patch.object(breaks, "cause_at", side_effect=breaks.cause_at) as worded,
            patch("jsondrop.parser.fast.lines.Block", side_effect=Block) as cut,
        ):
            quickly = read(data, **feed)
        with only_the_exact_parser():
            assert read(data, **feed) == quickly, data
        told, blocks = told + worded.call_count, blocks + cut.call_count
    assert told > SEEDS
    assert blocks > SEEDS


def test_lines_that_are_compacted_one_by_one_give_what_the_exact_parser_does():
    compacted = []

    def by_line(text, original=splitter._by_line):
        compacted.append(original(text))
        return compacted[-1]

    for seed in range(SEEDS):
        rng = Random(seed)
        lines = [spelled(rng, record(rng), rng.choice(["spaced"] * 9 + ["loose"])).encode() for _ in range(4)]
        data = rng.choice([b"\n", b"\r\n", b"\r", b"\n\n", b" \n", b"\n\x1e"]).join(lines)
        data = damaged(rng, data) if seed % 3 == 0 else data
        with patch.multiple(splitter, _SHORT_LINE_BYTES=0, _by_line=by_line):
            quickly = read(data)
        with only_the_exact_parser():
            assert read(data) == quickly, data
    assert sum(map(bool, compacted)) > SEEDS // 10


def test_wrapped_keyed_and_nan_records_by_batch_give_what_the_exact_parser_does(monkeypatch):
    taken = Counter()

    def count(owner, name):
        def counted(*arguments, original=getattr(owner, name)):  # noqa: B008
            taken[name] += bool(result := original(*arguments))
            return result

        monkeypatch.setattr(owner, name, counted)

    count(Delivery, "_one_in_each")
    count(Cutter, "_guess_members")
    count(Grammar, "_leap_items")
    count(splitter, "_kept_their_strings")
    for seed in range(2 * SEEDS // 3):
        rng, nan = Random(seed), seed % 4 == 0
        records = [
            members([("x", [rng.choice(["NaN", "-Infinity", "1"] * 9 + ['"NaN"'])])]) for _ in range(20)
        ]
        records = records if nan else [record(rng, depth=2) for _ in records]
        wrapped = [members([("n", [str(n)]), ("r", each)]) for n, each in enumerate(records)]
        keyed = members([(f"k{rng.randrange(999)}", each) for each in rng.choice([wrapped, records])])
        tops, feed = rng.choice(
            [
                (wrapped, {"root": "r", "context": {"n": "n", "x": rng.choice(["r", "r.id"])}}),
                ([array(wrapped)], {"root": "[*].r", "context": {"at": {"wildcard": 1}, "n": "$[1].n"}}),
                ([keyed], {"root": rng.choice(["*", "*.r"]), "context": {"key": {"wildcard": 1}}}),
                ([keyed], {"root": "*", "limits": {"max_record_bytes": 40}}),
                ([keyed], {}),
            ]
        )
        data = "\n".join(
            spelled(rng, top, rng.choice(["compact", "spaced", "loose"])) for top in tops
        ).encode()
        data = damaged(rng, data) if seed % 3 == 0 else data
        check_all_ways_agree(data, 64, rng.choice([200, 300, 500]), **feed, nan_as_null=nan)
    assert len(taken) == 4
    assert min(taken.values()) > SEEDS // 30, taken


def test_compact_objects_keep_their_true_lines_and_end_where_the_exact_parser_does():
    ways, already_compact, search = Counter(), splitter._already_compact, Cutter._search_elements

    def checked(text, split):
        if isinstance(values := already_compact(text, split), ObjectLines):
            texts = list(map(bytes, values))
            assert (values.lines, values.sizes) == (b"\n".join([*texts, b""]), list(map(len, texts)))
            assert all(each.startswith(b"{") for each in texts)
            ways[values.as_written] += 1
        return values

    def searched(cutter):
        ways["searched"] += bool(block := search(cutter))
        return block

    objects = ['{"a":"é b"}', '{"a":[{"a":1},{"a":"},{"}]}', '{"a":{}}'] * 30
    odd = ["{}{}", '{"a":\n{}}', '{"a":\t1}', '{"a": 1}', "[{}]", '"{"', "", '{"a":}']
    for seed in range(SEEDS):
        rng = Random(seed)
        start, between, end = rng.choice(
            [("", "\n", "\n"), ("[", ",", "]")] * 3 + [("", "\r\n", ""), ("", "\t", "")]
        )
        data = start + between.join([*rng.choices(objects + odd * (seed % 2), k=40), "{oops}"]) + end
        with (
            patch.object(splitter, "_already_compact", checked),
            patch.object(Cutter, "_search_elements", searched),
        ):
            check_all_ways_agree(data, 1000, rng.choice([100, 400]))
    assert min(ways[True], ways[False], ways["searched"]) > SEEDS // 3
