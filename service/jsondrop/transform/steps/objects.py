"""A row is an object, so a record must be one unless `fields` or `explode` can read another kind."""

from functools import lru_cache
from operator import itemgetter

from msgspec import Raw

from jsondrop.config import Feed
from jsondrop.jsontext import ARRAY, OBJECT, Fault, Value, kind_of, non_objects, opening, render, take
from jsondrop.transform.batch.containers import texts_of
from jsondrop.transform.rows import RowBatch
from jsondrop.transform.scope import Scope
from jsondrop.transform.step import Step


class OnlyObjects(Step):
    only_looks = only_moves = takes_opened = True

    def __init__(self, feed: Feed) -> None:
        self._unwraps = feed.unwrap and not any(root.rstrip("] ").endswith("*") for root in feed.root)
        self._parses = bool(feed.parse_json)
        self._fault = lru_cache(1024)(self._new_fault)

    def by_record(self, value: Value, scope: Scope) -> tuple[Value]:
        if opening(value) == OBJECT:
            return (value,)
        fault = self._fault(render(value)[:2], scope.records.path_of(scope.number - scope.records.first))
        raise Fault(fault.code, fault.message)

    def by_batch(self, rows: RowBatch, scope: Scope) -> None:
        texts, owners = rows.texts, rows.owners
        try:
            others = non_objects(texts)
        except TypeError:  # some are opened
            if set(map(type, texts)) == {dict}:
                return
            others = non_objects(texts := texts_of([b"{" if isinstance(v, dict) else v for v in texts]))
        if others:
            numbers, first = take(owners, others), scope.records.first
            starts = map(itemgetter(slice(2)), map(bytes, take(texts, others)))
            paths = map(scope.records.path_of, [number - first for number in numbers])
            rows.doubtful.update(zip(numbers, map(self._fault, starts, paths), strict=True))

    def _new_fault(self, start: bytes, path: str) -> Fault:
        """It is shared, so only a copy may be raised."""
        if start[0] == ARRAY:
            advice = "map it with fields, as in `first: $[0]`"
        elif start == b'"{' and not self._parses:
            advice = "if it holds JSON, set `parse_json: $`; else map it with fields, as in `value: $`"
        else:
            advice = "map it with fields, as in `value: $`"
            if self._unwraps and path.endswith("[*]"):
                advice += ", or if its whole array is the record, set `unwrap: false` and map `first: $[0]`"
        return Fault("not_object", f"the record is {kind_of(Raw(start))}, not an object; {advice}")
