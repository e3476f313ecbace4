"""`schema`: checks each row against a JSON Schema, with exact numbers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property, partial
from itertools import compress, count
from operator import not_
from typing import Any
from urllib.parse import urljoin

import msgspec
from msgspec import Raw

from jsondrop.jsontext import (
    CONFIGURED_BYTES,
    NOT_LINEAR,
    Column,
    Fault,
    Value,
    as_lines,
    encodable,
    exact_decoder,
    loses_no_member,
    render,
    shown,
    sizes_of,
    spell_path,
    take,
)
from jsondrop.model import ConfigError
from jsondrop.transform.batch.backoff import LEAST_BYTES
from jsondrop.transform.rows import MOST_BYTES, RowBatch
from jsondrop.transform.scope import Scope
from jsondrop.transform.step import Step
from jsondrop.transform.steps.schema_type import Decode, Test, typed_decoder

_LONGEST_CAUSE = 200
_MOST_READINGS = 16
_BYTES_AT_ONCE = 16 * 1024
"""So few stay in the cache when decoded, and are gone before the garbage collector looks."""
_BYTES_FOR_A_TYPE = 16 * 1024 * 1024
"""Then it is made anew, as the order of the names may have changed."""
_SCHEMA_BYTES = 2048
"""Both waits grow by each so many, since a larger type takes longer to make."""
_SAMPLES = 4
_SAMPLE_BYTES = 256 * 1024
_SEE_EVERY_DIGIT = ("Decimal(", "multipleOf", "uniqueItems")
_NO_BASE = "https://schema.invalid/"


class CheckSchema(Step):
    def __init__(self, text: str, max_message_bytes: int, references: Mapping[str, str] = {}) -> None:
        """`references` gives the text of each other schema that a `$ref` may name."""
        import jsonschema_rs  # slow to load

        self._largest = max_message_bytes
        self._failure = jsonschema_rs.ValidationError
        try:
            schema = _decoder(dict)(text)
            others = [(name, _decoder(dict)(other)) for name, other in references.items()]
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"schema: the file is not valid JSON: {error}") from None
        if not isinstance(schema, dict | bool):
            raise ConfigError("schema: the file holds no JSON Schema; expected an object")
        needs_digits = any(word in repr((schema, others)) for word in _SEE_EVERY_DIGIT)
        self._decode_lines = msgspec.json.Decoder(
            float_hook=Decimal if needs_digits else _number
        ).decode_lines
        self._refusal: str | None = None
        linear = jsonschema_rs.RegexOptions(CONFIGURED_BYTES)
        self._validator_for = partial(jsonschema_rs.validator_for, offline=True, pattern_options=linear)
        self._tests: dict[str, Test] = {}
        self._new_type = partial(typed_decoder, schema, self._test_for)
        self._typed: Decode | None = None
        self._size = 1 + len(text) // _SCHEMA_BYTES
        self._bytes_to_wait = LEAST_BYTES * self._size
        validator = partial(jsonschema_rs.validator_for, schema, offline=True, mask="the value")
        try:
            if others:
                base = str(schema.get("$id", _NO_BASE)) if isinstance(schema, dict) else _NO_BASE
                known = jsonschema_rs.Registry([(urljoin(base, name), other) for name, other in others])
                validator = partial(validator, registry=known, base_uri=base)
            try:
                self._validator = validator(pattern_options=linear)
            except jsonschema_rs.ValidationError as error:
                # A file that 0.1.0 began may need backtracking. `check` keeps new configs off it.
                self._validator = validator()
                place = spell_path(error.instance_path)
                self._refusal = f"schema: the pattern at {place} {NOT_LINEAR}, joined by allOf and not"
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            cause = str(error).partition("\n")[0]
            if place := spell_path(getattr(error, "instance_path", ()))[1:]:
                raise ConfigError(f"schema: the file is no valid JSON Schema at ${place}: {cause}") from None
            raise ConfigError(f"schema: {cause} (a $ref must point into the same file)") from None

    def check(self) -> None:
        if self._refusal:
            raise ConfigError(self._refusal)

    def by_record(self, value: Value, scope: Scope) -> tuple[Value]:
        if len(text := render(value)) <= self._largest:  # a larger one is refused in any case
            self.validate(text.decode())
        return (Raw(text),)

    def by_batch(self, rows: RowBatch, scope: Scope) -> None:
        for at in self.failing(rows.texts):
            rows.doubtful.setdefault(rows.owners[at])

    def failing(self, texts: Column) -> list[int]:
        """The indexes of all that do not pass, and of any that are too large to be tried in a batch."""
        if (size := sum(sizes_of(texts))) > MOST_BYTES:
            return list(range(len(texts)))
        self._bytes_to_wait -= size
        if self._bytes_to_wait < 0:
            self._typed = self._new_type(_samples(texts))
            self._bytes_to_wait = _BYTES_FOR_A_TYPE * min(self._size, 8)
        if not (typed := self._typed):
            return self._failing(texts)
        refused = _refused(typed, texts)
        if len(refused) > _SAMPLES + len(texts) // 3:
            self._typed = None
        return list(take(refused, self._failing(take(texts, refused))))

    def _failing(self, texts: Column) -> list[int]:
        step = 1 + _BYTES_AT_ONCE * len(texts) // (sum(sizes_of(texts)) + 1)
        doubts = (at + n for at in range(0, len(texts), step) for n in self._doubts(texts[at : at + step]))
        return [at for at in doubts if not self._passes(texts[at])]

    def _doubts(self, texts: Column) -> Sequence[int]:
        lines = as_lines(texts)
        # Half a surrogate pair, a huge number, or deep nesting.
        with suppress(ValueError, ArithmeticError, RecursionError):
            if loses_no_member(lines, _encode_lines(values := self._decode_lines(lines))):
                return list(compress(count(), map(not_, map(self._validator.is_valid, values))))
        return range(len(texts))

    def _passes(self, text: bytes | Raw) -> bool:
        try:
            self.validate(str(text, "utf-8"))
        except Fault:
            return False
        return True

    def validate(self, message: str) -> None:
        """Raises Fault."""
        which = ""
        try:
            try:
                self._validator.validate(_decode(message))
            except (_Repeated, UnicodeEncodeError):
                for reading in reversed(self._readings_of(message)):
                    self._validator.validate(reading)
                    which = " (in an earlier value of a repeated name)"
        except self._failure as error:
            place = spell_path(error.instance_path)[1:]
            cause = error.message[:_LONGEST_CAUSE]
            raise Fault(
                "schema", f"the message fails the schema at ${shown(place)}{which}: {cause}"
            ) from None
        except ValueError:
            raise Fault(
                "schema", "the message fails the schema, and is nested too deep to say where"
            ) from None

    def _readings_of(self, message: str) -> list[Any]:
        try:
            return _readings(_decode_pairs(message))
        except Fault:  # too many, but a type checks any number of them, as it does by batch
            if self._plain_type and not _refused(self._plain_type, [message]):
                return []
            raise

    def _test_for(self, part: dict[str, Any]) -> Test:
        if (key := repr(part)) not in self._tests:
            self._tests[key] = self._validator_for(part).is_valid
        return self._tests[key]

    @cached_property
    def _plain_type(self) -> Decode | None:
        return self._new_type([])


def _samples(texts: Column) -> list[Any]:
    chosen = texts[:: 1 + len(texts) // _SAMPLES]
    with suppress(ValueError, RecursionError):
        return [msgspec.json.decode(text) for text in chosen if len(text) <= _SAMPLE_BYTES]
    return []


def _refused(typed: Decode, texts: Column) -> list[int]:
    # Each value is dropped at once, so the garbage collector never runs.
    kinds: list[type | None] = []
    rest = map(type, map(typed, texts))
    while len(kinds) < len(texts):
        try:
            kinds.extend(rest)
        except (msgspec.DecodeError, RecursionError):
            kinds.append(None)
    return list(compress(count(), map(not_, kinds)))


def _integer(text: str) -> int | Decimal:
    return int(text) if len(text) < 100 else Decimal(text)  # int() takes quadratic time


def _number(text: str) -> float | Decimal:
    """A float is checked four times faster. Unless it is whole, it lies between the same two integers."""
    return number if (number := float(text)) % 1 > 0 else Decimal(text)


class _Repeated(Exception):
    """An object holds a name twice."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(inside := dict(pairs)) < len(pairs):
        raise _Repeated
    return inside


_decoder = partial(exact_decoder, _integer)
_decode, _decode_pairs = _decoder(_object), _decoder(tuple)
_encode_lines = msgspec.json.Encoder(decimal_format="number").encode_lines


def _readings(value: Any) -> list[Any]:
    """Ways to read a value whose objects are tuples of pairs. Together they hold every repeated value.

    The first has every first value, and the last every last. Raises Fault.
    """
    if not isinstance(value, tuple | list):
        return [encodable(value) if isinstance(value, str) else value]
    choices: dict[Any, list[Any]] = {}
    for key, item in value if isinstance(value, tuple) else enumerate(value):
        choices.setdefault(encodable(key) if isinstance(key, str) else key, []).extend(_readings(item))
    if (most := max(map(len, choices.values()), default=1)) > _MOST_READINGS:
        raise Fault("schema", f"the message repeats a name over {_MOST_READINGS} times, too often to check")
    readings = [{key: each[min(nth, len(each) - 1)] for key, each in choices.items()} for nth in range(most)]
    return readings if isinstance(value, tuple) else [list(reading.values()) for reading in readings]
