"""The passes over a file: its start to find the records, all of it to type them, and a trial of the feed."""

import json
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import yaml

from jsondrop.config import Feed, KiB, MiB
from jsondrop.discovery.avro import Misfits, find_misfits, schema_of
from jsondrop.discovery.draft import draft_feed
from jsondrop.discovery.findings import Findings, scope_of
from jsondrop.discovery.profiler import Profiler
from jsondrop.discovery.records import RecordDecoder
from jsondrop.discovery.structure.head import head_of
from jsondrop.discovery.structure.outline import outline_of, outline_of_document
from jsondrop.discovery.structure.root import Root, locate, locate_among
from jsondrop.discovery.trail import scalar
from jsondrop.jsontext import split_lines
from jsondrop.model import (
    BadFile,
    BadRecord,
    Filtered,
    MessageBatch,
    Problem,
    RecordBatch,
)
from jsondrop.parser import FileFacts, Item, OnSkip, ReadingPlan, RecordReader, is_foreign_record
from jsondrop.pipeline import CompiledFeed, Engine, FeedSnapshot, Source, SpoolBudget, check_size

FEED_NAME = "discovered"

_DEFAULTS = Feed.model_validate({}).limits
_ROOM_FOR_HEADERS = 2 * KiB
_COMPARED = 20
_MOST_FOREIGN = 20
_TRIED_BYTES = 128 * KiB
_WIDEST = {"max_depth": 900, "max_record_bytes": 256 * MiB}


@dataclass
class Draft:
    text: str
    """A config of one feed."""
    bad: int
    problem: Problem | None
    """The first that the trial met."""

    @property
    def settings(self) -> dict[str, Any]:
        return dict(_loaded(self.text)["feeds"][FEED_NAME])


@dataclass(frozen=True)
class Survey:
    """Its methods raise BadFile for a fault of the whole file, or if no record can be read."""

    chunks: Callable[[], Generator[bytes, None, None]]
    """Each call gives the stored bytes from their start."""
    source: Source
    charset: str | None = None
    sample: int | None = None
    """Stop after about this many records."""

    def records(self) -> Findings:
        return self._profile(self._locate())

    def everything(self) -> Findings:
        """From the top-level values down, if they are small enough to be held."""
        whole = self._profile_once(Root(unwrap=False), self._first_settings)
        return whole if not whole.bad else self.records()

    def draft(self, findings: Findings, *, avro: bool = False) -> Draft:
        settings, misfits = findings.settings, self._misfits(findings) if avro else None
        lines = draft_feed(findings.root, findings.records, misfits)
        engine, longest = self._trial(_loaded("\n".join(lines)) | settings, findings, bool(misfits))
        if longest + _ROOM_FOR_HEADERS > _DEFAULTS.max_message_bytes:
            limits = settings.get("limits", {}) | {"max_message_bytes": longest + _ROOM_FOR_HEADERS}
            settings = settings | {"limits": limits}
        body = [f"    {line}" for line in _spelled(settings) + lines]
        heading = [f"# {line}" for line in (*findings.omissions, scope_of(findings))]
        text = "\n".join([*heading, "feeds:", f"  {FEED_NAME}:", *body, ""])
        return Draft(text, engine.tally.bad, engine.tally.fatal or next(iter(engine.tally.first_bad), None))

    @property
    def _first_settings(self) -> dict[str, Any]:
        return {"charset": self.charset} if self.charset else {}

    def _locate(self) -> Root:
        """The reader parts the top-level values, since ijson cannot go on after a bad line."""
        with closing(self.chunks()) as chunks:
            head, values, bad = head_of(chunks, self.charset, _COMPARED), list[bytes](), 0
        if document := outline_of_document(head):
            return locate([document], is_document=True)
        for item in self.read(iter([head]), {"unwrap": False, "nan_as_null": True, "limits": _WIDEST}):
            values += map(bytes, item.records[:_COMPARED]) if isinstance(item, RecordBatch) else ()
            bad += isinstance(item, BadRecord)
            if len(values) >= _COMPARED:
                break
        if not values or len(values) + bad == 1:
            return locate([outline_of(values[0] if values else head)], is_document=True)
        return locate_among(values[:_COMPARED])

    def _profile(self, root: Root) -> Findings:
        """Reads the file again for as long as its errors name a setting that would mend them."""
        attempt: tuple[Root, dict[str, Any]] | None = root, self._first_settings
        while attempt:
            findings = self._profile_once(*attempt, may_stop=True)
            attempt = _remedy(findings)
        if findings.bad and not findings.count:
            first = next(iter(findings.first_bad.values()))
            raise BadFile(
                first.code, f"line {first.line}, column {first.column}: {first.message}", first.member
            )
        return findings

    def _profile_once(self, root: Root, settings: dict[str, Any], may_stop: bool = False) -> Findings:
        findings = Findings(root, settings)
        profiler = Profiler(findings.records)
        with closing(self.chunks()) as chunks:
            for item in self.read(chunks, settings | root.settings, findings.note_skip):
                if isinstance(item, RecordBatch):
                    is_first = not findings.count
                    wanted = item.records[: self.sample and self.sample - findings.count]
                    profiler.add(wanted)
                    findings.longest = max(findings.longest, max(map(len, wanted), default=0))
                    if len(wanted) < len(item.records):
                        findings.sampled = True
                        break
                    if is_first and may_stop and findings.needs_decode:
                        break
                elif isinstance(item, BadRecord):
                    findings.bad += 1
                    if item.member and is_foreign_record(item) and len(findings.foreign) <= _MOST_FOREIGN:
                        findings.foreign.append(item.member)
                    findings.first_bad.setdefault("nan" if "nan_as_null" in item.message else item.code, item)
                elif isinstance(item, Filtered):
                    findings.filtered += item.count
                if findings.needs_other_root:
                    break
        return findings

    def read(
        self, chunks: Iterator[bytes], settings: dict[str, Any], on_skip: OnSkip | None = None
    ) -> Iterator[Item]:
        """The records, after the settings' `decode` and `parse_json`."""
        feed, decoder = Feed.model_validate(settings), RecordDecoder(settings)
        plan = ReadingPlan(feed, on_skip)
        with closing(RecordReader(plan, FileFacts(self.source.path), SpoolBudget().rewind_buffer)) as reader:
            stored = 0
            for chunk in chain(chunks, [None]):
                stored += len(chunk or b"")
                for item in reader.finish() if chunk is None else reader.feed(chunk):
                    check_size(feed.limits, self.source.size or stored, reader.bytes_read)
                    yield from decoder.decode(item) if isinstance(item, RecordBatch) else (item,)

    def _run(self, engine: Engine) -> Iterator[list[bytes]]:
        """The messages of each output, up to the sample's end."""
        with closing(self.chunks()) as chunks:
            for output in engine.run(chunks):
                yield split_lines(output.lines) if isinstance(output, MessageBatch) else []
                if self.sample and engine.tally.read >= self.sample:
                    return

    def _misfits(self, findings: Findings) -> Misfits:
        settings = _loaded("\n".join(draft_feed(findings.root, findings.records, {})))
        feed = _unlimited(settings | findings.settings)

        def batches() -> Iterator[list[bytes]]:
            return filter(None, self._run(Engine(feed, self.source, SpoolBudget().rewind_buffer)))

        return find_misfits(feed.settings, batches)

    def _trial(self, settings: dict[str, Any], findings: Findings, whole: bool) -> tuple[Engine, int]:
        """Measures the longest message. Converts only the first records, unless others could meet a limit."""
        is_safe = (
            not (whole or findings.bad)
            and findings.longest + _bytes_of_names(settings) < _DEFAULTS.max_message_bytes // 2
        )
        room = _DEFAULTS.max_expansion * (self.source.size or 0) // 2
        feed = _unlimited(settings)
        if "value" in settings:
            feed = feed.with_schemas((schema_of(feed.settings),))
        engine, longest, written = Engine(feed, self.source, SpoolBudget().rewind_buffer), 0, 0
        for texts in self._run(engine):
            longest = max([longest, *map(len, texts)])
            written += sum(map(len, texts)) + len(texts)
            if is_safe and written > _TRIED_BYTES and written * findings.count < room * engine.tally.read:
                break
        return engine, longest


def _loaded(text: str) -> Any:
    """The loader in C is ten times as fast, which shows with hundreds of fields."""
    try:
        return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.YAMLError:  # it refuses half a surrogate pair
        return yaml.safe_load(text)


def _unlimited(settings: dict[str, Any]) -> CompiledFeed:
    """Its values stay plain JSON, and may have any size."""
    size = _WIDEST["max_record_bytes"]
    settings = settings | {"limits": settings.get("limits", {}) | {"max_message_bytes": size}}
    return CompiledFeed.of(FeedSnapshot(FEED_NAME, FEED_NAME, settings, None, size))


def _bytes_of_names(level: dict[str, Any]) -> int:
    """The most that `fields` adds to a record."""
    names = sum(len(json.dumps({level.get("prefix", "") + name: None})) for name in level.get("fields", ()))
    return names + (_bytes_of_names(level["explode"]) if "explode" in level else 0)


def _remedy(findings: Findings) -> tuple[Root, dict[str, Any]] | None:
    root, settings, codes = findings.root, findings.settings, findings.first_bad
    if findings.needs_other_root:
        return Root(), settings
    if decode := findings.needs_decode:
        return root, settings | {"decode": decode}
    if settings.get("decode") and "decode" in codes and not findings.count:  # it only looked like an export
        return root, settings | {"decode": None}
    if root.table and "table" in codes and not findings.count:
        return replace(root, table=None, drops_labels=False), settings
    if findings.count and 0 < len(findings.foreign) <= _MOST_FOREIGN and "members" not in settings:
        globs = ["!" + re.sub(r"[][*?{}()!]", r"\\\g<0>", name) for name in findings.foreign]
        return root, settings | {"members": globs}
    if "nan" in codes and "nan_as_null" not in settings:
        return root, settings | {"nan_as_null": True}
    limits = settings.get("limits", {})
    for code, limit in (("too_deep", "max_depth"), ("too_large", "max_record_bytes")):
        if code in codes and limit not in limits:
            return root, settings | {"limits": limits | {limit: _WIDEST[limit]}}
    return None


def _spelled(settings: dict[str, Any]) -> list[str]:
    lines = [f"charset: {scalar(settings['charset'])}"] if "charset" in settings else []
    if "members" in settings:
        lines.append(f"members: [{', '.join(map(scalar, settings['members']))}]")
    if settings.get("decode"):
        lines.append(f"decode: {settings['decode']}")
    if "nan_as_null" in settings:
        lines.append("nan_as_null: true")
    if limits := settings.get("limits"):
        lines.append("limits:  # the file goes past the defaults; the topic must allow its messages too")
        lines += [f"  {name}: {value}" for name, value in limits.items()]
    return lines
