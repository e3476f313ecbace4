"""Finds a value that a mask was plainly meant for and missed, because its record is laid out otherwise."""

import json
import re
import string
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

import msgspec
from msgspec import Raw

from jsondrop.config import Feed
from jsondrop.jsontext import (
    ARRAY,
    OBJECT,
    STRING,
    Budget,
    Fault,
    Location,
    Lookup,
    Path,
    Segment,
    Value,
    may_overlap,
    opening,
    quoted,
    render,
    text_of,
)
from jsondrop.transform.steps.mask_aliases import aliases

_LOWER = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())
_SEPARATORS = b"_-. "
_DOCUMENT_ID = "_id"
"""MongoDB and Elasticsearch give each document one, so it is no spelling of a sender's `id`."""
_HARMLESS = re.compile(rb'null|""|\[\]|\{\}|"\*\*\*"|"[0-9a-f]{64}"')
_JSON_TEXT = re.compile(rb'"(?: |\\[nrt])*(?:[\[{]|\\")')
_ARRAY_IN_ARRAY = re.compile(rb"\[(?<=[\[,]\[)")
_PARSED_BYTES = 256
"""Parsing so many counts as opening one value."""

_IN_TEXT = "it lies in a string that holds JSON; name that string in parse_json"
_IN_ARRAY = "it lies in an array where the path expects an object; add a path with [*]"
_NO_ARRAY = "it stands alone where the path expects an array; add a path without the brackets"


def _folded(text: bytes) -> bytes:
    return text.translate(_LOWER, _SEPARATORS)


def _name_in(segment: Segment) -> str | None:
    name, *others = segment.selectors
    return name if isinstance(name, str) and not others else None


class _Visit(NamedTuple):
    value: Value
    location: Location
    depth: int
    """How many of the path's segments lead here."""
    detour: str | None
    """Why the path itself does not."""
    in_text: bool = False
    is_element: bool = False


class _LoosePath:
    """A path that also takes other spellings of its names, and looks into arrays and JSON text."""

    def __init__(self, origin: Path, segments: list[Segment], detour: str | None = None) -> None:
        """With a `detour`, the segments are an alias of the mask's own path."""
        self.origin = origin
        self.path = path = Path(origin.text, origin.setting, segments)
        self._detour = detour
        self._names = names = list(map(_name_in, path.segments))
        self._steps = [Path(path.text, path.setting, [Segment(False, s.selectors)]) for s in path.segments]
        # `user_email` or `user.email`, as one name, stands for two segments.
        runs = [list(map(str, takewhile(bool, names[depth:]))) for depth in range(len(names))]
        spellings = [{"".join(run[:size]): size for size in {1, len(run)} if run} for run in runs]
        self._spans = [{_folded(quoted(name)): size for name, size in each.items()} for each in spellings]
        labels = {label for each in spellings for name in each for label in _labels(name)}
        self._labels = [(label, _folded(label)) for label in labels]
        last = next(filter(None, reversed(names)), None)
        self._escaped = [_folded(label[1:-2]) + b"\\" for label in _labels(last)] if last else []
        endings = b"|".join(re.escape(name[:-1]) for name in self._escaped)
        self._plain = (
            re.compile(rb'(?:%b)(?:\\|":(?!%b))' % (endings, _HARMLESS.pattern))
            if names and names[-1]
            else None
        )
        """In folded text, the last name with a value that is not masked. Most batches have none."""
        self._kinds = [
            re.compile(re.escape(label) + _wrong_kind(after, after is path.segments[-1]))
            for name, after in zip(names, path.segments[1:], strict=False)
            for label in (_labels(name) if name and not after.descends else ())
        ]
        if any(not name and after.only_names for name, after in zip(names, path.segments[1:], strict=False)):
            self._kinds.append(_ARRAY_IN_ARRAY)

    def may_miss(self, text: bytes, folded: bytes) -> bool:
        if self._plain and not self._plain.search(folded):
            return False
        return (
            self._detour is not None
            or any(
                (count := folded.count(loose)) and count > text.count(exact) for exact, loose in self._labels
            )
            or (b"\\" in text and any(name in folded for name in self._escaped))
            or any(kind.search(text) for kind in self._kinds)
        )

    def has_lookalike(self, name: str, folded: bytes) -> bool:
        """Takes quoted names. An alias leads elsewhere, so for one it is enough that the name is absent."""
        spans = (spans for own, spans in zip(self._names, self._spans, strict=True) if own == name)
        return self._detour is not None or any(spelling in folded for each in spans for spelling in each)

    def misses(self, lookup: Lookup) -> Iterator[_Visit]:
        if self._detour and any(self.origin.select(lookup)):
            return
        stack = [_Visit(lookup.root, (), 0, self._detour)]
        while stack:
            visit = stack.pop()
            if visit.depth < len(self._steps):
                stack += self._next(visit, lookup)
            elif visit.detour and not _HARMLESS.fullmatch(render(visit.value)):
                yield visit

    def _next(self, visit: _Visit, lookup: Lookup) -> Iterator[_Visit]:
        value, location, depth, detour, in_text, _ = visit

        def child(key: str | int, inner: Value, steps: int, why: str | None = None) -> _Visit:
            place = location if in_text else (*location, key)
            return _Visit(inner, place, depth + steps, detour or why, in_text, isinstance(key, int))

        kind, segment, name = opening(value), self.path.segments[depth], self._names[depth]
        if kind == STRING and (parsed := _parsed(render(value), lookup.budget)):
            yield _Visit(parsed, location, depth, detour or _IN_TEXT, in_text=True)
            return
        selected = list(self._steps[depth].select(Lookup(value, lookup.budget)))
        yield from (child(key, inner, 1) for (key,), inner in selected)
        if name and kind == OBJECT and not selected:
            for key, inner in lookup.children(value):
                is_apart = key == _DOCUMENT_ID and not name.startswith("_")
                if not is_apart and (steps := self._spans[depth].get(_folded(quoted(str(key))))):
                    yield child(
                        key, inner, steps, f"this record spells it {key!r}; add a path with that name"
                    )
        if segment.descends:
            yield from (child(key, inner, 0) for key, inner in lookup.children(value))
            return
        is_named = depth and self._names[depth - 1]
        if segment.only_names and kind == ARRAY and (is_named or (depth and visit.is_element)):
            yield from (child(key, inner, 0, _IN_ARRAY) for key, inner in lookup.children(value))
        elif (
            is_named
            and not segment.only_names
            and kind != ARRAY
            and (kind != OBJECT or depth + 1 < len(self._steps))
        ):
            for _ in self._steps[depth].select(Lookup([value], lookup.budget)):
                yield visit._replace(depth=depth + 1, detour=detour or _NO_ARRAY)


def _wrong_kind(segment: Segment, is_last: bool) -> bytes:
    """A pattern for the start of a value that the segment is not meant for."""
    return rb"\[" if segment.only_names else rb"[^\[{n]" if is_last else rb"[^\[n]"


def _labels(name: str) -> set[bytes]:
    return {quoted(name) + b":", json.dumps(name).encode() + b":"}


def _parsed(text: bytes, budget: Budget) -> Raw | None:
    if not _JSON_TEXT.match(text):
        return None
    budget.spend(len(text) // _PARSED_BYTES)
    try:
        return Raw(msgspec.json.format(text_of(text).encode(errors="replace"), indent=-1))
    except (msgspec.DecodeError, RecursionError):
        return None


class MaskGuard:
    """It reads records that are masked already, so what another path has covered is no miss."""

    def __init__(self, paths: Sequence[Path], feed: Feed) -> None:
        self._paths = [_LoosePath(path, path.segments) for path in paths]
        self._paths += [
            _LoosePath(path, segments, why)
            for path in paths
            for segments, why in aliases(path, feed)
            if segments and segments != path.segments
        ]
        self.trusts_a_fit = all(loose.origin.keys is not None for loose in self._paths[len(paths) :])
        """No value is missed in a record that has each name and array on the paths."""
        fields = list((feed.fields or {}).values())
        only_these = (
            fields and all(field.path for field in fields) and not (feed.keep_other_fields or feed.explode)
        )
        self._published = (
            [Path.of(field.path or "", "fields").segments for field in fields] if only_these else [[]]
        )

    def may_miss(self, text: bytes) -> bool:
        """Of one record or of many."""
        folded = _folded(text)
        return any(loose.may_miss(text, folded) for loose in self._paths)

    def has_lookalike(self, name: str, names: Iterable[str]) -> bool:
        """False only if no value is missed in an object that has these names, and lacks that of a path."""
        folded = _folded(b"".join(map(quoted, names)))
        return any(loose.has_lookalike(name, folded) for loose in self._paths)

    def check(self, record: Value, budget: Budget) -> None:
        """Raises Fault or TooMuch."""
        folded, lookup = _folded(text := render(record)), Lookup(record, budget)
        for loose in self._paths:
            if (keys := loose.origin.keys) is not None and lookup.follow(record, keys) is not None:
                continue
            for miss in loose.misses(lookup) if loose.may_miss(text, folded) else ():
                place = [Segment(False, [key]) for key in miss.location]
                if any(may_overlap(published, place) for published in self._published):
                    path = loose.path
                    raise Fault("unmasked", f"{path.setting}: {path.text} would miss a value: {miss.detour}")
