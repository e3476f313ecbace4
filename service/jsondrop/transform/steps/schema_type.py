"""A JSON Schema as a msgspec type, which checks a text as it decodes it and skips what no keyword reads.

The type accepts only what the schema does, but not all of that: it refuses `1.0` as an integer, and a
fraction that rounds to its bound. Each keyword here judges a member apart from the others, and msgspec
decodes every value of a repeated name. So an accepted text is valid whichever of those a consumer reads.
"""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import reduce
from itertools import chain, pairwise
from operator import or_
from types import NoneType
from typing import Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import NODEFAULT, Meta, Raw

from jsondrop.jsontext import columns_of, exact, fits_a_struct
from jsondrop.transform.layout import DEEPEST, MOST_PLACES, slot

Decode = Callable[[Any], object]
Test = Callable[[Any], bool]

_ANNOTATIONS = {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"}
_ANNOTATIONS |= {"$comment", "$defs", "definitions"}
_KEYWORDS = {"type", "properties", "required", "additionalProperties", "items", "minItems", "maxItems"}
_KEYWORDS |= {"minLength", "maxLength", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
_KINDS = ("null", "boolean", "string", "number", "array", "object")
_LISTED_KINDS = {str: {"string"}, int: {"integer", "number"}, NoneType: {"null"}}
_DRAFT = re.compile(r"https?://json-schema\.org/.*|")
_FORMAT_IS_ANNOTATION = re.compile(r"https://json-schema\.org/draft/(2019-09|2020-12)/schema|")
_DEFINITION = re.compile(r"#/(\$defs|definitions)/([\w.-]+)")
_FARTHEST = 2**62
_FEW_NAMES = 16
_MOST_SEARCHED = 24
"""Names that a Struct may pass over, on average, to find one. Beyond it, a dict is faster."""
_MOST_CALLS = 64
_PLACES_FOR_A_CALL = 4
"""A call of the validator costs what the type saves on so many values."""


class _NoType(Exception):
    """None would serve this schema, or none would be faster."""


class _Inexpressible(Exception):
    """msgspec cannot check this subschema by itself."""


class _Tested:
    """Stands for a value that the validator judges."""

    test: ClassVar[Test]
    passed: ClassVar["_Tested"]


def _tested(kind: Any, value: Any) -> Any:
    """An object is never judged so, since it has lost the earlier values of a repeated name."""
    if type(value) is dict or (type(value) is list and not {dict, list}.isdisjoint(map(type, value))):
        raise ValueError
    if not kind.test(value):
        raise ValueError
    return kind.passed


def typed_decoder(schema: Any, test_for: Callable[[Any], Test], samples: list[Any]) -> Decode | None:
    """It raises DecodeError or RecursionError for a text that it cannot vouch for.

    The decoded `samples` give the order of the names. With them, a type that would not be faster is not made.
    Whichever they are, a type that is made accepts the same texts.
    """
    if not (isinstance(schema, dict) and _DRAFT.fullmatch(schema.get("$schema", ""))):
        return None
    builder = _Builder(schema)
    rules = {name: rule for name, rule in schema.items() if name not in ("$schema", "$id", "id")}
    try:
        root = builder.type_of(rules, samples, 0)
        if samples and builder.calls * _PLACES_FOR_A_CALL > builder.places:
            return None
        for kind, part in builder.tested:
            kind.test, kind.passed = staticmethod(test_for(part)), kind()
        return msgspec.json.Decoder(root, dec_hook=_tested, float_hook=exact).decode
    except (_NoType, LookupError, TypeError, ValueError):  # also a part that either library refuses by itself
        return None


class _Builder:
    def __init__(self, root: dict[str, Any]) -> None:
        self.places = self.calls = 0
        self.tested: list[tuple[Any, dict[str, Any]]] = []
        """Each kind of value that is left to the validator, with its subschema."""
        self._root = root
        self._draft = {"$schema": root["$schema"]} if "$schema" in root else {}
        self._ignored = _ANNOTATIONS
        if _FORMAT_IS_ANNOTATION.fullmatch(root.get("$schema", "")):
            self._ignored = _ANNOTATIONS | {"format"}

    def type_of(self, schema: Any, samples: list[Any], depth: int) -> Any:
        self.places += 1
        if depth > DEEPEST or self.places > MOST_PLACES or self.calls > _MOST_CALLS:
            raise _NoType
        rules = {"not": {}} if schema is False else {} if schema is True else schema
        rules = {k: v for k, v in rules.items() if not (k in self._ignored or k.startswith("x-"))}
        with suppress(_Inexpressible):
            return self._expressed(rules, samples, depth + 1) if rules else Raw
        # Apart from its file, a subschema may refer to nothing.
        if not depth or re.search(r"'\$(ref|dynamicRef|recursiveRef|schema)'", repr(rules)):
            raise _NoType
        self.calls += 1
        self.tested.append((kind := type("Tested", (_Tested,), {}), self._draft | rules))
        return kind

    def _expressed(self, rules: dict[str, Any], samples: list[Any], depth: int) -> Any:
        kinds = rules.get("type", _KINDS)
        kinds = {kinds} if isinstance(kinds, str) else set(kinds)
        if rules.keys() == {"$ref"} and (found := _DEFINITION.fullmatch(rules["$ref"])):
            return self.type_of(self._root[found[1]][found[2]], samples, depth)
        if rules.keys() == {"anyOf"}:
            return self._nullable(rules["anyOf"], samples, depth)
        if rules.keys() - {"type"} in ({"enum"}, {"const"}):
            return _one_of(rules["enum"] if "enum" in rules else [rules["const"]], kinds)
        if not rules.keys() <= _KEYWORDS:
            raise _Inexpressible
        choices: list[Any] = [NoneType] * ("null" in kinds) + [bool] * ("boolean" in kinds)
        if "string" in kinds:
            choices.append(_sized(str, rules, "minLength", "maxLength"))
        if kinds & {"integer", "number"}:
            choices += _numbers(rules)[: 2 if "number" in kinds else 1]
        if "array" in kinds:
            choices.append(_sized(self._array(rules, samples, depth), rules, "minItems", "maxItems"))
        if "object" in kinds:
            choices.append(self._object(rules, [each for each in samples if type(each) is dict], depth))
        return reduce(or_, choices)

    def _nullable(self, choices: list[Any], samples: list[Any], depth: int) -> Any:
        if len(choices) != 2 or len(others := [each for each in choices if each != {"type": "null"}]) != 1:
            raise _Inexpressible
        kind = self.type_of(others[0], samples, depth)
        return kind if kind is Raw else kind | None

    def _array(self, rules: dict[str, Any], samples: list[Any], depth: int) -> Any:
        if isinstance(items := rules.get("items", True), list):
            raise _Inexpressible
        elements = list(chain.from_iterable(each[:2] for each in samples if type(each) is list))
        if _is_tested(kind := self.type_of(items, elements, depth)):  # one call for the array is faster
            self.calls -= 1
            raise _Inexpressible
        return list[kind]  # type: ignore[valid-type]

    def _object(self, rules: dict[str, Any], samples: list[dict[str, Any]], depth: int) -> Any:
        required, others = set(rules.get("required", ())), rules.get("additionalProperties", True)
        schemas, columns = dict(rules.get("properties", {})), columns_of(samples)
        if not (schemas or required or isinstance(others, bool)):
            kind = self.type_of(others, list(chain.from_iterable(columns.values()))[:_FEW_NAMES], depth)
            self.calls += _FEW_NAMES * _is_tested(kind)
            return dict[str, kind]  # type: ignore[valid-type]
        schemas |= dict.fromkeys(sorted(required - schemas.keys()), others)
        if not (isinstance(others, bool) and all(map(fits_a_struct, schemas))):
            raise _Inexpressible
        if len(schemas) > _FEW_NAMES:
            known = (name for name in columns if name in schemas or (others and fits_a_struct(name)))
            schemas = dict.fromkeys(known, True) | schemas
            _refuse_disorder(list(schemas), samples)
        fields = [
            (
                slot(at),
                self.type_of(each, columns.get(name, []), depth),
                NODEFAULT if name in required else None,
            )
            for at, (name, each) in enumerate(schemas.items())
        ]
        rename = {slot(at): name for at, name in enumerate(schemas)}
        return msgspec.defstruct(
            "Checked", fields, rename=rename, kw_only=True, gc=False, forbid_unknown_fields=not others
        )


def _refuse_disorder(names: list[str], samples: list[dict[str, Any]]) -> None:
    """A Struct searches for each name from the last one's place on."""
    places = {name: at for at, name in enumerate(names)}
    ways = ([places[name] for name in sample if name in places] for sample in samples)
    searched = sum((after - before) % len(names) for way in ways for before, after in pairwise(way))
    if searched > _MOST_SEARCHED * sum(map(len, samples)):
        raise _NoType


def _is_tested(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, _Tested)


def _one_of(values: list[Any], kinds: set[str]) -> Any:
    listed = tuple(value for value in values if kinds & _LISTED_KINDS.get(type(value), set()))
    if len(listed) < len(values) or not listed:
        raise _Inexpressible
    if not all(-_FARTHEST < v < _FARTHEST if type(v) is int else fits_a_struct(v or "") for v in listed):
        raise _Inexpressible
    return Literal[listed]


def _sized(kind: Any, rules: dict[str, Any], least: str, most: str) -> Any:
    if least not in rules and most not in rules:
        return kind
    sizes = rules.get(least, 0), rules.get(most, _FARTHEST)
    if not all(type(size) is int and size <= _FARTHEST for size in sizes):
        raise _Inexpressible
    return Annotated[kind, Meta(min_length=sizes[0], max_length=sizes[1])]


def _numbers(rules: dict[str, Any]) -> list[Any]:
    """For integers, then for the rest. Rounding keeps order, so a float within a bound is truly so."""
    bounds = {k: v for k, v in rules.items() if k.lower().endswith(("minimum", "maximum"))}
    if not bounds:
        return [int, float]
    if not all(type(bound) in (int, Decimal) and -_FARTHEST < bound < _FARTHEST for bound in bounds.values()):
        raise _Inexpressible
    least, above = (bounds.get(name, -_FARTHEST) for name in ("minimum", "exclusiveMinimum"))
    most, below = (bounds.get(name, _FARTHEST) for name in ("maximum", "exclusiveMaximum"))
    whole = Meta(
        ge=max(math.ceil(least), math.floor(above) + 1), le=min(math.floor(most), math.ceil(below) - 1)
    )
    rest = Meta(gt=float(max(least, above)), lt=float(min(most, below)))
    return [Annotated[int, whole], Annotated[float, rest]]
