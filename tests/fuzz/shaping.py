"""Random feeds on varied records, through the whole engine.

The faster ways give the messages, errors and warnings of the plain ones, and what a feed masks or excludes
appears nowhere but in the text of a rejected record.
"""

import json
import re
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

from pydantic import ValidationError

from jsondrop.encode.encoder import Encoder
from jsondrop.model.errors import ConfigError
from jsondrop.model.messages import MessageBatch
from jsondrop.pipeline.engine import Reject
from jsondrop.transform import transformer
from jsondrop.transform.batch import wide
from jsondrop.transform.drift.learner import BaselineLearner
from jsondrop.transform.layouts import step as layouts
from tests.expression.harness import random_expression
from tests.parser.documents import damaged
from tests.pipeline.harness import engine_for, feed_of
from tests.transform import test_quick_ways as moved
from tests.transform.fields import test_columns as typed
from tests.transform.fields import test_time_columns as times

SHRINKS = ("records", "feed")

_TOKENS = re.compile(r'"(?:[^"\\]|\\.)*"|[^",:\[\]{}]+|.', re.DOTALL)
_STEP = re.compile(r"\.\.|\[\*\]|\*|\[\d+\]|\['[^']*'\]|\w+|[$.]")
_SECRET_TEXT, _SECRET_NUMBER = "QZQ", "707070707070"
_IN_MESSAGE = ["a", "b", "x", "c.a", "c_a", "p1a", "p0a", "l[0].a", "day", "absent"]
_ADVICE_FROM_ONE = re.compile(
    r"message=.((?:headers\.|tombstone:).*? in this file|no path in fields).*?(?=, path=|$)"
)
_SCHEMAS = [
    {"type": "object"},
    {"required": ["a"], "properties": {"a": {"type": ["integer", "string"], "maxLength": 3, "minimum": 1}}},
    {"properties": {"b": {"enum": [1, 2, "x", None, 1.5]}, "c": {"$ref": "#"}}},
    {"properties": {"l": {"items": {"type": "object", "required": ["a"]}, "maxItems": 2}}},
    {"additionalProperties": {"not": {"type": "null"}}, "propertyNames": {"pattern": "^[^,]*$"}},
    {
        "properties": {
            "a": {"type": "number", "multipleOf": 0.5},
            "b": {"const": 2},
            "l": {"uniqueItems": True},
        }
    },
    {
        "properties": {"a": {"type": "string", "pattern": "^x"}, "c": {}, "l": {}},
        "additionalProperties": False,
    },
]


def make(rng):
    # Of a real size now and then, with no threshold lowered.
    batch, count = rng.choice([(8, 24)] * 30 + [(16, 64)] * 15 + [(40, 160)] * 4 + [(None, 1100)])
    feed, record = rng.choice([_moved, _moved, _moved, _typed])(rng)
    feed |= _output(rng, feed) | _rarer(rng, feed)
    records = [record() for _ in range(count)]
    if rng.random() < 0.1:  # the records to learn the baseline from
        feed["drift"] = [record().encode() for _ in range(rng.choice([1, 5]))]
    if "decode" in feed:
        records = [_exported(text, feed["decode"]) for text in records]
    records = [text.encode() for text in records]
    if not _hidden_paths(feed) and rng.random() < 0.1:
        records = [damaged(rng, text) if rng.random() < 0.05 else text for text in records]
    return {"feed": feed, "records": records, "batch": batch, "spaced": rng.random() < 0.1}


def _moved(rng):
    feed, layouts = (
        moved.random_feed(rng),
        [moved.random_layout(rng, 2) for _ in range(rng.choice([1, 1, 2, 5]))],
    )
    if rng.random() < 0.2:
        layouts = [layout | {f"w{n}": None for n in range(rng.choice([5, 40, 80]))} for layout in layouts]
    optional = set(rng.sample([*moved.NAMES, "w1", "w4", "w39"], rng.choice([0, 0, 1, 3, 9])))
    odd, reordered, absent = rng.choice([0, 0, 0.002, 0.01, 0.1]), rng.choice([0, 0, 0.02, 1]), rng.random()

    def varied(layout):
        """Some members are missing, and some containers are plain values."""
        if isinstance(layout, list):
            return [varied(layout[0])]
        return layout and {
            name: None if name in optional and rng.random() < 0.1 else varied(inner)
            for at, (name, inner) in enumerate(layout.items())
            if name not in optional or rng.random() > absent or (at < 2 and (odd or reordered))
        }

    return feed, lambda: moved.random_text(rng, varied(rng.choice(layouts)), odd, reordered)


def _typed(rng):
    kinds = {name: rng.choice(list(typed.USUAL)) for name in "ab"} | {"odd": rng.choice([0, 0.02, 0.2])}
    feed, spelling = typed.random_feed(rng, kinds), rng.choice(times.FORMATS)
    at = {"path": "t", "format": spelling, "timezone": rng.choice(["UTC", "Europe/Paris"])}
    if "fields" not in feed:
        feed["timestamp"] = at
    elif rng.random() < 0.4:
        feed["fields"]["t"] = at | {"type": rng.choice(["timestamp", "timestamp", "date"])}
    if "fields" in feed and rng.random() < 0.3:
        feed["fields"]["x"] = {"expr": random_expression(rng, 2), "type": rng.choice(["json", "string"])}
    if "fields" in feed and rng.random() < 0.2:
        feed["fields"] = {f"f{n}": spec for n, spec in enumerate(feed["fields"].values())}
        feed["value"] = rng.choice(["avro", "avro", "json_schema"])
    if rng.random() < 0.3:
        feed["mask"] = {
            rng.choice(["hash", "hide"]): rng.sample([*moved.NAMED, *moved.SEARCHES], 2),
            "key": "k",
        }

    def record():
        others = typed.random_object(rng, kinds, 2)[1:-1]
        return f'{{{others}{"," * bool(others)}"t":{times.spelled(rng, spelling).decode()}}}'

    return feed, record


def _output(rng, feed):
    """Mostly it reads what the feed's messages have."""
    names, level = [], feed
    while level:
        names += [f"['{level.get('prefix', '')}{name}']" for name in level.get("fields", ())]
        level = level.get("explode")
    path, other, tested = rng.choices(names * 9 + _IN_MESSAGE if names else _IN_MESSAGE + ["a", "b"] * 9, k=3)
    test = rng.choice(["_", "!_", "_ == null", "_ > 1", "_ != @.a"]).replace(
        "_", f"@.{tested}".replace(".[", "[")
    )
    settings = [
        {"key": rng.choice([path, path, [path, other]])},
        {"headers": {"h": other, "i": path}},
        {"key": path, "tombstone": rng.choice([test, test, rng.choice(moved.FILTERS)])},
        {"timestamp": {"path": path, "format": "epoch_s"}} if rng.random() < 0.3 else {},
        {"schema": rng.choice(_SCHEMAS)},
    ]
    return {name: value for each in settings if rng.random() < 0.15 for name, value in each.items()}


def _rarer(rng, feed):
    def route(number):
        own = rng.choice([{}, {}, {"flatten": True}, moved.random_level(rng, 1)])
        return {"where": rng.choice(moved.FILTERS), "topic": f"t{number}"} | own | _output(rng, feed | own)

    settings = [
        {"routes": [route(number) for number in range(rng.randint(1, 3))]},
        {"context": {rng.choice(["day", "day", "x", "b"]): rng.choice(["$.b", "$.day", {"file": "name"}])}},
        {"limits": {"max_message_bytes": rng.choice([200, 300, 1000])}},
        {"decode": rng.choice(["dynamodb", "mongodb"])},
        {"exclude": rng.sample([*moved.NAMED, *moved.SEARCHES, "w1", "w39"], 2)},
    ]
    return {name: value for each in settings if rng.random() < 0.08 for name, value in each.items()}


def _walk(text):
    """Each token, with the place of the value that it is or starts. Names and punctuation have none."""
    place, tokens = [], _TOKENS.findall(text)
    for token, following in zip(tokens, [*tokens[1:], ""], strict=True):
        if following == ":":
            place[-1] = json.loads(token)
        elif token == "," and isinstance(place[-1], int):
            place[-1] += 1
        elif token in "]}":
            place.pop()
        yield token, None if following == ":" or token in ",:]}" else tuple(place)
        if token in "[{":
            place.append(0 if token == "[" else "")


def _exported(text, database):
    def wrapped(token, place):
        if token in "[]{}" and database == "dynamodb":
            return {"[": '{"L":[', "{": '{"M":{'}.get(token, token + "}")
        if place is None or token in "[{":
            return token
        if database == "mongodb":
            return f'{{"$numberDecimal":"{token}"}}' if token[0] in "-0123456789" else token
        kinds = {'"': f'"S":{token}', "t": '"BOOL":true', "f": '"BOOL":false', "n": '"NULL":true'}
        return "{" + kinds.get(token[0], f'"N":"{token}"') + "}"

    result = "".join(wrapped(*each) for each in _walk(text))
    return '{"Item"' + result[4:] if result.startswith('{"M"') else result


def _hidden_paths(feed):
    given = [feed.get("exclude", []), *(feed.get("mask", {}).get(way, []) for way in ("hash", "hide"))]
    return [path for paths in given for path in ([paths] if isinstance(paths, str) else paths)]


def _pattern(path):
    """For places as `_with_secrets` spells them. It shares no code with the product, and knows no filter."""
    if "".join(steps := _STEP.findall(path)) != path:
        return "(?!)"
    special = {"..": "(/[^/]*)*", "*": "/[^/]*", "[*]": "/[^/]*", "$": "", ".": ""}
    names = (
        f"#{step[1:-1]}" if step[1:-1].isdigit() and step[0] == "[" else step.strip("[']") for step in steps
    )
    return "".join(special.get(step, f"/{re.escape(name)}") for step, name in zip(steps, names, strict=True))


def _with_secrets(records, feed):
    """Each text and number that the feed hides becomes one that can be sought."""
    if not (paths := _hidden_paths(feed)) or "decode" in feed:
        return records
    is_hidden = re.compile(f"({'|'.join(map(_pattern, paths))})(/|$)").match

    def replaced(token, place):
        if place is None or token[0] not in '"-0123456789' or token.startswith(('"{', '"[')):
            return token
        if not is_hidden("".join(f"/#{key}" if isinstance(key, int) else f"/{key}" for key in place)):
            return token
        if token == '"y"':
            return f'{{"{_SECRET_TEXT}":{_SECRET_NUMBER}}}'
        return f'"{_SECRET_TEXT}"' if token[0] == '"' else _SECRET_NUMBER

    return ["".join(replaced(*each) for each in _walk(record.decode())).encode() for record in records]


def _compiled(feed):
    with tempfile.TemporaryDirectory() as folder:

        def with_schema_file(settings, name):
            if "schema" not in settings:
                return settings
            (path := Path(folder, name)).write_text(json.dumps(settings["schema"]))
            return settings | {"schema": str(path)}

        if "drift" in feed:
            learner = BaselineLearner(feed_of({"exclude": feed.get("exclude", [])}).settings, None)
            learner.add(feed["drift"])
            (baseline := Path(folder, "baseline")).write_text(learner.text)
            feed = feed | {"drift": {"baseline": str(baseline)}}
        routes = [with_schema_file(route, route["topic"]) for route in feed.get("routes", ())]
        return feed_of(with_schema_file(feed, "own") | {"routes": routes, "partial_load": True})


@contextmanager
def _small_batches(size):
    """The faster ways wait for no amount of data."""
    with ExitStack() as patches:
        if size:
            patches.enter_context(patch.object(transformer, "BATCH_RECORDS", size))
            if size == 8:
                patches.enter_context(patch.object(layouts, "SAMPLES", 2))
                patches.enter_context(patch.object(wide, "LEAST_MEMBERS", 5))
                patches.enter_context(patch.object(wide, "MEMBERS_FOR_A_READ_ONE", 0))
            for name, module in list(sys.modules.items()):
                if name.startswith("jsondrop.") and hasattr(module, "LEAST_BYTES"):
                    patches.enter_context(patch.object(module, "LEAST_BYTES", 0))
        yield


@contextmanager
def _only_the_plain_ways():
    with (
        patch.object(transformer.Transformer, "_by_batch", lambda *_: None),
        patch.object(Encoder, "_as_they_are", lambda *_: None),
    ):
        yield


def _outcome(feed, data):
    """Each message and rejected record in order, however they were batched, and the tally."""
    engine, found = engine_for(data, feed), []
    for output in engine.run([data]):
        if isinstance(output, MessageBatch):
            ids = output.ids or [b"%d" % (output.first + at) for at in range(output.count)]
            columns = {"id": ids, "json": output.lines.split(b"\n")[:-1], **output.columns}
            found += [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        elif isinstance(output, Reject):
            found += map(json.loads, output.lines.splitlines())
    return found, engine.tally


def _told(tally):
    """Less the advice that is drawn from one record, since each way may come to another one first."""
    return [_ADVICE_FROM_ONE.sub(r"\1", repr(item)) for item in vars(tally).items()]


def _agreed_outcome(feed, data, batch):
    with _small_batches(batch):
        quick, tally = _outcome(feed, data)
    with _only_the_plain_ways():
        plain, plain_tally = _outcome(feed, data)
    if tally.bad and tally.warnings != plain_tally.warnings:
        # The plain way looks into a bad record only up to its fault, so the good ones are tried alone.
        bad, plain_tally.warnings = {each.get("line") for each in quick}, tally.warnings
        good = b"\n".join(line for number, line in enumerate(data.splitlines(), 1) if number not in bad)
        if len(good) < len(data.rstrip()):
            _agreed_outcome(feed, good, batch)
    for one, other in zip([*quick, *_told(tally)], [*plain, *_told(plain_tally)], strict=False):
        assert one == other, f"\nfast:  {one}\nplain: {other}"
    return quick, tally


def check(feed, records, batch, spaced):
    try:
        compiled = _compiled(feed)
    except (ConfigError, ValidationError):
        return "invalid feeds"
    data = b"\n".join(_with_secrets(records, feed))
    if spaced:
        data = re.sub(rb'("(?:[^"\\]|\\.)*")|([,:])', lambda token: token[1] or token[2] + b" ", data)
    quick, tally = _agreed_outcome(compiled, data, batch)
    for each in quick:
        each.pop("text", None)
        assert isinstance(json.loads(each.get("json", "{}"), parse_int=str), dict | None), each
    if _hidden_paths(feed):
        for shown in map(str, [*quick, tally]):
            assert _SECRET_TEXT not in shown and _SECRET_NUMBER not in shown, f"a leak: {shown}"
    return "with messages" if tally.messages else "with no message"
