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
from jsondrop.transform.layouts.clean_flattener import CleanFlattener
from jsondrop.transform.layouts.renamer import Renamer
from jsondrop.transform.rows import RowBatch, name_clash
from jsondrop.transform.scope import Scope
from jsondrop.transform.step import Steps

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
        if (key := (self, part, parts)) not in scope.memory:
            scope.memory[key] = self._new_flattener(self._largest // parts)
        return scope.memory[key]  # type: ignore[no-any-return]

    def keeps(self, name: str) -> bool:
        """Whether a member of this name, that holds no names itself, stays as it is."""
        return True

    def _new_flattener(self, largest: int) -> Flattener:
        return Flattener(self._separator, largest)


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
        renamer = scope.memory.setdefault(self, self.renamer())
        rows.texts, rows.members = renamer.renamed(rows.texts, rows.checked_layout()), None

    def renamer(self) -> Renamer:
        return Renamer(self._clean)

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


class FlattenAndClean(FlattenNames):
    """Both, at little more than the cost of the first."""

    def __init__(self, separator: str, largest: int, cleaner: CleanNames) -> None:
        super().__init__(separator, largest)
        self._cleaner = cleaner
        self._steps = Steps([FlattenNames(separator, largest), cleaner])

    def by_record(self, row: Value, scope: Scope) -> tuple[Value]:
        return self._cleaner.by_record(*super().by_record(row, scope), scope)

    def slowly(self, rows: RowBatch, scope: Scope) -> None:
        self._steps.by_batch(rows, scope)

    def gains_by_template(self, layout: Layout) -> bool:
        return any(step.gains_by_template(layout) for step in self._steps.steps)

    def members_read(self) -> None:
        return None

    def keeps(self, name: str) -> bool:
        return clean(name) == name

    def _new_flattener(self, largest: int) -> Flattener:
        return CleanFlattener(self._separator, largest, self._cleaner.renamer())


def clean(name: str) -> str:
    if name.isascii():
        return _NOT_KEPT.sub("_", name)
    return "".join(char if unicodedata.category(char).startswith(("L", "M", "Nd")) else "_" for char in name)
