"""Well-formed values that were cut from the text in one piece."""

import io
from functools import cached_property
from itertools import accumulate, islice
from operator import itemgetter

from msgspec import Raw

from jsondrop.config import Limits
from jsondrop.jsontext import deeper_than, disguised, parts_of, sizes_of, take
from jsondrop.model import ObjectLines
from jsondrop.parser.fast.splitter import Records, Splitter, split_array, split_values
from jsondrop.parser.text.places import Place
from jsondrop.parser.text.tokens import BETWEEN_VALUES
from jsondrop.unpack import is_utf8


class Block:
    """Values that follow one another in `text`. Where each lies is worked out only if someone asks."""

    def __init__(
        self, text: bytes, place: Place, values: Records, splitter: Splitter, in_array: bool
    ) -> None:
        self.text = text
        self.place = self._counted = place
        self.values = values
        self.sizes = sizes_of(values)
        self.each_on_one_line = True
        self.names: list[str] = []
        """If the values are an object's members."""
        self._splitter = splitter
        self._in_array = in_array

    @cached_property
    def first_bytes(self) -> bytes:
        if isinstance(self.values, ObjectLines):
            return b"{" * len(self.values)
        return bytes(take(b"".join(self.values), list(accumulate(self.sizes[:-1], initial=0))))

    @cached_property
    def extents(self) -> list[tuple[int, int]]:
        text, split = (b"[%b]" % self.text, split_array) if self._in_array else (self.text, split_values)
        extents, end = [], 0
        for span in self._splitter.spans(text, split):
            start = BETWEEN_VALUES.end(self.text, end)
            end = start + len(span)
            extents.append((start, end))
        return extents

    @property
    def end(self) -> Place:
        """The place after it, by what its checks have found already."""
        text, values, (offset, line, column, _) = self.text, self.values, self.place
        if isinstance(values, ObjectLines) and values.as_written and len(values) > 1:
            last = text[-self.sizes[-1] :]
            return Place(offset + len(text) - len(last), line + len(values) - 1).along(last)
        if b"\n" not in text and b"\r" not in text and self._characters is not None:
            return Place(offset + len(text), line, column + self._characters)
        return self.place.after(text)

    @cached_property
    def _characters(self) -> int | None:
        """None if it is not UTF-8."""
        try:
            return len(self.text if self.text.isascii() else self.text.decode())
        except UnicodeDecodeError:
            return None

    def locate(self, index: int) -> tuple[Place, bytes]:
        """The line and column where a value starts, and its text as written."""
        if self.lines:
            place = Place(0, self.place.line + index) if index else self.place
            return place, self.lines[index]
        start, end = self.extents[index]
        return self.place_at(start), self.text[start:end]

    @cached_property
    def lines(self) -> list[bytes]:
        """If each starts with a value, and holds no other."""
        if self._in_array or self.names or not self.each_on_one_line:
            return []
        whole = self.text.splitlines() if b"\r" in self.text else io.BytesIO(self.text)  # which is faster
        lines = [line.rstrip(b" \t\x1e\n") for line in whole]
        is_one_each = len(lines) == len(self.values) and all(lines)
        return lines if is_one_each and bytes(map(itemgetter(0), lines)) == self.first_bytes else []

    @cached_property
    def view(self) -> bytes:
        """The text as msgspec takes it."""
        return disguised(self.text, self._splitter.nan_as_null) if self._splitter.lenient else self.text

    def place_at(self, index_in_block: int) -> Place:
        counted = self._counted if self._counted.offset - self.place.offset <= index_in_block else self.place
        self._counted = counted.after(self.text[counted.offset - self.place.offset : index_in_block])
        return self._counted

    def suspects(self, limits: Limits) -> set[int]:
        """The indexes of the values that may break a limit, or hold bytes that don't decode."""
        found: set[int] = set()
        if self._characters is None:
            found.update(i for i, value in enumerate(self.values) if not is_utf8(bytes(value)))
        if len(self.text) > limits.max_record_bytes:
            found.update(i for i, (a, b) in enumerate(self.extents) if b - a > limits.max_record_bytes)
        if max(self.sizes) > 2 * limits.max_depth:
            large = (i for i, size in enumerate(self.sizes) if size > 2 * limits.max_depth)
            found.update(i for i in large if deeper_than(limits.max_depth, bytes(self.values[i])))
        return found


class MemberBlock(Block):
    """The values of an object's members."""

    def __init__(self, text: bytes, place: Place, members: dict[str, Raw], splitter: Splitter) -> None:
        super().__init__(text, place, list(members.values()), splitter, in_array=False)
        self.names = list(members)

    @cached_property
    def extents(self) -> list[tuple[int, int]]:
        parts = parts_of(b"{%b}" % self.text, 0, len(self.text) + 2)
        return [(start - 1, end - 1) for start, end in islice(parts, 1, None, 2)]
