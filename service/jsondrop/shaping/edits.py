"""Changes at the places that a path selects. The value that was given stays as it was."""

import json
import re
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import msgspec
from msgspec import Raw

from jsondrop.shaping.paths import Location, Path
from jsondrop.shaping.values import (
    NULL,
    STRING,
    STRING_PATTERN,
    Fault,
    Value,
    children,
    opening,
    render,
    shown,
    text_of,
)
from jsondrop.shaping.values import members as members_of

_validate = msgspec.json.Decoder(Raw).decode
_TOKENS = re.compile(rb'%b|[^"\s]++' % STRING_PATTERN)
_ALL_BUT_BRACKETS = re.compile(rb'%b|[^][{}"]++' % STRING_PATTERN)


def without(value: Value, locations: Iterable[Location]) -> Value:
    return _edited(value, ((location, None) for location in locations))


def with_json_parsed(value: Value, path: Path, max_depth: int) -> Value:
    """Raises Fault."""
    strings = ((location, found) for location, found in path.select(value) if opening(found) == STRING)
    return _edited(
        value, ((place, _parsed(render(found), path, max_depth - len(place))) for place, found in strings)
    )


def _edited(value: Value, edits: Iterable[tuple[Location, "Value | None"]]) -> Value:
    """None removes. Of two edits on one branch, the outer one counts."""
    tree: dict[Any, Any] = {}
    for location, replacement in edits:
        if not location:
            return value if replacement is None else replacement
        branch = tree
        for step in location[:-1]:
            branch = branch.setdefault(step, {})
            if not isinstance(branch, dict):
                break
        else:
            branch[location[-1]] = (replacement,)
    return _applied(value, tree) if tree else value


def _applied(value: Value, tree: dict[Any, Any]) -> Value:
    inside = members_of(value)
    edited: dict[Any, Value] = dict(children(value) if inside is None else inside.items())
    for step, edit in tree.items():
        if isinstance(edit, dict):
            edited[step] = _applied(edited[step], edit)
        elif edit[0] is None:
            del edited[step]
        else:
            edited[step] = edit[0]
    return list(edited.values()) if inside is None else edited


def _parsed(string: bytes, path: Path, depth_left: int) -> Raw:
    if string == b'""':
        return NULL
    text = text_of(string).removeprefix("\ufeff")
    encoded = text.encode(errors="backslashreplace")
    if _deeper_than(encoded, depth_left):
        raise Fault("too_deep", f"the JSON in {path.text} nests the record deeper than limits.max_depth")
    try:
        return Raw(msgspec.json.format(_validate(text), indent=-1))
    except (msgspec.DecodeError, UnicodeEncodeError):
        pass  # the slower parser allows half a surrogate pair, and explains the rest
    try:
        json.loads(text, parse_int=str, parse_constant=_refuse_constant)
    except ValueError as error:
        raise Fault("embedded_json", f"{path.text} holds no valid JSON ({error}): {shown(string)}") from None
    return Raw(b"".join(_TOKENS.findall(encoded)))


def _deeper_than(text: bytes, limit: int) -> bool:
    if text.count(b"[") + text.count(b"{") <= limit:
        return False
    # The quote that is added closes a string left open, which would be searched again from each later quote.
    brackets = _ALL_BUT_BRACKETS.sub(b"", text.replace(b"\\\n", b"") + b' "')
    return max(accumulate((mark in b"[{") - (mark in b"]}") for mark in brackets), default=0) > limit


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")
