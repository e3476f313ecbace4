"""Runs a row of steps that only move values as one, for the records that have a common layout."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import chain, compress, groupby, repeat
from operator import mul, not_

from jsondrop.jsontext import Column, take
from jsondrop.transform.batch.backoff import LEAST_BYTES
from jsondrop.transform.batch.chain import chained
from jsondrop.transform.batch.containers import Irregular
from jsondrop.transform.batch.step import QuickStep
from jsondrop.transform.layout import Layout, NoLayout, exact_layout
from jsondrop.transform.layouts.template import Template
from jsondrop.transform.rows import MOST_BYTES, MOST_ROWS, RowBatch
from jsondrop.transform.scope import Scope
from jsondrop.transform.step import Step, Steps

SAMPLES = 12

_MOST_TEMPLATES = 3
_KEPT_TEMPLATES = 8


def joined(steps: Iterable[Step]) -> Iterator[Step]:
    """For the work by batch, with one step in place of those that can share theirs."""
    for _, group in groupby(steps, lambda step: step.only_moves or step.takes_opened):
        yield from chained(_with_layouts(list(group)))


def _with_layouts(steps: list[Step]) -> Iterator[Step]:
    """A template breaks a Chain, which is worth it only for new names."""
    is_all = all(step.only_moves for step in steps) and not all(step.only_looks for step in steps)
    for moves, group in groupby(steps, lambda step: step.only_moves):
        listed = list(group)
        yield from [ByLayout(listed)] if is_all or (moves and any(s.renames for s in listed)) else listed


class ByLayout(QuickStep):
    def __init__(self, steps: list[Step]) -> None:
        self._steps = Steps(steps, chained)
        self.paths = self._steps.paths
        opens_all = any(step.opens is None for step in steps)
        self._opened = None if opens_all else [(), *(way for step in steps for way in step.opens or ())]
        self.explodes = any(step.explodes for step in steps)
        self._template = lru_cache(_KEPT_TEMPLATES)(self._compiled)

    def slowly(self, rows: RowBatch, scope: Scope) -> None:
        self._steps.by_batch(rows, scope)

    def quickly(self, rows: RowBatch, scope: Scope) -> None:
        templates, samples = scope.memory.pop(self, []), list[int]()
        if not templates:
            is_small = len(rows.texts) <= SAMPLES or sum(map(len, rows.texts)) < LEAST_BYTES
            if is_small or not self._gains(rows.texts[: SAMPLES // 4 + 1], scope):
                return self.slowly(rows, scope)
            templates, samples = self._learn(rows.texts[:SAMPLES])
        # The samples take the usual way, so that the steps note what their paths find in each layout.
        done = _Done(rows.texts, samples)
        for template in templates:
            done.use(template)
        left = sorted([*samples, *done.left])
        if not done.parts or len(left) > max(SAMPLES, len(rows.owners) // 2):
            raise Irregular
        if left:
            (rest := replace(rows, doubtful={})).keep(left)
            self.slowly(rest, scope)
            done.parts.append((_indexes_of(rest, left, rows.owners), rest.texts))
            rows.doubtful |= rest.doubtful | rows.doubtful
        scope.memory[self] = templates  # only now that their samples are noted
        indexes, rows.texts = done.in_order()
        rows.members = None
        if indexes != range(len(rows.owners)):
            rows.owners = take(rows.owners, indexes)
        return None

    def _gains(self, samples: Column, scope: Scope) -> bool:
        """A file's first row that has a layout decides. Raises Irregular until there is one."""
        for sample in samples:
            if (self, Template) in scope.memory:
                break
            with suppress(NoLayout):
                layout = exact_layout(sample, self._opened)
                scope.memory[self, Template] = any(s.gains_by_template(layout) for s in self._steps.steps)
        if (self, Template) not in scope.memory:
            raise Irregular
        return bool(scope.memory[self, Template])

    def _learn(self, samples: Column) -> tuple[list[Template], list[int]]:
        """With the indexes of their samples. Raises Irregular unless most of those share a few layouts."""
        alike: dict[Layout, list[int]] = {}
        for at, sample in enumerate(samples):
            with suppress(NoLayout):
                alike.setdefault(exact_layout(sample, self._opened), []).append(at)
            common = sorted(alike.items(), key=lambda item: -len(item[1]))[:_MOST_TEMPLATES]
            if at + 1 - sum(len(indexes) for _, indexes in common) > SAMPLES // 4:
                raise Irregular
        templates, noted = [], []
        for layout, indexes in common:
            if indexes[1:] and (template := self._template(layout)):
                templates.append(template)
                noted += indexes[:2] if self.paths else []
        return templates, noted

    def _compiled(self, layout: Layout) -> Template | None:
        with suppress(NoLayout):
            return Template(self._steps, layout, self._opened is None, self.explodes)
        return None


class _Done:
    """The rows that templates have made of a batch so far."""

    def __init__(self, texts: Column, spared: list[int]) -> None:
        self.left: Sequence[int] = range(len(texts))
        if spared:
            self.left = [at for at in self.left if at not in spared]
        self.parts: list[tuple[Sequence[int], Column]] = []
        """New rows, and for each the index of the old one that it was made from."""
        self._texts = texts
        self._rows = self._bytes = 0

    def use(self, template: Template) -> None:
        """Raises Irregular if the rows may be too many, or too large."""
        texts = self._texts if len(self.left) == len(self._texts) else take(self._texts, self.left)
        records, fits = template.fitting(texts)
        if not records:
            return
        indexes = list(compress(self.left, fits)) if fits else self.left
        self.left = list(compress(self.left, map(not_, fits))) if fits else ()
        if template.counts:
            counts = list(template.counts(records))
            self._rows += sum(counts)
            self._bytes += sum(map(mul, counts, map(len, take(self._texts, indexes))))
            self._bytes += sum(counts) * template.fixed_bytes
        else:
            self._bytes += len(records) * template.fixed_bytes
        if self._rows > MOST_ROWS or self._bytes > 2 * MOST_BYTES:
            raise Irregular
        if template.counts:
            indexes = list(chain.from_iterable(map(repeat, indexes, counts)))
        self.parts.append((indexes, template.rows(records)))

    def in_order(self) -> tuple[Sequence[int], Column]:
        if len(self.parts) == 1:
            return self.parts[0]
        indexes, texts = (list(chain.from_iterable(each)) for each in zip(*self.parts, strict=True))
        order = sorted(range(len(indexes)), key=indexes.__getitem__)
        return take(indexes, order), take(texts, order)


def _indexes_of(rest: RowBatch, given: Sequence[int], owners: Sequence[int]) -> list[int]:
    """Which of the given rows each new one came from. Steps explode only if each record has one row."""
    kept = [at for at in given if owners[at] not in rest.doubtful]
    index_of = {owners[at]: at for at in kept}
    return list(map(index_of.__getitem__, rest.owners)) if len(index_of) == len(kept) else kept
