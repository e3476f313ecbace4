"""By batch, the members that a level keeps beside its fields. The bytes are levels.py's."""

from collections import deque
from io import BytesIO
from operator import methodcaller
from typing import Any, NamedTuple

from jsondrop.jsontext import Column, Members, TooMuch
from jsondrop.transform.batch.containers import Irregular, lines_of, objects_in
from jsondrop.transform.batch.editor import ColumnEditor, remove
from jsondrop.transform.batch.flatten import Flattener
from jsondrop.transform.batch.wide import unread_in
from jsondrop.transform.fields.levels import Level
from jsondrop.transform.rows import MOST_BYTES
from jsondrop.transform.scope import Scope


class RowNames(NamedTuple):
    """Those that a batch's rows may have, from any field or an earlier level."""

    given: set[str]
    flat: set[str]
    """The same after the `flattener`, if there is one."""
    flattener: Flattener | None


class OtherMembers:
    def __init__(self, level: Level) -> None:
        self._starts_row = not (level.setting or level.fields)
        self._end = b"" if level.explosion else b"}"
        self._prefix = level.prefix
        self._dropped = set(level.renamed)
        self._keeps_none = self._edits = False
        self._editor: ColumnEditor | None = None
        if level.explosion:
            match level.explosion.whole.keys:
                case ():
                    self._keeps_none = True
                case (str(name),):
                    self._dropped.add(name)
                case _:
                    self._edits, self._editor = True, ColumnEditor.of({level.explosion.whole: remove})

    def of(
        self, sources: Column, objects: "list[Members | None]", names: RowNames, scope: Scope
    ) -> list[bytes]:
        """Each after a comma or the row's first brace, and before any last. Uses up the opened `objects`.

        Adds to `names`, and raises Irregular if a name is there already, since a row may then have it twice.
        """
        if self._keeps_none:
            return [b"{" if self._starts_row else b""] * len(sources)
        if self._edits:
            if not self._editor:
                raise Irregular
            opened = [s if inside is None else inside for s, inside in zip(sources, objects, strict=True)]
            objects = objects_in(self._editor.run(opened, Scope(scope.most_values)))
        kept: list[Any] = [inside or {} for inside in objects] if None in objects else objects
        for name in self._dropped:
            deque(map(methodcaller("pop", name, None), kept), maxlen=0)
        if prefix := self._prefix:
            if len(prefix) * sum(map(len, kept)) > MOST_BYTES:
                raise TooMuch
            kept = [{prefix + name: value for name, value in inside.items()} for inside in kept]
        _add(names.given, set(unread := unread_in(kept)).union(*kept))
        if names.flattener and kept:
            lines = names.flattener.flattened(kept, flat := set(unread))
            _add(names.flat, flat)
        else:
            lines = lines_of(kept)
        stop = len(self._end) - len("}\n")
        if self._starts_row:
            return [line[:stop] for line in BytesIO(lines)]
        return [b"," + line[1:stop] if line != b"{}\n" else self._end for line in BytesIO(lines)]


def _add(names: set[str], own: set[str]) -> None:
    if not names.isdisjoint(own):
        raise Irregular
    names |= own
