"""A field's `type`: JSON text in, JSON text out, and never a rounded or guessed value."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from jsondrop.config.feed import FieldSpec
from jsondrop.errors import ConfigError
from jsondrop.shaping import times
from jsondrop.shaping.paths import blaming
from jsondrop.shaping.times import NUMBER
from jsondrop.shaping.values import ARRAY, OBJECT, STRING, exact, quoted, text_of

MOST_ADDED_ZEROS = 1_000_000

_INTEGER = rb"(?:0|-?[1-9][0-9]*+)"
_NUMBER = rb"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?+(?:[eE][-+]?[0-9]++)?+"
# 29 February is left to the calendar.
_DATE = (
    rb"[1-9]\d{3}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])"
    rb"|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
)
_TIME = rb"T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{0,8}[1-9])?Z"
_BOOLEANS = dict.fromkeys(("true", "yes", "1"), "true") | dict.fromkeys(("false", "no", "0"), "false")
_SEPARATED_DIGITS = re.compile(r"[-+]?[0-9.,'’_\s]*[0-9]")


@dataclass(frozen=True, slots=True)
class Cast:
    convert: Callable[[bytes], bytes]
    """Raises ValueError with the cause."""
    settled: bytes
    """A pattern for texts that are their own result, so that a whole column can be checked at once."""
    drops_quotes: bool = False
    """A settled text may stand in quotes, which are no part of the result."""


def compile_cast(spec: FieldSpec, setting: str) -> Cast | None:
    """None if values stay as they are. Raises ConfigError."""
    if spec.type in ("date", "timestamp"):
        return _time_cast(spec, setting)
    for option, given in (("format", spec.format is not None), ("timezone", spec.timezone != "UTC")):
        if given:
            raise ConfigError(f"{setting}.{option}: this needs type: date or type: timestamp")
    return _SIMPLE_CASTS.get(spec.type)


def _time_cast(spec: FieldSpec, setting: str) -> Cast:
    with blaming(f"{setting}.timezone"):
        zone = times.zone_named(spec.timezone)
    with blaming(f"{setting}.format"):
        read = (times.date_reader if spec.type == "date" else times.timestamp_reader)(spec.format, zone)

    def convert(value: bytes) -> bytes:
        if spec.format is None and NUMBER.fullmatch(value.decode()):
            raise ValueError("a number needs a format, such as epoch_s, epoch_ms or %Y%m%d")
        return _from_text(read, b'"%b"', value)

    if spec.format is not None:
        return Cast(convert, b"null")
    return Cast(convert, b'"%b"' % (_DATE if spec.type == "date" else _DATE + _TIME))


def _from_text(read: Callable[[str], str], template: bytes, value: bytes) -> bytes:
    if value[0] in (OBJECT, ARRAY):
        raise ValueError("it is no single value")
    text = text_of(value).strip() if value[0] == STRING else value.decode()
    return template % read(text).encode() if text and value != b"null" else b"null"


def _string(value: bytes) -> bytes:
    return value if value[0] == STRING or value == b"null" else quoted(value.decode())


def _number(text: str) -> str:
    match = NUMBER.fullmatch(text)
    if not match:
        if _SEPARATED_DIGITS.fullmatch(text):
            raise ValueError("separators are never guessed; write digits and at most one decimal point")
        raise ValueError("expected digits, with at most a sign, a decimal point and an exponent")
    sign, whole, fraction, exponent = match.groups("")
    return f"{sign.strip('+')}{whole or 0}{'.' if fraction else ''}{fraction}{exponent}"


def _integer(text: str) -> str:
    number = exact(_number(text))
    if not number:
        return "0"
    if number.adjusted() > len(text) + MOST_ADDED_ZEROS:
        raise ValueError("its exponent is too large to write out; use type: number")
    whole = number.to_integral_value()
    if whole != number:
        raise ValueError("it has a fraction, and is never rounded; use type: number")
    return f"{whole:f}"


def _boolean(text: str) -> str:
    if text.lower() not in _BOOLEANS:
        raise ValueError("expected true, false, yes, no, 1 or 0")
    return _BOOLEANS[text.lower()]


_SIMPLE_CASTS = {
    "string": Cast(_string, rb'".*+'),
    "integer": Cast(partial(_from_text, _integer, b"%b"), b'"?%b"?' % _INTEGER, drops_quotes=True),
    "number": Cast(partial(_from_text, _number, b"%b"), b'"?%b"?' % _NUMBER, drops_quotes=True),
    "boolean": Cast(partial(_from_text, _boolean, b"%b"), b'"?(?:true|false)"?', drops_quotes=True),
}
