"""Opens a column of values, one level deep. Those that an earlier step has opened stay as they are."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import repeat
from typing import Any

import msgspec
from msgspec import Raw

from jsondrop.jsontext import (
    MISSING,
    UNLIMITED,
    Column,
    Location,
    Lookup,
    Members,
    Value,
    as_lines,
    decode_each,
    element_at,
    elements,
    encode_lines,
    loses_no_member,
    members,
    object_lines,
    render,
    to_json,
)
from jsondrop.model import ObjectLines

_decode_members = msgspec.json.Decoder(dict[str, Raw] | None).decode
_decode_elements = msgspec.json.Decoder(list[Raw] | None).decode
_TEXT = frozenset((bytes, Raw))


class Irregular(Exception):
    """The faster way cannot prove its result for this batch, which must go a row at a time."""


class Exact(list[Any]):
    """Opened objects that encode back to the very bytes that they came from."""


def objects_in(values: Column) -> "list[Members | None]":
    """None for any other kind of value."""
    return _opened(_objects, dict, values)


def objects_without_repeats(values: Column) -> "list[Members | None]":
    """The same. Raises Irregular if one repeats a name."""
    return _opened(_objects_without_repeats, dict, values)


def arrays_in(values: Column) -> "list[list[Value] | None]":
    """None for any other kind of value."""
    return _opened(_arrays, list, values)


def _opened(open_texts: Callable[[Column], list[Any]], wanted: Any, values: Column) -> list[Any]:
    if isinstance(values, ObjectLines) or (kinds := set(map(type, values))) <= _TEXT:
        return open_texts(values)
    if all(issubclass(kind, wanted) for kind in kinds):
        return list(values)
    rest = iter(open_texts([value for value in values if type(value) in _TEXT]))
    return [next(rest) if type(v) in _TEXT else v if isinstance(v, wanted) else None for v in values]


_objects = partial(decode_each, _decode_members, lambda text: members(Raw(text)))
_arrays = partial(decode_each, _decode_elements, lambda text: elements(Raw(text)))


def texts_of(values: Column) -> Column:
    """Those that are texts already stay the same objects."""
    if isinstance(values, ObjectLines) or (kinds := set(map(type, values))) <= _TEXT:
        return values
    if not kinds.isdisjoint(_TEXT):
        texts = iter(rendered([value for value in values if type(value) not in _TEXT]))
        return [value if type(value) in _TEXT else next(texts) for value in values]
    return object_lines(lines_of(values)) if all(issubclass(k, dict) for k in kinds) else rendered(values)


def lines_of(values: Column) -> bytes:
    try:
        return encode_lines(values)
    except UnicodeEncodeError:
        return as_lines(list(map(render, values)))


def rendered(values: Column) -> list[bytes]:
    try:
        return list(map(to_json, values))
    except UnicodeEncodeError:
        return list(map(render, values))


def _objects_without_repeats(texts: Column) -> "list[Members | None]":
    objects = _objects(texts)
    pairs = zip(objects, texts, strict=True)
    opened = objects if all(objects) else [inside or Raw(text) for inside, text in pairs]
    try:
        if (lines := as_lines(texts)) == (again := encode_lines(opened)):
            return Exact(objects) if opened is objects else objects
        if loses_no_member(lines, again):
            return objects
    except UnicodeEncodeError:
        pass
    raise Irregular


def column_of(objects: "list[Members | None]", name: str) -> Column:
    try:
        return list(map(dict.get, objects, repeat(name), repeat(MISSING)))  # type: ignore[arg-type]
    except TypeError:
        return [inside.get(name, MISSING) if inside else MISSING for inside in objects]


def ways_to(locations: Iterable[Location]) -> list[Location]:
    """Them and each place above them, outer ones first."""
    return list(dict.fromkeys(each[: depth + 1] for each in locations for depth in range(len(each))))


def picked_without_repeats(
    values: Column, locations: list[Location], objects: "dict[Location, list[Members | None]]"
) -> dict[Location, Column]:
    """As a Picker gives them. Keeps the `objects` on the way, and raises Irregular if one repeats a name."""
    picked: dict[Location, Column] = {(): values}
    for way in ways_to(locations):
        above, key = way[:-1], way[-1]
        if isinstance(key, int):
            found = (element_at(array or [], key, UNLIMITED) for array in arrays_in(picked[above]))
            picked[way] = [MISSING if element is None else element for element in found]
            continue
        if above not in objects:
            objects[above] = objects_without_repeats(picked[above])
        picked[way] = column_of(objects[above], key)
    return {location: texts_of(picked[location]) for location in locations}


class LookupWithoutRepeats(Lookup):
    """Raises Irregular at an object that may repeat a name."""

    __slots__ = ()

    def members(self, value: Value) -> "Members | None":
        is_new = id(value) not in self.opened
        inside = Lookup.members(self, value)
        if not (is_new and inside and isinstance(value, Raw)) or len(again := render(inside)) == len(value):
            return inside
        if not loses_no_member(bytes(value), again):
            raise Irregular
        return inside
