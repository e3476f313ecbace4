"""The names and kinds that records have, and a decoder that accepts only those, at C speed."""

from collections.abc import Callable, Iterator
from functools import lru_cache, reduce
from itertools import chain, compress
from operator import or_
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

import msgspec

from jsondrop.jsontext import columns_of, fits_a_struct

Kind: TypeAlias = Literal["string", "number", "boolean", "null", "array", "object"]
Ways: TypeAlias = list[tuple[str | None, ...]]

MOST_PLACES = 2000
DEEPEST = 32

_COMPARED_ELEMENTS = 4
_CONTAINERS = frozenset((dict, list))
_SCALARS: dict[Kind, Any] = {"string": str, "number": int | float, "boolean": bool}


class Layout(NamedTuple):
    """Null is always accepted. In place of a layout, None accepts any value."""

    kinds: frozenset[Kind]
    members: "tuple[tuple[str, Layout | None], ...]" = ()
    """Each may be absent."""
    other_names: str = "none"
    """Or `any`, or a pattern."""
    others: "Layout | None" = None
    """Beside `members`, it can only be None, for any name."""
    elements: "Layout | None" = None

    def objects(self) -> Iterator[list[str]]:
        """The names at each place that has any."""
        if self.members:
            yield [name for name, _ in self.members]
        for inner in filter(None, (*(inner for _, inner in self.members), self.elements)):
            yield from inner.objects()


_OBJECT, _ARRAY = frozenset[Kind](["object"]), frozenset[Kind](["array"])
_NO_NUMBER = Layout(frozenset(["string", "boolean"]))
"""A decoded number may be longer when it is encoded again, and these never are."""
ONLY_NULL = Layout(frozenset())


class NoLayout(Exception):
    """msgspec cannot tell these records from ones that differ, or they have too many names."""


def exact_layout(record: bytes | msgspec.Raw, opened: Ways | None) -> Layout:
    """Raises NoLayout, as it does if an array's first elements differ.

    It goes into the `opened` places or, with None, into all that holds a name. The rest are leaves.
    """
    try:
        layout = _exact(msgspec.json.decode(record), opened, 0, [MOST_PLACES])
    except (ValueError, RecursionError):  # half a surrogate pair, a huge number, or deep nesting
        raise NoLayout from None
    if not (layout and layout.members):
        raise NoLayout
    return layout


def _exact(value: Any, opened: Ways | None, depth: int, room: list[int]) -> Layout | None:
    if opened == [] or (opened is None and type(value) not in _CONTAINERS):
        return None
    if depth > DEEPEST:
        raise NoLayout
    if value and type(value) is dict:
        room[0] -= len(value)
        if room[0] < 0 or not fits_a_struct("".join(value)) or _below(opened, None):
            raise NoLayout
        inner: dict[str, Layout | None] = dict.fromkeys(value)
        holders = compress(value, map(_CONTAINERS.__contains__, map(type, value.values())))
        for name in value.keys() & {way[0] for way in opened if way} if opened else holders:
            inner[name] = _exact(value[name], _below(opened, name), depth + 1, room)
        return Layout(_OBJECT, tuple(inner.items()))
    if value and type(value) is list:
        below = _below(opened, None)
        others = {_exact(each, below, depth + 1, [*room]) for each in value[1:_COMPARED_ELEMENTS]}
        if others - {first := _exact(value[0], below, depth + 1, room)}:
            raise NoLayout
        if first:
            return Layout(_ARRAY, elements=first)
    if opened and value is not None:
        raise NoLayout
    return ONLY_NULL if opened else None


def _below(ways: Ways | None, key: str | None) -> Ways | None:
    return ways and [way[1:] for way in ways if way and way[0] == key]


def widened(layout: Layout | None, values: list[Any]) -> Layout:
    """It accepts these decoded values too. A place that has never held a name is a leaf. Raises NoLayout."""
    return _widened(layout, values, 0, iter(range(MOST_PLACES))) or Layout(_OBJECT)


def _widened(layout: Layout | None, values: list[Any], depth: int, room: Iterator[int]) -> Layout | None:
    if depth > DEEPEST or next(room, None) is None:
        raise NoLayout
    wider, types = layout or _NO_NUMBER, set(map(type, values))
    if dict in types or wider.members:
        known, columns = dict(wider.members), columns_of([v for v in values if type(v) is dict])
        if not all(map(fits_a_struct, columns)):
            raise NoLayout
        names = dict.fromkeys([*known, *columns])
        inner = [(name, _widened(known.get(name), columns.get(name, []), depth + 1, room)) for name in names]
        wider = wider._replace(kinds=wider.kinds | _OBJECT, members=tuple(inner))
    if list in types or wider.elements:
        listed = list(chain.from_iterable(v for v in values if type(v) is list))
        inside = _widened(wider.elements, listed, depth + 1, room)
        wider = wider._replace(kinds=wider.kinds | _ARRAY, elements=inside)
    return wider if wider.members or wider.elements else None


@lru_cache(32)
def checker_of(layout: Layout | None, tag: str | None = None) -> Callable[[bytes], object]:
    """It takes a record, and raises DecodeError or RecursionError unless that has the layout.

    With a `tag`, each decoded object is encoded with a first member of that name, whose value is 0.
    """
    return msgspec.json.Decoder(_type_of(layout, tag)).decode


def _type_of(layout: Layout | None, tag: str | None) -> Any:
    if layout is None:
        return msgspec.Raw
    choices = [choice for kind, choice in _SCALARS.items() if kind in layout.kinds]
    if "array" in layout.kinds:
        choices.append(list[_type_of(layout.elements, tag)])  # type: ignore[misc]
    if "object" in layout.kinds:
        choices.append(_object_type(layout, tag))
    return reduce(or_, choices) | None if choices else None


@lru_cache(256)  # so a widened layout needs new types only where it has changed
def _object_type(layout: Layout, tag: str | None) -> Any:
    if layout.other_names != "none" and not layout.members:
        name = (
            str if layout.other_names == "any" else Annotated[str, msgspec.Meta(pattern=layout.other_names)]
        )
        return dict[name, _type_of(layout.others, tag)]  # type: ignore[misc, valid-type]
    types = {name: _type_of(inner, tag) for name, inner in layout.members}
    tagged = {"tag_field": tag, "tag": 0} if tag else {}
    return struct_of(types, msgspec.UNSET, forbid_unknown_fields=layout.other_names == "none", **tagged)


def struct_of(types: dict[str, Any], default: Any = msgspec.NODEFAULT, **options: Any) -> Any:
    """A Struct with members of these names, in slots that are numbered from 0."""
    fields = [(slot(at), each, default) for at, each in enumerate(types.values())]
    rename = {slot(at): name for at, name in enumerate(types)}
    return msgspec.defstruct("Decoded", fields, rename=rename, gc=False, **options)


def slot(number: int) -> str:
    return f"member_{number}"
