"""Opens rows of very many members in half the time, by leaving those that no step reads in runs of text."""

from collections.abc import Set
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from io import BytesIO
from itertools import pairwise
from typing import Any

import msgspec
from msgspec import UNSET, Raw

from jsondrop.jsontext import STRING, Column, decode_each, fits_a_struct, members, quoted, to_json
from jsondrop.transform.batch.backoff import LEAST_BYTES, Backoff
from jsondrop.transform.layout import MOST_PLACES, slot, struct_of

LEAST_MEMBERS = 64
MEMBERS_FOR_A_READ_ONE = 6

_SAMPLES = 16
_LINE_FEED = Raw(b"\n")


class WideObject(dict[str, Any]):
    """It holds a run of unread members under the first one's name, with the others in that one's value."""

    __slots__ = ("unread",)
    unread: frozenset[str]
    """The names that its runs may have."""


def unread_in(rows: Column) -> frozenset[str]:
    """The names that may be in the runs of these opened rows, which one opener has seen."""
    if WideObject not in map(type, rows):
        return frozenset()
    return next(row.unread for row in rows if type(row) is WideObject)


class WideOpener:
    """For one file."""

    def __init__(self, read: Set[str], reads_objects: bool) -> None:
        """The steps read the members of these names. With `reads_objects`, also any that is an object."""
        self._read = read
        self._reads_objects = reads_objects
        self._backoff = Backoff()
        self._decode: Any = None
        self._slots: list[tuple[str, str, int]] = []
        """For each member that is read: its name, its slot, and the length of `,"name":` and a line feed."""
        self._unread = frozenset[str]()

    def opened(self, texts: Column) -> Column:
        """Only those that encode back to the same bytes, so they have no repeated or escaped name."""
        if not self._decode and self._backoff.is_due():
            self._backoff.note(worked=False)
            self._learn(texts)
        if not self._decode:
            return texts
        rows = decode_each(self._row, lambda _: None, texts)
        if 2 * sum(map(bool, rows)) < len(rows):
            self._decode = None
        return [row or text for row, text in zip(rows, texts, strict=True)]

    def _learn(self, texts: Column) -> None:
        if not (names := _names_in(texts)):
            return
        read = set(self._read)
        for text in texts[:_SAMPLES:4] if self._reads_objects else ():
            read.update(name for name, value in (members(Raw(text)) or {}).items() if _may_nest(value))
        self._slots = [(n, slot(at), len(quoted(n)) + 3) for at, n in enumerate(names) if n in read]
        if len(self._slots) * MEMBERS_FOR_A_READ_ONE <= len(names):
            self._decode, self._unread = _decoder_of(names), frozenset(names) - read

    def _row(self, text: bytes | Raw) -> WideObject | None:
        """A Struct is quicker to fill than a dict. Its text is cut at each value that is read."""
        inside, row = self._decode(text), WideObject()
        found: list[tuple[str, Any, int]] = []
        for name, place, length in self._slots:
            if (value := getattr(inside, place)) is not UNSET:
                found.append((name, value, length))
                setattr(inside, place, _LINE_FEED)
        runs = to_json(inside)
        if self._reads_objects and runs.rfind(b"{") > 0 and b'":{' in runs:
            return None
        for line, (name, value, length) in zip(BytesIO(runs), [*found, ("", None, len("}"))], strict=True):
            if run := line[len(',"') : -length]:
                first, _, rest = run.partition(b'":')
                row[first.decode()] = Raw(rest)
            if value is not None:
                row[name] = value
        row.unread = self._unread
        return row if Raw(to_json(row)) == Raw(text) else None


def _may_nest(value: Any) -> bool:
    return memoryview(value)[0] != STRING and b"{" in bytes(value)


def _names_in(texts: Column) -> tuple[str, ...]:
    """In an order that suits several of them, each of which may lack some."""
    if len(texts[0]) < len('"a":0,') * LEAST_MEMBERS or sum(map(len, texts)) < LEAST_BYTES:
        return ()
    first = members(Raw(texts[0])) or {}
    if not LEAST_MEMBERS <= len(first) <= MOST_PLACES:
        return ()
    pairs = set(pairwise(first))
    for text in texts[1:_SAMPLES]:
        known = len(pairs)
        pairs.update(pairwise(members(Raw(text)) or ()))
        if len(pairs) == known:
            break
        if len(pairs) > known + len(first) * 3 // 4:  # a Struct is slow to find names that are out of order
            return ()
    names = tuple(first)
    if len(pairs) >= len(first):
        order = TopologicalSorter[str]()
        for before, after in sorted(pairs):
            order.add(after, before)
        try:
            names = tuple(order.static_order())
        except CycleError:
            return ()
    return names if len(names) <= MOST_PLACES and fits_a_struct("".join(names)) else ()


@lru_cache(8)
def _decoder_of(names: tuple[str, ...]) -> Any:
    kind = struct_of(dict.fromkeys(names, Raw), UNSET, forbid_unknown_fields=True)
    return msgspec.json.Decoder(kind).decode
