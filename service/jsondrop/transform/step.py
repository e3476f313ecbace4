"""What a step is, and how several run in a row."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec import Raw

from jsondrop.jsontext import Budget, Column, Fault, Location, Lookup, Path, TooMuch, Value, render
from jsondrop.model import FileWarning
from jsondrop.transform.layout import Layout
from jsondrop.transform.rows import MOST_BYTES, MOST_ROWS, RowBatch
from jsondrop.transform.scope import Scope


class Step:
    """One setting's work. A new step needs only `by_record`, and its place in plan.py."""

    paths: Sequence[Path] = ()
    """Where it looks. One that `Scope` saw find nothing in a whole file gets a warning."""
    optional: Collection[Path] = ()
    """Those of them that may well find nothing."""
    inside: Mapping[Path, Location] = {}
    """For those that start at an element: a place in the record that holds all such elements."""
    edits_record = False
    """It gives one value for one, with the rest of the record in place. Advice is drawn from the result."""
    only_looks = False
    """It changes no row, and takes a batch of any size."""
    only_moves = False
    """It moves, drops and renames values, by the names around them alone. So it can run on placeholders."""
    opens: Sequence[tuple[str | None, ...]] | None = ()
    """If so, the places that it looks inside, with None for any element. None if it looks at every depth."""
    renames = False
    """It gives new names at every depth, which a template does at no cost."""
    explodes = False
    takes_opened = False
    """In a Chain, its rows may be the containers that the step before it has opened."""

    def by_record(self, value: Value, scope: Scope) -> Iterable["Value | None"]:
        """The rows that one row gives, with None for work that gave none. Raises Fault or TooMuch."""
        raise NotImplementedError

    def by_batch(self, rows: RowBatch, scope: Scope) -> None:
        """Does the same to all the rows, in place. Raises TooMuch, to be given fewer.

        A faster way must give the same bytes. It may leave any record in doubt, and must mind MOST_BYTES.
        """
        owners: list[int] = []
        texts: list[bytes] = []
        size = count = 0
        for at, (scope.number, text) in enumerate(zip(rows.owners, rows.texts, strict=True)):
            try:
                for value in self.by_record(Raw(text), scope):
                    if value is not None:
                        owners.append(scope.number)
                        texts.append(result := render(value))
                        size += len(result)
                    if size > MOST_BYTES or (count := count + 1) > MOST_ROWS:
                        break
                else:
                    continue
            except Fault as fault:
                rows.refuse(scope.number, fault)
            else:  # fewer at a time would repeat the work so far, so the rest go by record
                rows.doubtful = dict.fromkeys(rows.owners[at:]) | rows.doubtful
                break
        rows.owners, rows.texts, rows.members = owners, texts, None

    def gains_by_template(self, layout: Layout) -> bool:
        """If it `only_moves`: whether a template is faster than its own way, for rows of this layout."""
        return False

    def members_read(self) -> set[str] | None:
        """If it `takes_opened`: the names in a row that it may read or edit. None stands for any."""
        return first_names(self.paths)

    def check(self) -> None:
        """Raises ConfigError for what a new config may not hold, though a feed in the ledger may."""
        for path in self.paths:
            path.check()

    def begin(self, scope: Scope) -> None:
        """Before any step works on `scope.records`."""

    def warnings(self, scope: Scope) -> Iterable[FileWarning]:
        """At the end of a file."""
        return ()

    def unused(self, scope: Scope) -> Iterable[Path]:
        """At the end of a file: those of its paths that no record had a use for."""
        return ()

    def finish(self, scope: Scope) -> None:
        """At the end of a file. Raises BadFile."""

    def starts(self, record: Lookup) -> Iterator[tuple[Sequence[Path], Lookup]]:
        """The values in a record at which its paths start, each with those paths."""
        yield self.paths, record

    def look(self, records: Column, scope: Scope) -> None:
        """Notes what its paths would find in these texts, and does nothing else."""
        unfound = {path for path in self.paths if not scope.found.get(path)}
        if len(unfound) < len(self.paths):  # an optional path matters only if no other finds anything
            unfound.difference_update(self.optional)
        if not (records and unfound):
            return
        if possible := [path for path in unfound if path not in scope.absent]:
            text = b"".join(records)
            possible = [path for path in possible if path.may_find(text)]
        budget = Budget(scope.most_values)
        for record in records:  # the first in any case, so that each path counts as tried
            with suppress(Fault, TooMuch):
                for paths, start in self.starts(Lookup(Raw(record), budget)):
                    for path in unfound.intersection(paths):
                        scope.find(path, start)
            if all(map(scope.found.get, possible)):
                return


class Steps(Step):
    """Several in a row. They are a step themselves, so a step can choose among such lists."""

    def __init__(self, steps: Iterable[Step], joined: Callable[[list[Step]], Iterable[Step]] = list) -> None:
        """`joined` may put one step in place of several, for the work by batch."""
        self.steps = list(steps)
        self._batch_steps = list(joined(self.steps))
        self.paths = [path for step in self.steps for path in step.paths]
        self.optional = {path for step in self.steps for path in step.optional}
        self.inside = {path: place for step in self.steps for path, place in step.inside.items()}

    def by_record(self, value: Value, scope: Scope) -> Iterable["Value | None"]:
        values: Iterable[Value | None] = (value,)
        for step in self.steps:
            values = _through(step, values, scope)
        return values

    def by_batch(self, rows: RowBatch, scope: Scope) -> None:
        for step in self._batch_steps:
            rows.run(step.by_batch, scope)

    def check(self) -> None:
        for step in self.steps:
            step.check()

    def begin(self, scope: Scope) -> None:
        for step in self.steps:
            step.begin(scope)

    def warnings(self, scope: Scope) -> Iterable[FileWarning]:
        return (warning for step in self.steps for warning in step.warnings(scope))

    def unused(self, scope: Scope) -> Iterable[Path]:
        return (path for step in self.steps for path in step.unused(scope))

    def finish(self, scope: Scope) -> None:
        for step in self.steps:
            step.finish(scope)

    def starts(self, record: Lookup) -> Iterator[tuple[Sequence[Path], Lookup]]:
        return (start for step in self.steps for start in step.starts(record))

    def look(self, records: Column, scope: Scope) -> None:
        for step in self.steps:
            step.look(records, scope)


def first_names(paths: Sequence[Path]) -> set[str] | None:
    """None unless each starts with one."""
    names = [path.start[0] for path in paths if path.start and isinstance(path.start[0], str)]
    return set(names) if len(names) == len(paths) else None


def _through(step: Step, values: Iterable["Value | None"], scope: Scope) -> Iterator["Value | None"]:
    for value in values:
        yield from (None,) if value is None else step.by_record(value, scope)
