"""The type that is compiled from a schema, held to the validator."""

import json
import random
from collections import Counter

import pytest

from jsondrop.model.errors import ConfigError
from jsondrop.transform.steps import schema as step
from jsondrop.transform.steps import schema_type
from jsondrop.transform.steps.schema import CheckSchema
from tests.transform.harness import shape

DRAFTS = [f"http://json-schema.org/draft-0{number}/schema#" for number in (4, 6, 7)]
DRAFTS += [f"https://json-schema.org/draft/{date}/schema" for date in ("2019-09", "2020-12")]
KINDS = ["null", "boolean", "string", "integer", "number", "array", "object"]
NAMES = ["a", "b", "é", "$ref"]
BOUNDS = ["0", "1", "-1", "0.1", "1.5", "2.0", "1e-400", "9007199254740993", "1e30"]
NUMBERS = [*BOUNDS, "2", "-0", "0.0", "-1e-400", "1.0", "1e0", "1e400", "0.10000000000000000001"]
NUMBERS += ["0.09999999999999999999", "1.49999999999999999999", "9007199254740992", "9007199254740992.5"]
NUMBERS += [str(2**63), str(-(2**63) - 1), str(2**64 + 1), "9" * 5000]
STRINGS = [
    '""',
    '"a"',
    r'"\u0061"',
    '"ab"',
    '"é"',
    '"😀"',
    r'"\ud83d\ude00"',
    r'"\ud83d"',
    '"1"',
    '"2024-01-05"',
]
SCALARS = [*NUMBERS, *STRINGS, "null", "true", "false"]
SHORT = [text for text in SCALARS if len(text) < 30 and text != r'"\ud83d"']


def braced(pairs):
    return "{" + ",".join(f"{name}:{value}" for name, value in pairs) + "}"


def random_schema(rng, depth):
    """As text, so that its numbers keep their digits."""

    def inner():
        return random_schema(rng, depth + 1)

    def some(items, least=1):
        return rng.sample(items, rng.randint(least, 3))

    if depth > 2 or (depth and rng.random() < 0.1):
        return rng.choice(["true", "false", "{}", '{"type":"integer"}', '{"type":"string"}'])
    if depth and rng.random() < 0.3:
        listed = ",".join(some(['"a"', '"é"', "1", "2", "null", rng.choice(SHORT)]))
        choices = [f'"enum":[{listed}]', f'"type":"{rng.choice(KINDS)}","enum":[{listed}]']
        choices += [f'"const":{rng.choice(SHORT)}', '"$ref":"#/definitions/d"']
        choices += [f'"anyOf":[{inner()},{{"type":"null"}}]', f'"oneOf":[{inner()},{inner()}]']
        return "{" + rng.choice(choices) + "}"
    bound = rng.choice(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"])
    makers = {
        "properties": (0.3 if depth else 1, lambda: braced((f'"{n}"', inner()) for n in some(NAMES))),
        "type": (0.5 if depth else 0, lambda: json.dumps(rng.choice([rng.choice(KINDS), some(KINDS)]))),
        "required": (0.2, lambda: json.dumps(rng.sample(NAMES, 1))),
        "additionalProperties": (0.25, lambda: rng.choice(["false", inner()])),
        "items": (0.3, lambda: rng.choice([inner()] * 9 + [f"[{inner()}]"])),
        bound: (0.5, lambda: rng.choice(BOUNDS)),
        "maximum": (0.1, lambda: rng.choice(BOUNDS)),
        rng.choice(["minLength", "maxLength", "minItems", "maxItems"]): (0.5, lambda: rng.choice("012")),
        "format": (0.1, lambda: '"date"'),
        "pattern": (0.05 * depth, lambda: '"^a"'),
        "multipleOf": (0.05 * depth, lambda: "0.1"),
        "uniqueItems": (0.03 * depth, lambda: "true"),
        "maxProperties": (0.03 * depth, lambda: "1"),
        "definitions": (not depth, inner),
        "$schema": (0 if depth else 0.6, lambda: f'"{rng.choice(DRAFTS)}"'),
    }
    rules = {name: make() for name, (share, make) in makers.items() if rng.random() < share}
    rules |= {} if depth else {"definitions": f'{{"d":{rules["definitions"]}}}'}
    return braced((f'"{name}"', rule) for name, rule in rules.items())


def random_value(rng, depth):
    if not depth or (depth < 3 and rng.random() < 0.15):
        names = rng.choices([*NAMES, r"\u0061"], k=rng.choice([0, 1, 1, 1, 2, 3]))
        return braced((f'"{name}"', random_value(rng, depth + 1)) for name in names)
    if depth < 3 and rng.random() < 0.15:
        return "[" + ",".join(random_value(rng, depth + 1) for _ in range(rng.randint(0, 2))) + "]"
    return rng.choice(SCALARS if rng.random() < 0.05 else SHORT)


@pytest.mark.parametrize("seed", range(2))
def test_the_type_accepts_only_what_the_validator_does(seed, monkeypatch):
    monkeypatch.setattr(schema_type, "_FEW_NAMES", 1)
    monkeypatch.setattr(schema_type, "_PLACES_FOR_A_CALL", 0)
    monkeypatch.setattr(step, "LEAST_BYTES", 0)
    rng, seen = random.Random(seed), Counter()
    for _ in range(150):
        try:
            check = CheckSchema(schema := random_schema(rng, 0), 10**6)
        except ConfigError:  # in its draft, a keyword has another form
            continue
        texts = [random_value(rng, 0).encode() for _ in range(150)]
        failing = [at for at, text in enumerate(texts) if not check._passes(text)]
        assert check.failing(texts) == failing, schema
        if typed := check._new_type(step._samples(texts)):
            refused = step._refused(typed, texts)
            assert [texts[at] for at in failing if at not in refused] == [], schema
            assert refused == step._refused(check._plain_type, texts), schema
            seen.update(types=1, failing=len(failing), accepted=len(texts) - len(refused))
            seen.update(valid=len(texts) - len(failing))
    assert seen["types"] > 50 and seen["failing"] > 2000 and seen["accepted"] > 0.8 * seen["valid"]


ORDER = {
    "type": "object",
    "required": ["id"],
    "properties": {
        "id": {"type": "integer", "minimum": 0},
        "code": {"type": "string", "pattern": "^[A-Z]+$"},
        "note": {"anyOf": [{"type": "string", "maxLength": 9}, {"type": "null"}]},
        "items": {"type": "array", "items": {"$ref": "#/$defs/item"}},
    },
    "$defs": {"item": {"properties": {"size": {"enum": ["S", "M"]}, "price": {"exclusiveMinimum": 0}}}},
}


def test_only_what_the_type_refuses_goes_to_the_validator(monkeypatch):
    tried, plain = [], CheckSchema._doubts
    monkeypatch.setattr(CheckSchema, "_doubts", lambda self, texts: tried.extend(texts) or plain(self, texts))
    order = {"code": "AB", "note": None, "items": [{"size": "S", "price": 1.5}], "other": {"a": "x" * 99}}
    records = [order | {"id": number} for number in (*range(500), 1.0, -1)]
    result = shape(*records, schema=ORDER)
    assert (result.good, [bad.record for bad in result.bad], len(tried)) == (501, [502], 2)


@pytest.mark.parametrize("least_bytes", [0, 10**6], ids=["by the type", "by record"])
def test_a_type_checks_any_number_of_repeats(least_bytes, monkeypatch):
    monkeypatch.setattr(step, "LEAST_BYTES", least_bytes)
    good, bad = (b'{"id":%b,%b"id":1}' % (first, b'"id":1,' * 20) for first in (b"1", b"-1"))
    result = shape(good, bad, schema=ORDER)
    assert (result.lines, result.codes) == ([good.decode()], ["schema"])


def test_no_type_is_made_for_many_names_that_come_in_any_order():
    names, rng = [f"n{number}" for number in range(200)], random.Random(1)
    check = CheckSchema(json.dumps({"properties": {name: {"type": "null"} for name in sorted(names)}}), 10**6)
    assert check._new_type([dict.fromkeys(names)] * 4)
    assert not check._new_type([dict.fromkeys(rng.sample(names, 200)) for _ in range(4)])
