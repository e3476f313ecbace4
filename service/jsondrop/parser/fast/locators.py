"""Where a block's records lie, and how they were written. Only a bad one is asked for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, repeat

from jsondrop.parser.fast.block import Block
from jsondrop.parser.fast.selector import Extent, locate
from jsondrop.parser.plan import Node
from jsondrop.parser.text.places import Place, characters_in

_LF, _CR = b"\n\r"

Written = tuple[int, int, str, str | None]
"""The fields of an Origin."""


@dataclass(slots=True)
class BlockLocator:
    """Locates a block's values, counted from the `first`."""

    block: Block
    first: int

    def __call__(self, index: int) -> tuple[Place, bytes]:
        return self.block.locate(self.first + index)

    def extents(self, start: int, stop: int) -> list[Extent]:
        return self.block.extents[self.first + start : self.first + stop]

    def whole_lines(self, indexes: range, member: str | None) -> Iterable[Written] | None:
        """If these values are lines, which is faster than their extents."""
        start, (_, line, column, _) = self.first + indexes.start, self.block.place
        if not self.block.lines or (column > 1 and not start):
            return None
        texts = map(bytes.decode, self.block.lines[start : start + len(indexes)])
        return zip(count(line + start), repeat(1), texts, repeat(member))


class Within:
    """The records inside a block's values. They are asked for in order, so it keeps the last value's."""

    def __init__(self, block: Block, node: Node) -> None:
        self.block = block
        self._node = node
        self._index = -1
        self._extents: list[Extent] = []

    def extents_in(self, value_index: int) -> list[Extent]:
        if value_index != self._index:
            block, (start, end) = self.block, self.block.extents[value_index]
            self._index, self._extents = value_index, locate(block.text, block.view, start, end, self._node)
        return self._extents

    def locate(self, value_index: int, index: int) -> tuple[Place, bytes]:
        start, end = self.extents_in(value_index)[index]
        return self.block.place_at(start), self.block.text[start:end]


@dataclass(slots=True)
class InnerLocator:
    """Locates the records inside one value, counted from the `first`."""

    within: Within
    value_index: int
    first: int

    def __call__(self, index: int) -> tuple[Place, bytes]:
        return self.within.locate(self.value_index, self.first + index)

    def extents(self, start: int, stop: int) -> list[Extent]:
        return self.within.extents_in(self.value_index)[self.first + start : self.first + stop]


def block_of(locator: object) -> Block | None:
    """None unless it gives extents."""
    if isinstance(locator, InnerLocator):
        return locator.within.block
    return locator.block if isinstance(locator, BlockLocator) else None


def origins_at(block: Block, extents: list[Extent], member: str | None) -> Iterator[Written]:
    """Of records in order, which are valid UTF-8."""
    text, counted = block.text, extents[0][0]
    _, line, column, _ = block.place_at(counted)
    for start, end in extents:
        passed, counted = text[counted:start], start
        if _LF in passed or _CR in passed:
            _, line, column, _ = Place(0, line, column).after(passed)
        else:
            column += len(passed) if passed.isascii() else characters_in(passed)
        yield line, column, text[start:end].decode(), member
