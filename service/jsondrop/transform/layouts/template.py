"""What some steps do to every record of one exact layout, found by running them once, on placeholders.

The result is compiled to a function from a decoded record to its rows. That function's source holds only
names that are made up here, never one from a record or a config.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import compress, groupby, islice
from operator import eq
from typing import Annotated, Any

import msgspec
from msgspec import Raw

from jsondrop.jsontext import (
    MOST_VALUES,
    Column,
    Fault,
    TooMuch,
    Value,
    as_lines,
    decode_each,
    elements,
    encode_lines,
    fits_a_struct,
    members,
    object_lines,
    occurrences,
    render,
    to_json,
)
from jsondrop.transform.layout import ONLY_NULL, Layout, NoLayout, slot, struct_of
from jsondrop.transform.scope import Scope
from jsondrop.transform.step import Step

LEAST_SLICE = 48

_MOST_ARRAYS = 32
_MEMBER = re.compile(r"([\w.]+)\.member_(\d+)")
_OBJECT_START = b'{"'
_JSON_IN_TEXT = re.compile(rb"\{\\")


class Template:
    def __init__(self, steps: Step, layout: Layout, is_whole: bool, explodes: bool) -> None:
        """`steps` only move values. If the layout `is_whole`, no leaf may hold a name. Raises NoLayout."""
        record = _Placeholders(layout)
        if len(record.arrays) > _MOST_ARRAYS or len(rows := _rows_of(steps, record)) != 1:
            raise NoLayout
        arrays = record.arrays if explodes else ()
        exploded = [array for array in arrays if len(_rows_of(steps, _Placeholders(layout, array))) > 1]
        loops = "".join(f" for {record.arrays[array]} in {array}" for array in exploded)
        names: dict[str, Any] = {"astuple": msgspec.structs.astuple}
        row = record.source_of(Raw(rows[0]), names)
        self.fixed_bytes = len(rows[0])
        """No less than what a row holds beside its record's values."""
        self._decode = msgspec.json.Decoder(record.type_of(layout, "v", exploded)).decode
        self._rows: Callable[[list[Any]], Iterator[Any]] = _for_each(row, loops, names)
        self._objects: Callable[[list[Any]], Iterator[int]] | None = None
        if is_whole:
            self._objects = _for_each(record.count_of(layout, "v"))
        self.counts: Callable[[list[Any]], Iterator[int]] | None = None
        """If the steps explode: how many rows each decoded record gives."""
        if exploded:
            self.counts = _for_each(f"len([0{loops}])" if exploded[1:] else f"len({exploded[0]})")

    def fitting(self, texts: Column) -> tuple[list[Any], list[bool] | None]:
        """Decodes those that have the layout. Unless all do, tells which."""
        records = decode_each(self._decode, lambda _: None, texts)
        fits = None if all(records) else list(map(bool, records))
        if fits:
            records, texts = list(compress(records, fits)), list(compress(texts, fits))
        # The same bytes prove the names and their order, and the count that no leaf holds more names.
        lines, objects = encode_lines(records), self._objects and list(self._objects(records))
        if lines == as_lines(texts) and not (objects and _has_more_objects(lines, sum(objects))):
            return records, fits
        exact = list(map(eq, map(to_json, records), map(bytes, texts)))
        if objects:
            checked = zip(exact, map(bytes, texts), objects, strict=True)
            exact = [same and text.count(_OBJECT_START) == count for same, text, count in checked]
        verdicts = iter(exact)
        return list(compress(records, exact)), [fit and next(verdicts) for fit in fits] if fits else exact

    def rows(self, records: list[Any]) -> Column:
        return object_lines(encode_lines(self._rows(records)))


class _Placeholders:
    """A record of the layout. Each array of objects has one element, or two if it is the `doubled` one.

    A leaf is an array of two, so that a step which looks inside one gives itself away by a second row.
    """

    def __init__(self, layout: Layout, doubled: str | None = None) -> None:
        self.arrays: dict[str, str] = {}
        """The source that reaches each, outer ones first, and the variable for its element."""
        self._doubled = doubled
        self._sources: dict[bytes, tuple[str, tuple[str, ...]]] = {}
        """For each part's text: the source that reaches it, and the arrays around it."""
        self.text = self._text_of(layout, "v", ())

    def _text_of(self, layout: Layout | None, source: str, around: tuple[str, ...]) -> bytes:
        if layout is None or layout == ONLY_NULL:
            text = b"[%d,0]" % len(self._sources)
        elif layout.elements:
            self.arrays[source] = variable = f"v{len(self.arrays)}"
            element = Raw(self._text_of(layout.elements, variable, (*around, source)))
            text = render([element] * (1 + (source == self._doubled)))
        else:
            named = enumerate(layout.members)
            text = render(
                {n: Raw(self._text_of(each, f"{source}.{slot(at)}", around)) for at, (n, each) in named}
            )
        self._sources[text] = source, around
        return text

    def type_of(self, layout: Layout | None, source: str, exploded: list[str]) -> Any:
        if layout is None or layout == ONLY_NULL:
            return None if layout else Raw
        if layout.elements:
            array: Any = list[self.type_of(layout.elements, self.arrays[source], exploded)]  # type: ignore[misc]
            return Annotated[array, msgspec.Meta(min_length=1)] if source in exploded else array
        named = enumerate(layout.members)
        types = {n: self.type_of(each, f"{source}.{slot(at)}", exploded) for at, (n, each) in named}
        return struct_of(types, forbid_unknown_fields=True)

    def count_of(self, layout: Layout, source: str) -> str:
        """Source that counts the objects in a decoded value."""
        if layout.elements:
            each = self.count_of(layout.elements, variable := self.arrays[source])
            return (
                f"{each} * len({source})" if each.isdigit() else f"sum([{each} for {variable} in {source}])"
            )
        named = enumerate(layout.members)
        terms = [self.count_of(each, f"{source}.{slot(at)}") for at, (_, each) in named if each]
        fixed = 1 + sum(int(term) for term in terms if term.isdigit())
        return " + ".join([str(fixed), *(term for term in terms if not term.isdigit())])

    def source_of(self, part: Value, names: dict[str, Any]) -> str:
        """Source that makes a part of the row. Adds to `names` the types that it needs."""
        if (text := render(part)) == b"null":
            return "None"
        if known := self._sources.get(text):
            return known[0]
        if (inside := members(part)) is None:
            [element] = elements(part) or ()
            if not (array := next(self._arrays_of(element, 1), None)):
                raise NoLayout
            return f"[{self.source_of(element, names)} for {self.arrays[array]} in {array}]"
        if not all(map(fits_a_struct, inside)):
            raise NoLayout
        names[name := f"Row{len(names)}"] = struct_of(dict.fromkeys(inside, Any))
        arguments = _in_slices([self.source_of(member, names) for member in inside.values()])
        return f"{name}({', '.join(arguments)})"

    def _arrays_of(self, part: Value, depth: int) -> Iterator[str]:
        """The record's array that the row's array, so many levels above this part, was made from."""
        if known := self._sources.get(render(part)):
            yield known[1][-depth]
            return
        inside = members(part)
        children: Iterable[Value] = elements(part) or () if inside is None else inside.values()
        for child in children:
            yield from self._arrays_of(child, depth + (inside is None))


def _in_slices(sources: list[str]) -> Iterator[str]:
    """Many members in a row of one object are taken at once, which also leaves less to compile."""
    reached = [
        (found[1], int(found[2]) - at) if (found := _MEMBER.fullmatch(s)) else None
        for at, s in enumerate(sources)
    ]
    for alike, group in groupby(range(len(sources)), reached.__getitem__):
        places = list(group)
        if alike and len(places) >= LEAST_SLICE:
            holder, shift = alike
            yield f"*astuple({holder})[{places[0] + shift}:{places[-1] + shift + 1}]"
        else:
            yield from map(sources.__getitem__, places)


def _has_more_objects(text: bytes, count: int) -> bool:
    """The cheapest count comes first. A string that holds JSON has its quotes escaped."""
    braces = occurrences(text, b"{")
    if braces == count or braces - len(_JSON_IN_TEXT.findall(text)) == count:
        return False
    return text.count(_OBJECT_START) != count


def _rows_of(steps: Step, record: _Placeholders) -> list[bytes]:
    try:
        values = list(islice(steps.by_record(Raw(record.text), Scope(MOST_VALUES)), 2))
    except (Fault, TooMuch):
        raise NoLayout from None
    # An element that gives no row could hide later rows, or give some once a real value is in its leaves.
    if len(rows := [render(value) for value in values if value is not None]) < len(values):
        raise NoLayout
    return rows


def _for_each(source: str, loops: str = "", names: dict[str, Any] | None = None) -> Any:
    bound: dict[str, str] = {}

    def shorter(way: re.Match[str]) -> str:
        """Each object on the way is reached once, however many members are taken from it."""
        name, *above, last = way[0].split(".")
        for part in above:
            name = bound.setdefault(f"{name}.{part}", f"w{len(bound)}")
        return f"{name}.{last}"

    source = re.sub(r"\bv(?:\.\w+){2,}", shorter, source)
    bindings = "".join(f" for {name} in [{way}]" for way, name in bound.items())
    return eval(f"lambda records: ({source} for v in records{bindings}{loops})", dict(names or {}))
