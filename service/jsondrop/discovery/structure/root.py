"""Tells where a file's records are from the start of its text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from jsondrop.config import MiB
from jsondrop.discovery.structure.exports import is_exported_record
from jsondrop.discovery.structure.outline import DEEPEST, Outline, outline_of
from jsondrop.discovery.structure.tables import (
    are_row_numbers,
    is_by_column,
    row_labels,
    rows_and_names,
    starts_with_header,
)
from jsondrop.discovery.trail import Every, Trail, has_path, path_of

_LARGEST_RECORD = 2 * MiB
_MANY_NAMES = 50
_COMPARED = 20


@dataclass(frozen=True)
class Root:
    trail: Trail = ()
    unwrap: bool = True
    selects_arrays: bool = False
    around: tuple[Trail, ...] = ()
    """Single values outside the records, which `context` could add to them."""
    optional: bool = False
    """The top-level values would do as records too, and are to be taken if this root leaves anything out."""
    table: Literal["first_row", "by_column"] | Trail | None = None
    """A trail leads to the names of the columns."""
    drops_labels: bool = False
    """A table's rows have keys that say more than their order."""

    @property
    def settings(self) -> dict[str, Any]:
        table = {"columns": path_of(self.table)} if isinstance(self.table, tuple) else self.table
        return {"root": path_of(self.trail), "unwrap": self.unwrap, "table": table}


class _Candidate(NamedTuple):
    trail: Trail
    selects_arrays: bool
    records: Sequence[Outline]
    size: int


def locate(values: Sequence[Outline], is_document: bool) -> Root:
    """`values` are the file's first top-level values. A document has only one."""
    if all(map(is_exported_record, values)):
        return Root()
    if (
        table := _table_in(values[0])
        if is_document
        else starts_with_header(values) and Root(table="first_row")
    ):
        return table
    found = _Candidate((), False, values, _size(values))
    if _are_arrays(values):
        found = _elements_of(values, ())
        if not (is_document or _are_objects(found.records)):
            return Root(unwrap=False)  # each line is a row
    elif any(value.elements is not None for value in values):
        return Root(selects_arrays=True)
    while len(found.trail) < DEEPEST and (inner := _within(found, is_document)):
        found = inner
    around = tuple(_around(values[0], (), found.trail))
    optional = not (is_document or _any_huge(values))
    is_one_array = is_document and found.selects_arrays and all(type(step) is str for step in found.trail)
    root = Root(found.trail, selects_arrays=found.selects_arrays, around=around, optional=optional)
    return replace(root, table="first_row") if is_one_array and starts_with_header(found.records) else root


def locate_among(texts: Sequence[bytes]) -> Root:
    """Takes a file's first top-level values. If they are plainly its records, only the first is walked."""
    first = outline_of(texts[0])
    # A value weighs at most three times its length.
    are_small_objects = all(text.startswith(b"{") and 3 * len(text) < _LARGEST_RECORD for text in texts)
    is_plain = are_small_objects and len(first.members or ()) > 1 and not is_exported_record(first)
    return locate([first, *(() if is_plain else map(outline_of, texts[1:]))], is_document=False)


def _table_in(document: Outline) -> Root | None:
    """Among them pandas' orientations `split`, `columns` and `table`, and `index` with one row."""
    members = document.members or {}
    if members and (found := rows_and_names(document)):
        return Root(found[0], selects_arrays=True, table=found[1])
    if is_by_column(document):
        return Root(table="by_column", drops_labels=not are_row_numbers(row_labels(document)))
    if list(members) == ["schema", "data"] and _are_objects(members["data"].elements or ()):
        return Root(("data",), selects_arrays=True)
    return Root((Every.MEMBER,)) if list(members) == ["0"] and members["0"].members else None


def _within(outer: _Candidate, is_document: bool) -> _Candidate | None:
    """What the records only wrap, if they do."""
    trail = (*outer.trail, Every.ELEMENT) if outer.selects_arrays else outer.trail
    if _are_arrays(outer.records):
        inner = _elements_of(outer.records, trail)
        return inner if _are_objects(inner.records) else None
    if not _are_objects(outer.records):
        return None
    candidates = _candidates(outer.records, trail)
    only_wraps = not trail and all(len(record.members or ()) == 1 for record in outer.records)
    if not ((is_document and not trail) or _any_huge(outer.records)):
        if not only_wraps:
            return None
        candidates = (c for c in candidates if c.selects_arrays and Every.MEMBER not in c.trail)
    if not (best := max(candidates, key=lambda candidate: candidate.size, default=None)):
        return None
    share = best.size / _size(outer.records)
    return best if only_wraps or share >= (0.5 if len(best.records) == 1 else 0.2) else None


def _candidates(objects: Sequence[Outline], trail: Trail) -> Iterator[_Candidate]:
    if len(trail) >= DEEPEST:
        return
    opened = [value.members or {} for value in objects]
    if _is_keyed_by_data(list(opened[0].values())):
        values, trail = [value for inside in opened for value in inside.values()], (*trail, Every.MEMBER)
        only_wrap = all(len(value.members or ()) == 1 for value in values)
        if only_wrap and (below := list(_candidates(values, trail))):
            yield from below
        else:
            lists = _elements_of(values, trail).records
            yield _Candidate(trail, bool(lists), lists or values, _size(objects))
        return
    columns: dict[str, list[Outline]] = defaultdict(list)
    for inside in opened:
        for name, value in inside.items():
            columns[name].append(value)
    for name, column in columns.items():
        if len(column) < len(objects) or not _can_name(name):
            continue
        if _are_objects(column):
            yield from _candidates(column, (*trail, name))
        elif (listed := (inner := _elements_of(column, (*trail, name))).records) and (
            _are_objects(listed) or (len(listed) > 1 and _are_arrays(listed)) or column[0].size > MiB // 2
        ):
            yield inner


def _is_keyed_by_data(values: list[Outline]) -> bool:
    """Their names are ids or groups: what stands under them is all of one make."""
    samples = [e for value in values for e in (value.elements or ())[:1]] if _are_arrays(values) else values
    if len(samples) < 2 or any(sample.members is None for sample in samples):
        return False
    first, *others = (set(sample.members or ()) for sample in samples[:_COMPARED])
    return len(values) >= _MANY_NAMES or all(2 * len(first & names) > len(first | names) for names in others)


def _around(value: Outline, trail: Trail, root: Trail) -> Iterator[Trail]:
    """The scalars that `root` passes over, near the top."""
    if trail == root or root[len(trail) : len(trail) + 1] == (Every.MEMBER,) or len(trail) > 2:
        return
    for name, member in (value.members or {}).items():
        if member.elements is None and _can_name(name):
            below = (*trail, name)
            yield from [below] if member.members is None else _around(member, below, root)


def _can_name(name: str) -> bool:
    return "\ufffd" not in name and has_path(name)


def _elements_of(arrays: Sequence[Outline], trail: Trail) -> _Candidate:
    return _Candidate(trail, True, [item for array in arrays for item in array.elements or ()], _size(arrays))


def _are_objects(values: Sequence[Outline]) -> bool:
    """Most of them, at least: a stray null does not hide a list of records."""
    return 2 * sum(value.members is not None for value in values) > len(values)


def _are_arrays(values: Sequence[Outline]) -> bool:
    return bool(values) and all(value.elements is not None for value in values)


def _any_huge(values: Sequence[Outline]) -> bool:
    return any(value.size > _LARGEST_RECORD for value in values)


def _size(values: Sequence[Outline]) -> int:
    return sum(value.size for value in values)
