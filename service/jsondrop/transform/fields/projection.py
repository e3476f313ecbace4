"""`fields` and `explode` as a step."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from jsondrop.config import Feed
from jsondrop.jsontext import SEARCHED_BYTES, Hidden, Lookup, Path, Value, suggest_root
from jsondrop.model import BadFile, FileWarning
from jsondrop.transform.batch.containers import Irregular
from jsondrop.transform.batch.step import QuickStep
from jsondrop.transform.fields.columns import Columns
from jsondrop.transform.fields.computed import ComputedField, Surroundings
from jsondrop.transform.fields.levels import Level
from jsondrop.transform.fields.others import RowNames
from jsondrop.transform.names import FlattenNames
from jsondrop.transform.rows import RowBatch
from jsondrop.transform.scope import Scope
from jsondrop.transform.step import Step, first_names


def _less_first_comma(row: bytes) -> bytes:
    return b"{" + row[2:] if row.startswith(b"{,") else row


class Projection(QuickStep):
    def __init__(self, feed: Feed, largest: int, around: Surroundings) -> None:
        self._hidden = Hidden(feed.hidden_paths)
        self.levels = [Level(feed, "", largest, around)]
        while explosion := self.levels[-1].explosion:
            self.levels.append(explosion.level)
        self.paths = [path for level in self.levels for path in level.paths]
        if explosion := self.levels[0].explosion:
            self.inside = {path: explosion.path.start for level in self.levels[1:] for path in level.paths}
        self._fields = [field for level in self.levels for field in level.fields]
        self.optional = {path for field in self._fields for path in field.optional}
        self._names = [field.name for field in self._fields]
        clash = len(set(self._names)) < len(self._names)
        self._columns = [] if clash else [Columns(level) for level in self.levels]
        self._keeps_others = any(level.keeps_others for level in self.levels)
        self.opens = list(self.levels[0].places_opened(()))
        self.explodes = len(self.levels) > 1
        self.takes_opened = bool(self._columns) and self.levels[0].keeps_others
        self.only_moves = self._keeps_others and all(level.only_moves for level in self.levels)

    def by_record(self, value: Value, scope: Scope) -> Iterable["Value | None"]:
        if hasattr(scope, "records"):  # placeholders belong to no file
            self._remember(scope.number, scope)
        return self.levels[0].rows(value, {}, scope)

    def by_batch(self, rows: RowBatch, scope: Scope) -> None:
        if not self._columns:
            self.slowly(rows, scope)
        elif self._keeps_others:
            super().by_batch(rows, scope)
        else:
            self._by_column(rows, scope)

    def quickly_with(self, later: Step) -> Callable[[RowBatch, Scope], None] | None:
        """What an explode repeats is flattened before that, unless that may change a field."""
        if not isinstance(later, FlattenNames):
            return None
        if any(field.type == "json" or not later.keeps(field.name) for field in self._fields):
            return None
        return partial(self.quickly, flatten=later)

    def quickly(self, rows: RowBatch, scope: Scope, flatten: FlattenNames | None = None) -> None:
        self._by_column(trial := replace(rows, doubtful=dict(rows.doubtful)), scope, flatten)
        if trial.doubtful.keys() >= set(rows.owners):  # by record, the paths after a fault are never tried
            raise Irregular
        rows.owners, rows.texts, rows.members = trial.owners, trial.texts, None
        rows.doubtful.update(trial.doubtful)

    def _by_column(self, rows: RowBatch, scope: Scope, flatten: FlattenNames | None = None) -> None:
        self._remember(rows.owners[0], scope)
        sources, rows.texts, rows.members = rows.texts, (), {}
        given, flat, starts_empty = set(self._names), set(self._names), False
        for at, columns in enumerate(self._columns):
            flattener = flatten.flattener(scope, at, len(self.levels) + 1) if flatten else None
            sources = columns.add_to(rows, sources, RowNames(given, flat, flattener), scope)
            starts_empty |= not (at or self.levels[0].fields) and b"{" in rows.texts
        if starts_empty:
            rows.texts = list(map(_less_first_comma, rows.texts))

    def members_read(self) -> set[str] | None:
        names = first_names(self.levels[0].paths)
        return None if names is None else names.union(map(str, self.levels[0].renamed))

    def check(self) -> None:
        super().check()
        for field in self._fields:
            field.check()

    def starts(self, record: Lookup) -> Iterator[tuple[Sequence[Path], Lookup]]:
        return self.levels[0].starts(record)

    def warnings(self, scope: Scope) -> Iterable[FileWarning]:
        return [scope.memory[field] for field in self._fields if field in scope.memory]

    def finish(self, scope: Scope) -> None:
        first = self.levels[0]
        picks = not all(isinstance(field, ComputedField) for field in first.fields)
        if picks and self in scope.memory and not any(map(scope.found.get, first.paths)):
            root = self._hidden.unless_inside(scope.memory[self]())
            advice = f"did you mean root: {root}?" if root else "check them and root"
            raise BadFile("fields_not_found", f"no path in fields finds anything in any record; {advice}")

    def _remember(self, number: int, scope: Scope) -> None:
        """The first record to get here, which may show a better root."""
        if self not in scope.memory:
            index = number - scope.records.first
            head = bytes(memoryview(scope.records.records[index])[:SEARCHED_BYTES])
            scope.memory[self] = partial(suggest_root, head, scope.records.path_of(index))
