"""A step whose faster way serves most batches, but not all."""

from collections.abc import Callable

from jsondrop.config import KiB
from jsondrop.jsontext import Column, deeper_than, sizes_of
from jsondrop.transform.batch.backoff import Backoff
from jsondrop.transform.batch.containers import Irregular, texts_of
from jsondrop.transform.batch.wide import LEAST_MEMBERS, WideOpener
from jsondrop.transform.layout import Layout
from jsondrop.transform.rows import RowBatch
from jsondrop.transform.scope import Scope
from jsondrop.transform.step import Step

_USUAL_DEPTH = 16


class QuickStep(Step):
    def quickly(self, rows: RowBatch, scope: Scope) -> None:
        """As `by_batch`, but it may leave rows opened. Or it raises Irregular, and changes no text."""
        raise NotImplementedError

    def quickly_with(self, later: Step) -> Callable[[RowBatch, Scope], None] | None:
        """In place of `quickly`, a way that does the next step's work too."""
        return None

    def gains_by_template(self, layout: Layout) -> bool:
        return not self.takes_opened or len(layout.members) < LEAST_MEMBERS

    def slowly(self, rows: RowBatch, scope: Scope) -> None:
        super().by_batch(rows, scope)

    def by_batch(self, rows: RowBatch, scope: Scope) -> None:
        backoff = scope.memory.setdefault((self, Backoff), Backoff())
        if backoff.is_due() and not self._may_overdraw(rows.texts, scope.most_values):
            noted = rows.texts, dict(scope.found), scope.exploded
            try:
                if opener := self._opener(scope):
                    rows.texts = opener.opened(rows.texts)
                self.quickly(rows, scope)
            except Irregular:
                rows.texts, scope.found, scope.exploded = noted  # it may have looked past a record's fault
                backoff.note(worked=False)
            else:
                backoff.note(worked=True)
                rows.texts = texts_of(rows.texts)
                return
        self.slowly(rows, scope)

    def _opener(self, scope: Scope) -> WideOpener | None:
        if (self, WideOpener) not in scope.memory:
            read = self.members_read() if self.takes_opened else None
            scope.memory[self, WideOpener] = None if read is None else WideOpener(read, self.renames)
        return scope.memory[self, WideOpener]  # type: ignore[no-any-return]

    def _may_overdraw(self, texts: Column, most_values: int) -> bool:
        """Only the way by record counts a row's budget in full, and its verdict must hold in any batch."""
        if (longest := max(sizes_of(texts))) > most_values // 4:
            return True
        # By record, each path that can select several values may open the whole row again.
        share = most_values // 2 // (sum(path.keys is None for path in self.paths) or 1)
        return longest > share and any(_may_cost(bytes(text)) > share for text in texts if len(text) > share)


def _may_cost(text: bytes) -> int:
    """To open every container. Each level scans its part of the text anew."""
    if deeper_than(_USUAL_DEPTH, text):
        return len(text)
    return sum(map(text.count, (b",", b"[", b"{"))) + _USUAL_DEPTH * len(text) // KiB
