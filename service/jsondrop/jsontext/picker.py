"""Follows the same names and indexes into many JSON texts at once, skipping all else at C speed."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from itertools import repeat
from operator import attrgetter, itemgetter
from struct import Struct as Layout
from typing import Any, TypeAlias

import msgspec
from msgspec import Raw

from jsondrop.jsontext.values import Key, Location, Value, elements, members
from jsondrop.model import ObjectLines

Column: TypeAlias = Sequence[Any]
"""One compact JSON text, as bytes or `Raw`, for each of a batch's records or rows."""

MISSING = b"null"
"""Reads as null. One that was written is `Raw`, and so differs from it."""

# To find a part's lines takes a pass over all the sizes before it.
_MOST_PARTS = 8

# msgspec takes no other name for a member of a Struct.
fits_a_struct = re.compile(r'[^\\"\x00-\x1f\ud800-\udfff]*').fullmatch
_first_byte = Layout("c").unpack_from
_decode_list = msgspec.json.Decoder(list[Raw] | None).decode


class Picker:
    def __init__(self, locations: Iterable[Location]) -> None:
        rests: dict[Key, list[Location]] = defaultdict(list)
        self.locations = set(listed := list(locations))
        for location in listed:
            if location:
                rests[location[0]].append(location[1:])
        self._below = {key: Picker(rest) for key, rest in rests.items()}
        names = [key for key in rests if isinstance(key, str)]
        self._slots = {name: f"member_{number}" for number, name in enumerate(names)}
        self._indexes = [key for key in rests if isinstance(key, int)]
        self._is_typed = bool(names) and all(map(fits_a_struct, names))
        self._nested = {name: below for name in names if (below := self._below[name])._only_leads_on}
        """Objects on the way, which are decoded in the same pass."""

    @cached_property
    def _struct(self) -> Any:
        fields: list[Any] = [
            (slot, self._nested[name]._struct | None, None) if name in self._nested else (slot, Raw, MISSING)
            for name, slot in self._slots.items()
        ]
        rename = {slot: name for name, slot in self._slots.items()} if self._is_typed else None
        return msgspec.defstruct("Picked", fields, rename=rename, gc=False)

    @cached_property
    def _decoder(self) -> "msgspec.json.Decoder[Any]":
        return msgspec.json.Decoder(self._struct | None)

    @property
    def _only_leads_on(self) -> bool:
        return self._is_typed and not (() in self.locations or self._indexes)

    def pick(self, texts: Column, member: Callable[[str], Column] | None = None) -> dict[Location, Column]:
        """A column for each of the locations. `member` gives a name's column, if the caller has those."""
        picked: dict[Location, Column] = {(): texts}
        if member:
            for name in self._slots:
                picked |= _under(name, self._below[name].pick(member(name)))
        elif self._slots:
            picked |= self._of_structs(self._structs_of(texts))
        if self._indexes:
            arrays = decode_each(_decode_list, lambda text: list(elements(Raw(text)) or ()), texts)
            for index in self._indexes:
                least = index + 1 if index >= 0 else -index
                column = [a[index] if a and len(a) >= least else MISSING for a in arrays]
                picked |= _under(index, self._below[index].pick(column))
        return picked

    def _structs_of(self, texts: Column) -> Column:
        if not self._is_typed:
            return list(map(self._decode_any, texts))
        if isinstance(texts, ObjectLines):
            with suppress(msgspec.DecodeError):
                return self._decoder.decode_lines(texts.lines)
        return decode_each(self._decoder.decode, self._decode_any, texts)

    def _of_structs(self, structs: Column) -> dict[Location, Column]:
        picked: dict[Location, Column] = {}
        for name, slot in self._slots.items():
            nested = self._nested.get(name)
            try:
                column = list(map(attrgetter(slot), structs))
            except AttributeError:  # one is null
                column = list(map(getattr, structs, repeat(slot), repeat(None if nested else MISSING)))
            picked |= _under(name, nested._of_structs(column) if nested else self._below[name].pick(column))
        return picked

    def _decode_any(self, text: bytes | Raw) -> Any:
        inside: dict[str, Any] = members(Raw(text)) or {}
        inside |= {name: each._decode_any(inside.get(name, MISSING)) for name, each in self._nested.items()}
        return self._struct(*[inside.get(name, MISSING) for name in self._slots])


def _under(key: Key, picked: dict[Location, Column]) -> dict[Location, Column]:
    return {(key, *rest): column for rest, column in picked.items()}


def arrays_of(texts: Column) -> list[list[Value] | None]:
    """The elements of each. Null has none, and any other value is its own only element."""
    return decode_each(_decode_list, _elements_or_itself, texts)


def non_objects(texts: Column) -> list[int]:
    if isinstance(texts, ObjectLines):
        return []
    firsts = list(map(_first_byte, texts))
    if firsts.count((b"{",)) == len(firsts):
        return []
    return [index for index, first in enumerate(firsts) if first != (b"{",)]


def take(column: Column, indexes: Sequence[int]) -> Column:
    return itemgetter(*indexes)(column) if len(indexes) > 1 else [column[index] for index in indexes]


def part_of(column: Column, start: int, stop: int) -> Column:
    """A slice. A large one of ObjectLines stays such."""
    if not isinstance(column, ObjectLines):
        return column[start:stop]
    if stop - start == len(column):
        return column
    if (stop - start) * _MOST_PARTS < len(column):
        return column[start:stop]
    part, sizes = ObjectLines(column[start:stop]), column.sizes[start:stop]
    offset = sum(column.sizes[:start]) + start
    lines = column.lines[offset : offset + sum(sizes) + len(sizes)]
    part.lines, part.sizes, part.as_written = lines, sizes, False
    return part


def sizes_of(texts: Column) -> list[int]:
    return texts.sizes if isinstance(texts, ObjectLines) else list(map(len, texts))


def as_lines(texts: Column) -> bytes:
    return texts.lines if isinstance(texts, ObjectLines) else b"\n".join([*texts, b""])


def object_lines(lines: bytes) -> ObjectLines:
    """Splits lines that are all objects, so that later steps need not join, measure or test them."""
    noted = ObjectLines(map(bytes.rstrip, BytesIO(lines)))
    noted.lines, noted.sizes, noted.as_written = lines, list(map(len, noted)), False
    return noted


def lines_like(old: Column, lines: bytes) -> Column:
    """Splits lines that were made from `old` and hold the same kinds of value."""
    return object_lines(lines) if isinstance(old, ObjectLines) else split_lines(lines)


def split_lines(lines: bytes) -> list[bytes]:
    """Undoes `as_lines`. `split` looks at each byte, but a file leaps to the next line feed."""
    return list(map(bytes.rstrip, BytesIO(lines)))


def _elements_or_itself(text: bytes | Raw) -> list[Value]:
    listed = elements(Raw(text))
    return [Raw(text)] if listed is None else list(listed)


def decode_each(quick: Callable[[Any], Any], sure: Callable[[Any], Any], texts: Column) -> list[Any]:
    """`sure` takes the texts that `quick` refuses: another kind of value, or half a surrogate pair."""
    decoded: list[Any] = []
    rest = map(quick, texts)
    while True:
        try:
            decoded.extend(rest)
        except msgspec.DecodeError:
            decoded.append(sure(texts[len(decoded)]))
        else:
            return decoded
