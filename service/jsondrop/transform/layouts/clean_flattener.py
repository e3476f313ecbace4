"""`flatten` and `clean_names` at once. The flat names come from tables, so only arrays are read again."""

import re
from itertools import chain, compress
from typing import Any

from msgspec import Raw

from jsondrop.jsontext import ARRAY, Members, Value, opening, render, split_lines
from jsondrop.transform.batch.containers import Irregular, texts_of
from jsondrop.transform.batch.flatten import MARK, Flattener
from jsondrop.transform.layouts.renamer import Renamer

_INNER_OBJECT = re.compile(rb'\{(?<=[:\[,]\{)"')
"""In lines whose arrays of objects were set aside, it shows a member that was wrongly taken for a leaf."""


class CleanFlattener(Flattener):
    def __init__(self, separator: str, largest: int, renamer: Renamer) -> None:
        super().__init__(separator, largest)
        self._renamer = renamer

    def _rows_and_lines(self, objects: list[Any]) -> tuple[list[Members], bytes]:
        self._aside = []
        if _INNER_OBJECT.search(lines := self._lines(rows := self._rows(objects))):
            for inside in compress(objects, map(_INNER_OBJECT.search, split_lines(lines))):
                self._forget_wrong_leaves(inside)
                self._rows([inside])  # so that no other row teaches the same mistake
            self._aside = []
            if _INNER_OBJECT.search(lines := self._lines(rows := self._rows(objects))):
                raise Irregular
        arrays, self._aside = texts_of(self._aside), []
        if arrays:
            pairs = zip(lines.split(bytes(MARK)), [*self._renamer.renamed(arrays), b""], strict=True)
            lines = b"".join(chain.from_iterable(pairs))
        return rows, lines

    def _new_name(self, name: str) -> str:
        return self._renamer.rename(name)

    def _sets_aside(self, value: Value) -> bool:
        return (type(value) is list or (type(value) is Raw and opening(value) == ARRAY)) and b'{"' in render(
            value
        )
