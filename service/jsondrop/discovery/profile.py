"""What kinds of value stand at each path, counted over any number of records in bounded memory."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from types import NoneType
from typing import Any, ClassVar

import msgspec
from msgspec import UNSET, UnsetType

from jsondrop.config import FieldType
from jsondrop.discovery.trail import Every, Trail
from jsondrop.jsontext import columns_of, encode_lines, quoted
from jsondrop.transform import Cast, cast_to

MOST_NAMES = 1000
"""In one object. Past it, names are taken for data."""
MOST_PATHS = 20_000
MOST_POSITIONS = 200
DEEPEST = 32
LONGEST_NAME = 500


class Repeats(dict[str, Any]):
    """An object that has a name more than once."""


class KnownObject(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """An object that has no name but those of its profile."""

    settled: ClassVar[list[tuple["Profile", str]]]
    """Members that it must have, each with the only kind that it may be. Nothing else is to be learned."""
    unsettled: ClassVar[list[tuple["Profile", Callable[[Any], Any]]]]
    """The others, each with its getter, which gives UNSET if it is absent."""


_KINDS = {dict: "object", Repeats: "object", list: "array", str: "string", bool: "boolean"}
_KINDS |= {int: "integer", float: "number", NoneType: "null"}
_RANKS = {kind: rank for rank, kind in enumerate(_KINDS)}

_TIME_CASTS: dict[FieldType, Cast] = {"date": cast_to("date", ""), "timestamp": cast_to("timestamp", "")}


@dataclass
class Profile:
    """The values at one path."""

    room: Iterator[int] = field(default_factory=lambda: iter(range(MOST_PATHS)))
    """An item for each path that may still be added. All the profiles of a file share it."""
    depth: int = 0
    kinds: Counter[str] = field(default_factory=Counter)
    named: dict[str, "Profile"] = field(default_factory=dict)
    unnamed: "Profile | None" = None
    """Members that `named` had no room for."""
    element: "Profile | None" = None
    positions: "list[Profile] | None" = None
    """For records that are arrays: their first elements, second elements and so on."""
    complete: bool = True
    """Every path inside these values is listed."""
    repeats: bool = False
    """One of these objects has a name twice, and a field would take only its last value."""
    in_order: bool = True
    """The latest object had all the names, as they are listed."""
    spelled_as: list[FieldType] = field(default_factory=lambda: list(_TIME_CASTS))
    """The types that would leave each of the strings exactly as it is."""
    looks_like_timestamp: bool = False

    @property
    def solid_kinds(self) -> set[str]:
        return set(self.kinds) - {"null"}

    @property
    def type(self) -> FieldType:
        """The narrowest one that changes no value."""
        match sorted(self.solid_kinds):
            case ["string"]:
                return self.spelled_as[0] if self.spelled_as else "string"
            case ["integer"]:
                return "integer"
            case ["number"] | ["integer", "number"]:
                return "number"
            case ["boolean"]:
                return "boolean"
        return "json"

    def walk(self, trail: Trail) -> Iterator[tuple[Trail, "Profile"]]:
        yield trail, self
        below = [*self.named.items(), (Every.MEMBER, self.unnamed), (Every.ELEMENT, self.element)]
        for step, child in below:
            if child:
                yield from child.walk((*trail, step))  # type: ignore[arg-type]

    def add(self, values: list[Any]) -> None:
        """A path's values are taken together, so that little is done for each in Python."""
        types = set(map(type, values))
        if UnsetType in types:
            types.remove(UnsetType)
            values = [value for value in values if value is not UNSET]
        for kind in types if len(types) == 1 else sorted(types, key=lambda kind: _RANKS.get(kind, 0)):
            alike: list[Any] = values if len(types) == 1 else [v for v in values if type(v) is kind]
            if kind is str:
                self._add_strings(alike)
            elif kind is list:
                self._add_arrays(alike)
            elif kind is dict or kind is Repeats:
                self.repeats |= kind is Repeats
                self._add_objects(alike)
            elif kind not in _KINDS:
                _add_known(kind, alike)
            self.kinds[_KINDS.get(kind, "object")] += len(alike)

    def _add_strings(self, strings: list[str]) -> None:
        if not self.kinds["string"]:
            self.looks_like_timestamp = ":" in strings[0] and bool(_cast("timestamp", quoted(strings[0])))
        if self.spelled_as:
            self.spelled_as = [kind for kind in self.spelled_as if _leaves_unchanged(kind, strings)]

    def _add_objects(self, objects: list[dict[str, Any]]) -> None:
        others: list[Any] = []
        for name, column in columns_of(objects).items():
            if child := self.named.get(name) or self._new_member(name):
                child.add(column)
            else:
                others += column
        self.in_order = len(objects[-1]) == len(self.named) and list(objects[-1]) == list(self.named)
        if others:
            self.complete, self.unnamed = False, self.unnamed or self._child()
            if self.unnamed:
                self.unnamed.add(others)

    def _add_arrays(self, arrays: list[list[Any]]) -> None:
        longest = max(map(len, arrays))
        if longest and (element := self.element or self._child()):
            self.element = element
            element.add(list(chain.from_iterable(arrays)))
        if longest > MOST_POSITIONS:
            self.positions = None
        if self.positions is not None:
            self.positions += [Profile(self.room, 1) for _ in range(longest - len(self.positions))]
            for index, position in enumerate(self.positions):
                position.add([array[index] for array in arrays if index < len(array)])

    def _new_member(self, name: str) -> "Profile | None":
        if len(self.named) < MOST_NAMES and len(name) <= LONGEST_NAME and (child := self._child()):
            return self.named.setdefault(name, child)
        return None

    def _child(self) -> "Profile | None":
        if self.depth >= DEEPEST or next(self.room, None) is None:
            self.complete = False
            return None
        return Profile(self.room, self.depth + 1)


def _add_known(kind: type[KnownObject], objects: list[KnownObject]) -> None:
    for member, only_kind in kind.settled:
        member.kinds[only_kind] += len(objects)
    for member, getter in kind.unsettled:
        member.add(list(map(getter, objects)))


def _leaves_unchanged(kind: FieldType, strings: list[str]) -> bool:
    if not all(map(str.isascii, strings)):
        return False
    lines = encode_lines(strings)
    if _TIME_CASTS[kind].convert_lines(lines) == lines:
        return True
    return all(_cast(kind, text) == text for text in lines.splitlines())


def _cast(kind: FieldType, text: bytes) -> bytes | None:
    try:
        return _TIME_CASTS[kind].convert(text)
    except ValueError:
        return None
