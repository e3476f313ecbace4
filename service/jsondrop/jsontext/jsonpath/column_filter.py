"""Runs a filter on many texts at once. A test runs once for each distinct value that it reads."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from itertools import compress, repeat
from typing import Any, TypeAlias

import msgspec
from msgspec import Raw

from jsondrop.jsontext.budget import Budget
from jsondrop.jsontext.jsonpath.paths import Filter
from jsondrop.jsontext.jsonpath.queries import Call, Query, Segment, compile_test, keys_of
from jsondrop.jsontext.lookup import Lookup
from jsondrop.jsontext.picker import MISSING, Column, as_lines
from jsondrop.jsontext.values import NULL, Location, Value, exact

_Columns: TypeAlias = Callable[[Location], list[bytes]]
_Test: TypeAlias = Callable[[_Columns, Budget, type[Lookup]], list[bool]]

_NOTHING = b""
_SIGNS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
_decode_floats = msgspec.json.Decoder(float | None).decode_lines
_decode_numbers = msgspec.json.Decoder(float_hook=Decimal).decode_lines


class ColumnTest:
    def __init__(self, term: object) -> None:
        """In `term`, `$` stands for the same as `@`."""
        self.locations: list[Location] = []
        """What must be picked for `of_columns`."""
        self._of_columns = self._compiled(term)

    def of_columns(self, columns: _Columns, budget: Budget, lookup: type[Lookup] = Lookup) -> list[bool]:
        """Takes what `hashable` gives. Raises Fault or TooMuch, though a test might not for any one text."""
        return self._of_columns(columns, budget, lookup)

    def _compiled(self, term: Any) -> _Test:
        match term:
            case Call("!", [inner]):
                negated = self._compiled(inner)
                return lambda *given: list(map(operator.not_, negated(*given)))
            case Call("&&" | "||" as word, [left, right]):
                one, other = self._compiled(left), self._compiled(right)
                join = operator.and_ if word == "&&" else operator.or_
                return lambda *given: list(map(join, one(*given), other(*given)))
        read = list(dict.fromkeys(keys_of(query.segments) or () for query in _queries(term)))
        if not read or () in read:
            return self._of_one((), term, term)
        if len(read) == 1:
            return self._of_one(read[0], term, _with_queries(term, lambda _: []))
        self.locations += read
        names = {location: str(at) for at, location in enumerate(read)}
        test = compile_test(_with_queries(term, lambda keys: [Segment(False, [names[keys]])]))

        def of_several(columns: _Columns, budget: Budget, lookup: type[Lookup]) -> list[bool]:
            rows, results = list(zip(*map(columns, read), strict=True)), {}
            for row in set(rows):
                value: Value = {n: Raw(text) for n, text in zip(names.values(), row, strict=True) if text}
                results[row] = bool(test(value, lookup(value, budget)))
            return list(map(results.__getitem__, rows))

        return of_several

    def _of_one(self, location: Location, term: object, on_itself: object) -> _Test:
        self.locations.append(location)
        whole, test = compile_test(term), compile_test(on_itself)

        def of_columns(columns: _Columns, budget: Budget, lookup: type[Lookup]) -> list[bool]:
            rough = _compared_as_floats(on_itself, texts := columns(location))
            distinct = set(compress(texts, map(operator.is_, rough, repeat(None))) if rough else texts)
            results = _compared(on_itself, distinct)
            for text in distinct.difference(results):
                value = Raw(text) if text else NULL  # no path finds anything in null
                results[text] = bool((test if text else whole)(value, lookup(value, budget)))
            return list(map(results.get, texts, rough or repeat(False)))

        return of_columns


class ColumnFilter(Filter, ColumnTest):
    def __init__(self, text: str, setting: str, nulls_are_missing: bool = False) -> None:
        """With `nulls_are_missing`, `@.name` alone is false for null. Raises ConfigError."""
        Filter.__init__(self, text, setting)
        if nulls_are_missing:
            self._term = _with_nulls_missing(self._term)
            self.test = compile_test(self._term)
        ColumnTest.__init__(self, self._term)


def _with_nulls_missing(term: Any) -> Any:
    match term:
        case Call("!" | "&&" | "||" as word, tests):
            return Call(word, list(map(_with_nulls_missing, tests)))
        case Query(_, [_] as segments) if keys_of(segments):
            return Call("&&", [term, Call("!=", [term, None])])
    return term


def hashable(picked: Mapping[Location, Column]) -> _Columns:
    """Gives a location's texts as bytes, which are empty where there is nothing."""
    known: dict[Location, list[bytes]] = {}

    def columns(location: Location) -> list[bytes]:
        if location not in known:
            column = picked[location]
            texts = as_lines(column).split(b"\n")[:-1]
            if MISSING in texts:
                texts = [_NOTHING if found is MISSING else t for found, t in zip(column, texts, strict=True)]
            known[location] = texts
        return known[location]

    return columns


def _compared_as_floats(term: object, texts: list[bytes]) -> list[Any] | None:
    """Rounding keeps the order of numbers. So only a tie or a null is left open, as None."""
    match term:
        case Call("<" | ">" | "<=" | ">=" as sign, [Query(_, []), Decimal() as literal]):
            compare, bound = _SIGNS[sign], float(literal)
            with suppress(msgspec.DecodeError):
                numbers = _decode_floats(as_lines(texts if all(texts) else [t or MISSING for t in texts]))
                return [
                    None if number is None or number == bound else compare(number, bound)
                    for number in numbers
                ]
    return None


def _compared(term: object, texts: set[bytes]) -> dict[bytes, bool]:
    """The results that need no more than Python's operator: for values of the literal's own kind."""
    operands: Iterable[Any]
    match term:
        case Query(_, []):
            return dict.fromkeys(texts - {_NOTHING}, True)
        case Call(sign, [Query(_, []), Decimal() as literal]) if sign in _SIGNS:
            alike = [text for text in texts if b"-" < text < b":"]
            try:
                operands = _decode_numbers(as_lines(alike))
            except (ValueError, ArithmeticError):  # a huge one
                operands = map(exact, map(bytes.decode, alike))
        case Call(sign, [Query(_, []), str() as literal]) if sign in _SIGNS:
            alike = [text for text in texts if b'"' < text < b"#" and ord("\\") not in text]
            operands = (text[1:-1].decode() for text in alike)
        case _:
            return {}
    return dict(zip(alike, map(_SIGNS[sign], operands, repeat(literal)), strict=True))


def _queries(term: object) -> Iterator[Query]:
    if isinstance(term, Query):
        yield term
    elif isinstance(term, Call):
        for argument in term.arguments:
            yield from _queries(argument)


def _with_queries(term: object, segments_for: Callable[[Location], list[Segment]]) -> object:
    if isinstance(term, Call):
        return Call(term.name, [_with_queries(argument, segments_for) for argument in term.arguments])
    return Query(False, segments_for(keys_of(term.segments) or ())) if isinstance(term, Query) else term
