"""Columns of JSON texts."""

from itertools import combinations_with_replacement

from jsondrop.jsontext.picker import as_lines, object_lines, part_of, sizes_of
from jsondrop.model.records import ObjectLines


def test_every_part_of_object_lines_has_its_own_lines_and_a_large_one_keeps_them():
    texts = [b'{"a":"%b"}' % ("é" * (number * 7 % 11)).encode() for number in range(24)]
    column = object_lines(as_lines(texts))
    for start, stop in combinations_with_replacement(range(len(texts) + 1), 2):
        part, expected = part_of(column, start, stop), texts[start:stop]
        assert list(part) == expected
        assert (as_lines(part), sizes_of(part)) == (as_lines(expected), sizes_of(expected))
        assert isinstance(part, ObjectLines) == (len(expected) >= 3)
