import json

import pytest

from jsondrop.model.messages import MessageBatch
from jsondrop.pipeline.engine import Engine, Reject, Source
from jsondrop.pipeline.growth import Progress
from jsondrop.pipeline.spool import SpoolBudget
from tests.pipeline.harness import feed_of

LINES = b'{"a":1}\n{"a":}\n[7]\n{"a":2,}\n{"a":"\xc3\xa9"}\n{"a":5}\n'


def read(data, feed, before=None):
    source = Source("s3://b/inbox/f/a", "f/a", len(data), grown_from=before or Progress())
    engine = Engine(feed, source, SpoolBudget().rewind_buffer)
    outputs = list(engine.run([data]))
    messages, rejects = (
        b"".join(each.lines for each in outputs if isinstance(each, kind)).splitlines()
        for kind in (MessageBatch, Reject)
    )
    return engine.growth, messages, [json.loads(line)["text"] for line in rejects]


@pytest.mark.parametrize(
    ("data", "settings", "may_start_anew"),
    [
        (LINES, {}, False),
        (b'{"d":5,"r":[{"a":1},[2],{"a":3}]}\n{"n":1}\n{"r":[{"a":4}],"d":6}\n', {"root": "r"}, False),
        (b'{"a":1}\n{\n"b":[\n{"x":1}\n]\n}\n{"a":5}\n{"a":6}\n', {}, True),
        (b'[{"a":1},{"a":2,},{"a":3}]\n[{"a":4}]\n[{"a":5}]', {}, True),
        (b"12\n345\n", {"fields": {"v": "$"}}, True),
    ],
)
def test_wherever_a_file_had_ended_no_record_is_lost_or_repeated(data, settings, may_start_anew):
    feed = feed_of(settings | {"partial_load": True})
    _, all_messages, all_rejects = read(data, feed)
    for end in range(1, len(data)):
        first, messages, rejects = read(data[:end], feed)
        second, new_messages, new_rejects = read(data, feed, first.progress)
        if not second.starts_as_before:
            assert may_start_anew, end
            continue
        assert messages + new_messages == all_messages, end
        assert [text for text in rejects + new_rejects if text in all_rejects] == all_rejects, end


def test_a_bad_last_record_is_reported_once_however_often_the_file_grows():
    feed, data, before, reported = feed_of({"partial_load": True}), b"", None, []
    for line in LINES.splitlines(keepends=True):
        growth, _, rejects = read(data := data + line, feed, before)
        before, reported = growth.progress, reported + rejects
    assert reported == ['{"a":}', "7", '{"a":2,}']


def test_records_that_another_root_had_counted_are_not_taken_for_read():
    line = b'{"r":[{"a":1},{"a":2}]}\n'
    first, _, _ = read(line, feed_of({"root": "r"}))
    assert not read(line * 3, feed_of({}), first.progress)[0].starts_as_before


@pytest.mark.parametrize("count", [100, 101, 250])
def test_however_many_broken_lines_a_file_ends_in_each_is_reported_once(count):
    feed, data, before, reported = feed_of({"partial_load": True}), b'{"a":0}\n', None, []
    broken = [f'{{"a":{number},}}' for number in range(count + 2)]
    for more in (broken[:count], broken[count:], ['{"a":1}']):
        growth, _, rejects = read(data := data + "".join(f"{line}\n" for line in more).encode(), feed, before)
        before, reported = growth.progress, reported + rejects
    assert reported == broken


def test_a_new_bad_record_is_reported_under_a_number_that_a_cut_records_lines_had():
    feed, cut = feed_of({"partial_load": True}), b'{"a":0}\n{"a":1}\n{"b":[\n' + b"1,\n" * 200
    first, _, rejects = read(cut, feed)
    assert len(rejects) > 101
    _, messages, rejects = read(cut + b'1]}\n{"a":2,}\n', feed, first.progress)
    assert (len(messages), rejects) == (1, ['{"a":2,}'])
