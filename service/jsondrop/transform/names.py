"""`flatten` and `clean_names`, which give members new names. Two values never share one."""

import re
import unicodedata
from functools import lru_cache

from msgspec import Raw

from jsondrop.jsontext import (
    ARRAY,
    OBJECT,
    Budget,
    Fault,
    Members,
    Value,
    elements,
    members,
    object_lines,
    opening,
    render,
)
from jsondrop.transform.batch.flatten import Flattener
from jsondrop.transform.batch.step import QuickStep
from jsondrop.transform.layout import Layout
from jsondrop.transform.layouts.renamer import Renamer
from jsondrop.transform.rows import RowBatch, name_clash
from jsondrop.transform.scope import Scope

_LONGEST_REMEMBERED_NAME = 100
_FEW = 4
"""So many new names are faster to write into the text."""
_NOT_KEPT = re.compile("[^0-9A-Za-z]")
_LONGEST_ESCAPE = len(r"\ud83d\ude00")


class FlattenNames(QuickStep):
    only_moves = renames = takes_opened = True
    opens = None

    def __init__(self, separator: str, largest: int) -> None:
        """`largest` bounds the new names, each of which repeats its parents'."""
        self._separator = separator
        self._largest = largest

    def by_record(self, row: Value, scope: Scope) -> tuple[Value]:
        flat: Members = {}
        budget, room = scope.budget, self._largest
        stack = [("", iter((members(row, budget) or {}).items()))]
        while stack:
            prefix, rest = stack[-1]
            for name, value in rest:
                name = prefix + name
                if (room := room - len(name)) < 0:
                    raise Fault("too_large", "the flattened names are larger than limits.max_message_bytes")
                if inside := members(value, budget):
                    stack.append((name + self._separator, iter(inside.items())))
                    break
                if name in flat:
                    raise name_clash(name, "give flatten another separator")
                flat[name] = value
            else:
                stack.pop()
        return (flat,)

    def quickly(self, rows: RowBatch, scope: Scope) -> None:
        rows.texts, rows.members = object_lines(self.flattener(scope).flattened(rows.texts)), None

    def gains_by_template(self, layout: Layout) -> bool:
        """A template must look into arrays too."""
        in_arrays = sum(map(len, layout.objects())) - (outside := _names_outside_arrays(layout))
        return super().gains_by_template(layout) and 2 * in_arrays <= outside

    def flattener(self, scope: Scope, part: int = 0, parts: int = 1) -> Flattener:
        """For one part of rows that are put together from so many, each flattened by itself."""
        flattener = Flattener(self._separator, self._largest // parts)
        return scope.memory.setdefault((self, part, parts), flattener)  # type: ignore[no-any-return]


def _names_outside_arrays(layout: Layout) -> int:
    return len(layout.members) + sum(_names_outside_arrays(inner) for _, inner in layout.members if inner)


class CleanNames(QuickStep):
    only_moves = renames = True
    opens = None

    def __init__(self, max_message_bytes: int) -> None:
        self._largest = _LONGEST_ESCAPE * max_message_bytes
        """No time is spent on a row that will be refused for its size in any case."""
        self._remembered = lru_cache(maxsize=4096)(clean)

    def by_record(self, value: Value, scope: Scope) -> tuple[Value]:
        return (value if len(render(value)) > self._largest else self._cleaned(value, scope.budget),)

    def quickly(self, rows: RowBatch, scope: Scope) -> None:
        renamer = scope.memory.setdefault(self, Renamer(self._clean))
        rows.texts, rows.members = renamer.renamed(rows), None

    def gains_by_template(self, layout: Layout) -> bool:
        return len({name for names in layout.objects() for name in names if name != self._clean(name)}) > _FEW

    def _clean(self, name: str) -> str:
        return (self._remembered if len(name) <= _LONGEST_REMEMBERED_NAME else clean)(name)

    def _cleaned(self, value: Value, budget: Budget) -> Value:
        first = opening(value)
        if first == ARRAY and b"{" in render(value):
            listed = list(elements(value, budget) or ())
            for index, element in enumerate(listed):
                listed[index] = self._cleaned(element, budget)
            return listed
        if first != OBJECT:
            return value
        cleaned: Members = {}
        for name, member in (members(value, budget) or {}).items():
            name = (self._remembered if len(name) <= _LONGEST_REMEMBERED_NAME else clean)(name)
            if name in cleaned:
                raise name_clash(name, "clean_names makes them alike, so rename or exclude one")
            is_scalar = type(member) is Raw and memoryview(member)[0] not in b"[{"
            cleaned[name] = member if is_scalar else self._cleaned(member, budget)
        return cleaned


def clean(name: str) -> str:
    if name.isascii():
        return _NOT_KEPT.sub("_", name)
    return "".join(char if unicodedata.category(char).startswith(("L", "M", "Nd")) else "_" for char in name)
