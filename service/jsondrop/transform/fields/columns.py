"""`fields` and `explode` by batch: a field at a time, not a record at a time. The bytes are levels.py's."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, repeat
from operator import add, is_
from typing import Any

import msgspec
from msgspec import Raw

from jsondrop.jsontext import (
    MISSING,
    NULL,
    Column,
    Fault,
    Location,
    Lookup,
    Path,
    Picker,
    TooMuch,
    Value,
    arrays_of,
    as_lines,
    decode_each,
    quoted,
    render,
)
from jsondrop.transform.batch.containers import Irregular, column_of, objects_in, rendered, texts_of
from jsondrop.transform.batch.selection import ColumnSelector, Selected
from jsondrop.transform.fields.computed import ComputedField
from jsondrop.transform.fields.field import Field
from jsondrop.transform.fields.levels import Explosion, Level
from jsondrop.transform.fields.others import OtherMembers, RowNames
from jsondrop.transform.rows import MOST_BYTES, MOST_ROWS, RowBatch
from jsondrop.transform.scope import Scope

_NEIGHBOURS = 16
_NO_ELEMENT = Raw(b"null")

_decode_objects = msgspec.json.Decoder(list[dict[str, Raw]] | None).decode


class Columns:
    """For one level. Raises Irregular only if that keeps other members than its fields."""

    def __init__(self, level: Level) -> None:
        marks = chain([b"," if level.setting else b"{"], repeat(b","))
        self._level = level
        self._fields = [(next(marks) + quoted(f.name) + b":", _FieldColumn(f)) for f in level.fields]
        self._fixed_bytes = sum(len(label) + len(column.field.default) for label, column in self._fields)
        self._exploded = level.explosion and _Several(level.explosion.path)
        starts = [column.several.start for _, column in self._fields]
        starts += [self._exploded.start] if self._exploded else []
        self._picker = Picker([*(path.keys or () for path in level.paths), *starts])
        self._others = OtherMembers(level) if level.keeps_others else None
        self._reads_whole = not all(path.keys and isinstance(path.keys[0], str) for path in level.paths)

    def add_to(self, rows: RowBatch, sources: Column, names: RowNames, scope: Scope) -> Column:
        """Adds to each row the members of its source. Returns the next level's sources."""
        if len(sources) * self._fixed_bytes > MOST_BYTES:
            raise TooMuch
        objects = objects_in(sources) if self._others else []
        member = (lambda name: texts_of(column_of(objects, name))) if self._others else None
        picked = self._picker.pick(texts_of(sources) if self._reads_whole else sources, member)
        for path in self._level.paths:
            if path.keys is not None and not scope.found.get(path) and _has_element(sources):
                scope.found[path] = not path.keys or picked[path.keys].count(MISSING) < len(sources)
        pieces: list[Iterable[Any]] = [rows.texts] if rows.texts else []
        assert rows.members is not None
        for label, field_column in self._fields:
            column = field_column.values(picked, rows, scope)
            pieces += repeat(label), column
            rows.members[field_column.field.name] = (column,)
        if self._others:
            pairs = zip(objects, sources, strict=True)
            no_objects = (s for inside, s in pairs if inside is None) if None in objects else ()
            if not self._fields and _has_element(no_objects):
                raise Irregular
            pieces.append(self._others.of(sources, objects, names, scope))
        explosion = self._level.explosion
        if not (explosion or self._others):
            pieces.append(repeat(b"}"))
        rows.texts = _joined(pieces)
        return (
            _explode(explosion, self._exploded, picked, rows, scope) if explosion and self._exploded else ()
        )


def _joined(pieces: list[Iterable[Any]]) -> list[bytes]:
    """The first piece of each row is bytes."""
    if len(pieces) <= 2:
        return list(map(add, *pieces) if pieces[1:] else pieces[0])
    return list(map(b"".join, zip(*pieces, strict=False)))


class _Several:
    """What a path that may select several values selects in each source."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._selector = ColumnSelector.of(path) if path.keys is None else None
        self.start = self._selector.start if self._selector else ()

    def select(self, picked: Mapping[Location, Column], scope: Scope) -> Selected | None:
        """None leaves it to a source at a time."""
        if not self._selector:
            return None
        try:
            selected = self._selector.select(picked[self.start], scope.budget)
        except Fault:
            return None
        if not scope.found.get(self._path) and _has_element(picked[()]):
            scope.found[self._path] = bool(selected.values)
        return selected


class _FieldColumn:
    def __init__(self, field: Field) -> None:
        self.field = field
        self.several = _Several(field.path)
        self._minds_null = field.required or field.default != b"null"

    def values(self, picked: Mapping[Location, Column], rows: RowBatch, scope: Scope) -> Column:
        field, sources = self.field, picked[()]
        if field.path.keys is None:
            return self._arrays(picked, scope) or _each(partial(self._several, scope), sources, rows)
        if isinstance(field, ComputedField):
            column = field.column(picked, _present(sources), rows, scope)
        else:
            column = picked[field.path.keys]
        if not (field.cast or self._minds_null):
            return column
        lines = as_lines(column)
        if (converted := self._at_once(lines)) is not None:
            return column if converted is lines else converted.splitlines()
        values = _each(partial(field.finish_text, scope), lines.splitlines(), rows, self._at_once)
        if self._minds_null:
            return [NULL if source is _NO_ELEMENT else v for source, v in zip(sources, values, strict=True)]
        return values

    def _arrays(self, picked: Mapping[Location, Column], scope: Scope) -> Column | None:
        if not (selected := self.several.select(picked, scope)):
            return None
        if self.field.cast:
            try:
                texts = as_lines(selected.values)
                converted = self.field.cast.convert_lines(texts)
                if converted is None:
                    each = (self.field.converted(text, scope) for text in texts.splitlines())
                    converted = _bounded(each)
            except Fault:
                return None
            selected = selected._replace(values=list(map(Raw, converted.splitlines())))
        arrays = rendered(selected.by_source())
        if max(map(len, arrays), default=0) > self.field.largest:
            return None
        if _present(picked[()]) is None:
            return arrays
        return [NULL if source is _NO_ELEMENT else a for source, a in zip(picked[()], arrays, strict=True)]

    def _at_once(self, lines: bytes) -> bytes | None:
        converted = self.field.cast.convert_lines(lines) if self.field.cast else lines
        return None if converted and self._minds_null and b"null\n" in converted else converted

    def _several(self, scope: Scope, source: bytes | Raw) -> bytes:
        if source is _NO_ELEMENT:
            return b"null"
        return render(
            self.field.finish(scope.find(self.field.path, Lookup(Raw(source), scope.budget)), scope)
        )


def _bounded(texts: Iterable[bytes]) -> bytes:
    """As lines. A cast can make a short value long."""
    lines = bytearray()
    for text in texts:
        lines += text + b"\n"
        if len(lines) > MOST_BYTES:
            raise TooMuch
    return bytes(lines)


def _has_element(sources: Iterable[Any]) -> bool:
    return any(source is not _NO_ELEMENT for source in sources)


def _present(sources: Column) -> list[int] | None:
    """The indexes of the rows that have an element. None if all do."""
    if not any(map(is_, sources, repeat(_NO_ELEMENT))):
        return None
    return [at for at, source in enumerate(sources) if source is not _NO_ELEMENT]


def _explode(
    explosion: Explosion, several: _Several, picked: Mapping[Location, Column], rows: RowBatch, scope: Scope
) -> Column:
    """Repeats each row once for each of its elements, and returns those."""
    path, budget = explosion.path, scope.budget
    arrays: Sequence[list[Value] | None]
    no_element: Value = _NO_ELEMENT
    if selected := several.select(picked, scope):
        if path.ends_in_name:
            inner = [array or () for array in arrays_of(selected.values)]
            selected = selected.replaced(list(chain.from_iterable(inner)), map(len, inner))
        arrays = selected.by_source()
    elif path.keys is None:
        found = (() if s is _NO_ELEMENT else scope.find(path, Lookup(Raw(s), budget)) for s in picked[()])
        arrays = [list(explosion.elements_in(values, budget)) for values in found]
    elif explosion.level.paths or explosion.level.fields:
        arrays = arrays_of(picked[path.keys])
    else:  # only their members are wanted, so one pass opens them too
        arrays = decode_each(_decode_objects, lambda text: arrays_of([text])[0], picked[path.keys])
        no_element = {}
    if rows.doubtful:  # by record, nothing is looked at after a fault
        arrays = [None if owner in rows.doubtful else a for owner, a in zip(rows.owners, arrays, strict=True)]
    scope.exploded |= any(arrays)
    instead: list[Value] = [no_element] if explosion.keep_empty else []
    listed = [array or instead for array in arrays]
    if sum(map(len, listed)) > MOST_ROWS:
        raise TooMuch
    rows.keep([index for index, array in enumerate(listed) for _ in array])
    sources = list(chain.from_iterable(listed))
    # Values that a descendant segment selects may overlap.
    if sum(map(len, chain(rows.texts, sources if path.keys is None else ()))) > MOST_BYTES:
        raise TooMuch
    return sources


def _each(
    finish: Callable[[Any], bytes],
    texts: Column,
    rows: RowBatch,
    at_once: Callable[[bytes], bytes | None] | None = None,
) -> list[bytes]:
    """A Fault refuses its record. With `at_once`, an odd value slows only its neighbours."""
    results: list[bytes] = []
    size = 0
    for start in range(0, len(texts), _NEIGHBOURS):
        part = texts[start : start + _NEIGHBOURS]
        if at_once and (converted := at_once(as_lines(part))):
            results += converted.splitlines()
            continue
        for text in part:
            try:
                results.append(finish(text))
            except Fault as fault:
                rows.refuse(rows.owners[len(results)], fault)
                results.append(b"null")
            if (size := size + len(results[-1])) > MOST_BYTES:
                raise TooMuch
    return results
