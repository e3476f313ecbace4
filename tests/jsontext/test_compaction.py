import json
from random import Random

from jsondrop.jsontext import compaction


def test_depth_is_exact_in_a_large_record_whether_or_not_a_string_holds_a_bracket():
    for rng in map(Random, range(100)):
        texts, depth = rng.choice([["", "a"], ["", "a", "]", "}{"]]), rng.randrange(2, 30)
        value = [{rng.choice(texts): rng.choice(texts)} for _ in range(rng.choice([1, 900]))]
        for _ in range(depth - 2):
            value = rng.choice([[rng.choice(texts), value], {rng.choice(texts): value}])
        written = json.dumps(value).encode()
        assert compaction.deeper_than(depth - 1, written) and not compaction.deeper_than(depth, written)
        plain = b"".join(written.split(b'"')[::2]).translate(compaction._ONE_KIND, compaction._NOT_STRUCTURE)
        assert compaction._outside_strings(written) == plain


def test_depth_is_exact_when_the_shortest_levels_end_the_record():
    for depth in range(2, 60):
        for arrays in range(1, depth, 3):
            objects = b'{"":' * (depth - arrays - 1) + b"{}" + b"}" * (depth - arrays - 1)
            written = b"[" * arrays + b'"%b",' % (b"x" * 300) + objects + b"]" * arrays
            assert [limit for limit in range(70) if compaction.deeper_than(limit, written)] == [*range(depth)]


def test_depth_is_exact_however_many_escapes_hide_quotes_and_brackets():
    for rng in map(Random, range(300)):

        def text(rng=rng):
            return "".join(rng.choices('\\"[]{}\n', k=rng.choice([1, 3, 200]))) + "x" * rng.choice([0, 3000])

        value, depth = text(), rng.randrange(1, 12)
        for _ in range(depth):
            value = rng.choice([[text(), value], {text(): value}])
        written = json.dumps(value).encode()
        assert compaction.deeper_than(depth - 1, written) and not compaction.deeper_than(depth, written)
        assert compaction._without_escaped_quotes(written) == written.replace(b"\\\\", b"").replace(
            b'\\"', b""
        )
