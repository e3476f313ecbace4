"""Follows paths in a well-formed value that is wholly in memory."""

import json
from contextlib import suppress
from operator import itemgetter

import msgspec
from msgspec import Raw

from jsondrop.jsontext import CLOSER_OF, REFUSED, Key, decode_members, parts_of, to_json
from jsondrop.model import Absent
from jsondrop.parser.fast.splitter import Records, split_array
from jsondrop.parser.plan import Node
from jsondrop.parser.text.tokens import OPEN_ARRAY, OPEN_OBJECT

Trail = tuple[Key, ...]
Extent = tuple[int, int]
Found = tuple[Records, Node, Trail] | None
"""Records and where they lie, or None for a wildcard's element that lacks the rest of the path."""

NEW_TABLE: Records = []
"""Is found at the start of an array that `holds_rows`."""

_objects = msgspec.json.Decoder(list[dict[str, Raw]]).decode


def select(value: bytes | Raw, node: Node, trail: Trail, found: list[Found]) -> None:
    """Adds what `node` finds in the compact `value`. Raises REFUSED if that takes the exact parser."""
    view = memoryview(value)
    first = view[0]
    if node.holds_rows and first == OPEN_ARRAY:
        found.append((NEW_TABLE, node, trail))
    if node.selected:
        if first == OPEN_ARRAY and node.elements:
            found.append((split_array(value), node.elements, trail))
        elif node.null_is_record or first != ord("n"):
            found.append(((value,), node, trail))
        return
    if first not in CLOSER_OF:
        return
    items: dict[int, Raw] | dict[str, Raw]
    if first == OPEN_ARRAY:
        items = dict(enumerate(split_array(value)))
    elif len(to_json(items := decode_members(value))) != len(view):
        raise msgspec.DecodeError("a name is repeated or oddly escaped")
    if node.other and not items:
        found.append(((), node, trail))
    for key, item in items.items():
        if child := node.child(key):
            before = len(found)
            select(item, child, (*trail, key), found)
            if node.other and len(found) == before:
                found.append(None)


def objects_in(values: Records) -> list[dict[str, Raw]] | None:
    """None unless each compact value is an object, with no name that is repeated or oddly escaped."""
    with suppress(*REFUSED, UnicodeDecodeError):
        if len(to_json(objects := _objects(text := b"[%b]" % b",".join(values)))) == len(text):
            return objects
    return None


class Columns:
    """Follows names in all the values of a block at once."""

    def __init__(self, values: Records) -> None:
        self._values = values
        self._opened: dict[Trail, list[dict[str, Raw]] | None] = {}

    def at(self, path: Trail) -> Records | None:
        """None unless each value has something there."""
        if not path:
            return self._values
        if (parent := path[:-1]) not in self._opened:
            self._opened[parent] = objects_in(values) if (values := self.at(parent)) else None
        with suppress(KeyError):
            return list(map(itemgetter(path[-1]), self._opened[parent] or ())) or None
        return None


def pick(value: bytes | Raw, path: Trail) -> bytes:
    """The value at `path`, or Absent. Raises whatever msgspec does."""
    for depth, key in enumerate(path):
        first = memoryview(value)[0]
        if isinstance(key, str):
            if key not in (inside := decode_members(value) if first == OPEN_OBJECT else {}):
                return Absent(path[:depth], inside)
            value = inside[key]
        elif key < len(elements := split_array(value) if first == OPEN_ARRAY else []):
            value = elements[key]
        else:
            return Absent(path[:depth])
    return bytes(value)


def locate(text: bytes, view: bytes, start: int, end: int, node: Node) -> list[Extent]:
    """The extents of the records that `select` finds there. `view` is `text` as msgspec takes it."""
    found: list[Extent] = []
    if node.selected and node.elements and text[start] == OPEN_ARRAY:
        at = start + 1
        for element in split_array(memoryview(view)[start:end]):
            # Only white space and a comma lie before it, and it starts with neither.
            at = view.index(memoryview(element)[0], at)
            found.append((at, at := at + len(element)))
    elif node.selected:
        if node.null_is_record or not text.startswith(b"null", start):
            found.append((start, end))
    elif text[start] in CLOSER_OF:
        parts = parts_of(view, start, end)
        for index, (item_start, item_end) in enumerate(parts):
            key: Key = index
            if text[start] == OPEN_OBJECT:
                key = json.loads(text[item_start:item_end])
                item_start, item_end = next(parts)
            if child := node.child(key):
                found += locate(text, view, item_start, item_end, child)
    return found
