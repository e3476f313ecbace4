"""Runs the reader on bytes and gathers all that it says."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from json import dumps, loads
from unittest.mock import patch

from jsondrop.config.feed.feed import Feed
from jsondrop.model.records import BadRecord, Filtered, RecordBatch
from jsondrop.parser import delivery, framer
from jsondrop.parser.exact import grammar
from jsondrop.parser.fast import breaks, cutter, lines
from jsondrop.parser.file_context import FileFacts
from jsondrop.parser.plan import ReadingPlan
from jsondrop.parser.reader import BLOCK_BYTES, RecordReader
from jsondrop.pipeline.spool import SpoolBudget


@dataclass
class Result:
    records: list = field(default_factory=list)
    numbers: list = field(default_factory=list)
    origins: list = field(default_factory=list)
    contexts: list = field(default_factory=list)
    bad: list = field(default_factory=list)
    filtered: int = 0
    read_to_end: bool = True
    wrapped_root: str | None = None

    @property
    def codes(self):
        return [bad.code for bad in self.bad]

    @property
    def count(self):
        return len(self.records) + len(self.bad) + self.filtered


@cache
def _plan(settings):
    return ReadingPlan(Feed.model_validate(loads(settings)))


def read(data, *, chunk=1 << 20, block=BLOCK_BYTES, path="a.json", **feed):
    data = data.encode() if isinstance(data, str) else data
    reader, result = (
        RecordReader(_plan(dumps(feed)), FileFacts(path), SpoolBudget().rewind_buffer, block),
        Result(),
    )
    for start in range(0, len(data), chunk):
        _gather(reader.feed(data[start : start + chunk]), result)
    _gather(reader.finish(), result)
    result.read_to_end, result.wrapped_root = reader.read_to_end, reader.wrapped_root
    return result


def _check_runs(batch, origins):
    """So every test holds the origins of a run of records to those of each."""
    for run in (range(len(origins)), range(len(origins) // 3, len(origins) * 2 // 3 + 1)):
        if found := batch.origins_of(run):
            assert list(found) == origins[run.start : run.stop]


def _gather(items, result):
    for item in items:
        match item:
            case RecordBatch():
                assert item.first == result.count + 1
                for index, record in enumerate(item.records):
                    result.records.append(bytes(record).decode())
                    result.numbers.append(item.first + index)
                    result.origins.append(item.origin_of(index))
                    result.contexts.append(
                        {name: text.decode() for name, text in item.contexts[index].items()}
                    )
                _check_runs(item, result.origins[-len(item.records) :])
            case BadRecord():
                assert item.record == result.count + 1
                result.bad.append(item)
            case Filtered():
                result.filtered += item.count


@contextmanager
def only_the_exact_parser():
    """No block is cut and no container is leapt over, so every token is checked by hand."""
    with (
        patch.multiple(cutter.Cutter, **dict.fromkeys(("elements", "members", "values"), _nothing)),
        patch.multiple(lines.LineCutter, lines=_nothing, is_one_value=_nothing),
        patch.multiple(grammar.Grammar, _leap=_nothing, _leap_items=_nothing),
        patch.object(framer, "break_in", _nothing),
        patch.object(breaks, "break_in", _nothing),
    ):
        yield


@contextmanager
def guessing_in_small_blocks():
    with (
        patch.multiple(cutter, _MIN_REACH=0, _BLOCKS_AFTER_A_MISS=0),
        patch.object(delivery, "_BLOCKS_AFTER_A_MISS", 0),
        patch.multiple(grammar, _LEAPS_BEFORE_A_GUESS=2, _FLAT_BYTES_BEFORE_A_GUESS=0, _GUESSED_BYTES=24),
    ):
        yield


def _nothing(*_, **__):
    return None


def check_all_ways_agree(data, chunk, block, **feed):
    """Also that each record is valid JSON, and lies where it is said to."""
    usual = read(data, **feed)
    with guessing_in_small_blocks():
        assert read(data, chunk=chunk, block=block, **feed) == usual
    with only_the_exact_parser():
        assert read(data, **feed) == usual
    for record in usual.records:
        loads(record, parse_int=str, parse_constant=_refuse)
    for bad in usual.bad:
        assert 0 < len(bad.message) <= 400
    return usual


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


def read_all_ways(data, **feed):
    return check_all_ways_agree(data, chunk=3, block=16, **feed)
