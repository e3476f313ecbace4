"""`exclude`: removes what some paths select."""

from jsondrop.jsontext import Path, Value, WaryLookup, as_lines, lines_like, names_read, without
from jsondrop.model import ConfigError
from jsondrop.transform.batch.containers import Irregular, texts_of
from jsondrop.transform.batch.editor import ColumnEditor, remove
from jsondrop.transform.batch.name_search import NameSearch, searched_name
from jsondrop.transform.batch.step import QuickStep
from jsondrop.transform.layout import Layout
from jsondrop.transform.layouts.name_check import NameCheck
from jsondrop.transform.rows import RowBatch
from jsondrop.transform.scope import Scope


class Exclude(QuickStep):
    edits_record = True

    def __init__(self, paths: list[str]) -> None:
        self.paths = [Path.of(path, "exclude") for path in paths]
        if any(path.keys == () for path in self.paths):
            raise ConfigError("exclude: $ is the whole record; use `where` to leave records out")
        self._names_read = names_read([path.segments for path in self.paths])
        self._search = NameSearch.of(dict.fromkeys(filter(searched_name, self.paths)))
        self._followed = [path for path in self.paths if not (self._search and searched_name(path))]
        self._editor = ColumnEditor.of(dict.fromkeys(self._followed, remove))
        self.takes_opened = bool(self._editor and not self._search)
        ways = [path.segments for path in self.paths]
        is_plain = not any(descends or others for way in ways for descends, (_, *others) in way)
        self.opens = [tuple(s.selectors[0] for s in way[:-1]) for way in ways] if is_plain else None  # type: ignore[misc]
        self.only_moves = all(path.ends_in_name and path.treats_elements_alike for path in self.paths)

    def by_record(self, value: Value, scope: Scope) -> tuple[Value]:
        lookup = WaryLookup(value, scope.budget)
        rest = without(lookup, (place for path in self.paths for place, _ in scope.select(path, lookup)))
        return (lookup.without_unseen(rest, self._names_read),)

    def gains_by_template(self, layout: Layout) -> bool:
        return not (self._editor and self._search) and super().gains_by_template(layout)

    def quickly(self, rows: RowBatch, scope: Scope) -> None:
        if not self._editor:
            raise Irregular
        if not self._search:
            rows.texts = self._editor.run(rows.texts, scope)
            return
        layout = scope.memory.setdefault(self, NameCheck(eager=False)).layout_of(rows.texts)
        self._search.note_found(lines := as_lines(rows.texts), scope)
        if self._followed:
            lines = as_lines(texts_of(self._editor.run(rows.texts, scope)))
        rows.texts = lines_like(rows.texts, self._search.without(lines))
        rows.checked = layout and (rows.texts, layout)
