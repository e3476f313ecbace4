"""A table's column names, and the objects that they make of its cells."""

import json
from collections.abc import Iterable, Sequence
from itertools import islice

from msgspec import Raw

from jsondrop.config import KiB
from jsondrop.jsontext import Fault, disguised, members_of, parts_of
from jsondrop.parser.text.tokens import NUMBER_STARTS

MAX_COLUMNS = 100_000

_BATCH_BYTES = 256 * KiB


class Header:
    def __init__(self, names: Sequence[bytes]) -> None:
        """Takes JSON strings. Raises Fault."""
        if len(names) > MAX_COLUMNS:
            raise Fault("table", f"the table has more than {MAX_COLUMNS:,} columns")
        seen: dict[str, int] = {}
        for number, name in enumerate(names, 1):
            # By number: a first row may be data after all, and what it holds may be masked.
            if (first := seen.setdefault(json.loads(name), number)) != number:
                raise Fault("table", f"a column name is repeated, in columns {first} and {number}")
        self.width = len(names)
        self.size = sum(map(len, names)) + 4 * len(names)
        """What the names add to a row."""
        self.rows_in_a_batch = max(1, _BATCH_BYTES // (self.size + 1))
        self._template = b"{%b}" % b",".join(name.replace(b"%", b"%%") + b":%b" for name in names)
        # A NUL, which no JSON text holds, comes before each object.
        marks = [b"}\0{"] + [b","] * len(names)
        self._row: list[bytes | Raw] = []
        for mark, name in zip(marks, names, strict=False):
            self._row += b"%b%b:" % (mark, name), b""

    def objects(self, cells: Sequence[bytes | Raw], count: int) -> list[bytes]:
        """Takes the cells of `count` rows, row after row."""
        if not self.width:
            return [b"{}"] * count
        parts = self._row * count
        parts[1::2] = cells
        parts.append(b"}")
        return b"".join(parts).split(b"\0")[1:]

    def objects_of_lines(self, rows: Iterable[tuple[bytes, ...]]) -> list[bytes]:
        """A line feed may follow each cell."""
        template = self._template
        return [(template % row).replace(b"\n", b"") for row in rows]

    @classmethod
    def of(cls, array: bytes, what: str, take_numbers: bool = False) -> "Header":
        """From an array of names, or of objects with a `name`. Raises Fault."""
        if not array.startswith(b"["):
            raise Fault("table", f"{what} is no array of column names")
        names: list[bytes] = []
        for cell in cells_of(array, MAX_COLUMNS + 1):
            name = dict(members_of(cell)).get("name", cell) if cell.startswith(b"{") else cell
            if take_numbers and name[0] in NUMBER_STARTS:
                name = b'"%b"' % name
            if not name.startswith(b'"'):
                raise Fault("table", f"{what} must name the columns, but cell {len(names) + 1} is no name")
            names.append(name)
        return cls(names)


def cells_of(array: bytes, most: int) -> list[bytes]:
    """Slow, but it takes what msgspec refuses."""
    extents = parts_of(disguised(array, nan_as_null=False), 0, len(array))
    return [array[start:end] for start, end in islice(extents, most)]
