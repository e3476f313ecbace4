"""What the steps work on by batch, and what the transform yields."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import TypeAlias

from jsondrop.config import MiB
from jsondrop.jsontext import MISSING, NULL, Column, Fault, Location, Members, Picker, Value, shown, take
from jsondrop.model import RecordBatch, Tick
from jsondrop.transform.layout import Layout
from jsondrop.transform.scope import Scope

Row: TypeAlias = tuple[bytes, Value, int]
"""Its text, the same as far as the steps have opened it, and its route."""

MOST_ROWS = 8192
MOST_BYTES = 4 * MiB

_USUAL_REMEDY = "rename one with fields, remove it with exclude, or give explode a prefix"


@dataclass(slots=True)
class RowBatch:
    """All the rows of some records, in order. A record that has none, and is not in doubt, is filtered."""

    records: RecordBatch
    span: range
    """The numbers of the records that it covers."""
    owners: Sequence[int]
    """Each row's record number."""
    texts: Column
    """Within a Chain, some may be opened."""
    rows_of: Callable[[int], Iterator[Row | Tick]]
    """Makes one record's rows afresh, in little memory however many they are. Raises Fault."""
    doubtful: dict[int, Fault | None] = field(default_factory=dict)
    """Records whose rows here do not count. Each is bad by its fault or, with none, left to `rows_of`."""
    members: dict[str, tuple[Column, ...]] | None = None
    """If every row has just these: each one's column, then the indexes that were kept of it since."""
    routes: list[int] | None = None
    """For each record of `span`: its route, counted from 1, or 0 for none. None if the feed has no routes."""
    picked: tuple[Column, dict[Location, Column]] | None = None
    """What a step has picked for later. It holds only while `texts` is the same list as the one here."""
    checked: tuple[Column, Layout] | None = None
    """In the same way: the texts repeat and escape no name, and have none outside this layout."""

    def run(self, work: Callable[["RowBatch", Scope], None], scope: Scope) -> None:
        """One step's work, after which no row remains of a record that it has put in doubt."""
        doubted = len(self.doubtful)
        if self.owners:
            work(self, scope)
        if len(self.doubtful) > doubted:
            self.keep([at for at, owner in enumerate(self.owners) if owner not in self.doubtful])

    def keep(self, indexes: Sequence[int]) -> None:
        """The rows at these indexes remain. An index may repeat."""
        self.owners, self.texts = take(self.owners, indexes), take(self.texts, indexes)
        if self.members:
            self.members = {name: (*column, indexes) for name, column in self.members.items()}

    def refuse(self, owner: int, fault: Fault) -> None:
        # A copy, as the fault's traceback would hold on to this batch.
        self.doubtful.setdefault(owner, Fault(fault.code, fault.message))

    def checked_layout(self) -> Layout | None:
        return self.checked[1] if self.checked and self.checked[0] is self.texts else None

    def pick(self, picker: Picker) -> dict[Location, Column]:
        if self.picked and self.picked[0] is self.texts and self.picked[1].keys() >= picker.locations:
            return self.picked[1]
        return picker.pick(self.texts, None if self.members is None else self._member)

    def _member(self, name: str) -> Column:
        if not (kept := (self.members or {}).get(name)):
            return [MISSING] * len(self.owners)
        # What was missing in the record is a written null in the row.
        return [NULL if text is MISSING else text for text in reduce(take, kept)]


def name_clash(name: str, remedy: str) -> Fault:
    return Fault("name_clash", f"two values would be named {shown(name)!r}; {remedy}")


def merged(first: Members, second: Members, remedy: str = _USUAL_REMEDY) -> Members:
    """Two values of a row never share a name. Raises Fault."""
    both = first | second
    if len(both) < len(first) + len(second):
        name = next(name for name in second if name in first)
        raise name_clash(name, remedy)
    return both
