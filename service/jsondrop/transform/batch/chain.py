"""Steps that hand each other opened rows, so that a row is decoded and encoded once."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from jsondrop.transform.batch.step import QuickStep
from jsondrop.transform.rows import RowBatch
from jsondrop.transform.scope import Scope
from jsondrop.transform.step import Step, Steps


def chained(steps: Iterable[Step]) -> Iterator[Step]:
    for takes_opened, group in groupby(steps, lambda step: step.takes_opened):
        listed = list(group)
        yield from [Chain(listed)] if takes_opened and listed[1:] else listed


class Chain(QuickStep):
    """The steps edit the opened rows in place. So if one of them gives up, all start again from the texts."""

    takes_opened = True

    def __init__(self, steps: list[Step]) -> None:
        self._steps = Steps(steps)
        self.paths = self._steps.paths
        self.renames = any(step.renames for step in steps)
        self._ways: list[Callable[[RowBatch, Scope], None]] = []
        for before, step in zip([None, *steps], steps, strict=False):
            if isinstance(before, QuickStep) and (both := before.quickly_with(step)):
                self._ways[-1] = both
            else:
                self._ways.append(step.quickly if isinstance(step, QuickStep) else step.by_batch)

    def members_read(self) -> set[str] | None:
        each = [names for step in self._steps.steps if (names := step.members_read()) is not None]
        return set[str]().union(*each) if len(each) == len(self._steps.steps) else None

    def slowly(self, rows: RowBatch, scope: Scope) -> None:
        self._steps.by_batch(rows, scope)

    def quickly(self, rows: RowBatch, scope: Scope) -> None:
        trial = replace(rows, doubtful=dict(rows.doubtful))
        for way in self._ways:
            trial.run(way, scope)
        rows.owners, rows.texts, rows.members = trial.owners, trial.texts, trial.members
        rows.doubtful.update(trial.doubtful)
