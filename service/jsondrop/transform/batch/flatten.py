"""`flatten` for records of any layout. It looks inside only the members that have held an object so far."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, compress, count, repeat
from typing import Any

import msgspec
from msgspec import Raw

from jsondrop.jsontext import (
    ARRAY,
    OBJECT,
    REFUSED,
    Column,
    Members,
    Value,
    decode_members,
    encode_lines,
    members,
    split_lines,
)
from jsondrop.transform.batch.containers import Irregular, objects_in
from jsondrop.transform.batch.wide import WideObject, unread_in
from jsondrop.transform.rows import MOST_BYTES

_MOST_NAMES = 8192
_NAMED_OBJECT = re.compile(rb'\{(?<=":\{)"')
"""A search leaps on its first byte, which is rare."""
_OBJECT_LINE = re.compile(rb'\n\{"')
MARK = Raw(b"\0")
"""Stands for a value that was set aside. No JSON text holds it."""

# Any value, since an error costs more than the decoding.
_decode = msgspec.json.Decoder(dict[str, Raw] | list[Raw] | str | float | bool | None).decode


@dataclass(slots=True)
class _Place:
    """What is known of the objects at one place in the records."""

    prefix: str
    own: str = ""
    """The new name of any other kind of value at this place."""
    leaves: dict[str, str] = field(default_factory=dict)
    """The new name of each member that has never held an object."""
    nested: "dict[str, _Place]" = field(default_factory=dict)
    aside: dict[str, str] = field(default_factory=dict)
    """In place of `leaves`, for those whose values a subclass has to look into."""


class Flattener:
    """For one file."""

    def __init__(self, separator: str, largest: int) -> None:
        self._separator = separator
        self._root = _Place("")
        self._known = self._longest = 0
        self._aside: list[Value] = []
        """Each has left a mark in its row."""
        self._lasting_room = self._room = min(MOST_BYTES, largest)
        """For the new names that it keeps, and for a batch's others. So no row's names can take more."""

    def flattened(self, values: Column, names: set[str] | None = None) -> bytes:
        """Takes objects, opened or not. Gives lines, and adds their names to `names`. Raises Irregular."""
        self._room = self._lasting_room
        objects: list[Any] = objects_in(values)
        try:
            rows, lines = self._rows_and_lines(objects)
        except (*REFUSED, UnicodeEncodeError):  # half a surrogate pair, or deep nesting
            raise Irregular from None
        if unread := unread_in(objects):
            pairs = zip(rows, objects, strict=True)
            if any(type(old) is WideObject and (new.keys() - old.keys()) & unread for new, old in pairs):
                raise Irregular
        if names is not None:
            names.update(*rows)
        return lines

    def _rows_and_lines(self, objects: list[Any]) -> tuple[list[Members], bytes]:
        seems_flat = 0 < self._known < _MOST_NAMES and not self._root.nested
        if seems_flat and len(lines := encode_lines(objects)) <= self._room:
            rows = list(objects)
        else:
            lines = self._lines(rows := self._rows(objects))
        if not (
            _NAMED_OBJECT.search(lines) and _holds_an_object(chain.from_iterable(map(dict.values, rows)))
        ):
            return rows, lines
        for at in compress(count(), map(_NAMED_OBJECT.search, split_lines(lines))):
            if _holds_an_object(rows[at].values()):
                self._forget_wrong_leaves(objects[at])
                [rows[at]] = self._rows([objects[at]])
        return rows, self._lines(rows)

    def _rows(self, objects: list[Any]) -> list[Members]:
        rows: list[Members] = [{} for _ in objects]
        if sum(map(self._fill, rows, objects, repeat(self._root))) != sum(map(len, rows)):
            raise Irregular
        return rows

    def _lines(self, rows: list[Members]) -> bytes:
        """Each name repeats its parents', so they may be far larger than the records."""
        may_be_large = self._longest * sum(map(len, rows)) > MOST_BYTES
        if may_be_large and sum(map(len, chain.from_iterable(rows))) > MOST_BYTES:
            raise Irregular
        return encode_lines(rows)

    def _fill(self, flat: Members, inside: Members, place: _Place) -> int:
        """Returns how many values it has put in."""
        total, leaves = len(inside), place.leaves
        for name, value in inside.items():
            if name in leaves:
                flat[leaves[name]] = value
                continue
            inner: Any = value
            below = place.nested.get(name)
            if type(value) is Raw:
                if below or (first := memoryview(value)[0]) == OBJECT:
                    try:
                        inner = _decode(value)
                    except msgspec.DecodeError:
                        inner = memoryview(value)[0] == OBJECT and decode_members(value)
                elif first == ARRAY and name in place.aside:
                    flat[place.aside[name]] = MARK
                    self._aside.append(value)
                    continue
            if type(inner) is dict and inner:
                total += self._fill(flat, inner, below or self._below(place, name)) - 1
                continue
            if below and type(inner) is not list:
                flat[below.own] = value
                continue
            new = self._new_name(place.prefix + name)
            flat[new], self._longest = value, max(self._longest, len(new))
            if is_aside := self._sets_aside(value):
                flat[new] = MARK
                self._aside.append(value)
            if not (below or name in place.aside) and self._keeps(new):
                (place.aside if is_aside else leaves)[name] = new
        return total

    def _new_name(self, name: str) -> str:
        return name

    def _sets_aside(self, value: Value) -> bool:
        return False

    def _below(self, place: _Place, name: str) -> _Place:
        below = _Place(place.prefix + name + self._separator, self._new_name(place.prefix + name))
        self._longest = max(self._longest, len(below.own))
        if self._keeps(below.prefix):
            place.nested[name] = below
        return below

    def _keeps(self, name: str) -> bool:
        self._room -= len(name)
        if self._room < 0:
            raise Irregular
        if self._known >= _MOST_NAMES:
            return False
        self._known += 1
        self._lasting_room -= len(name)
        return True

    def _forget_wrong_leaves(self, row: Members) -> None:
        waiting = [(row, self._root)]
        for inside, place in waiting:
            for name, value in inside.items():
                if inner := members(value):
                    waiting += [(inner, place.nested[name])] if name in place.nested else []
                if inner or self._sets_aside(value):
                    place.leaves.pop(name, None)


def _holds_an_object(values: Iterable[Any]) -> bool:
    """One that is not empty, and not in an array."""
    return bool(_OBJECT_LINE.search(encode_lines([0, *values])))
