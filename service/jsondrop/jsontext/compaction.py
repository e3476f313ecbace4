"""Work on text that is known to be well formed."""

import re
from collections.abc import Callable
from itertools import accumulate

import msgspec

from jsondrop.config import KiB
from jsondrop.jsontext.tokens import WHITE

NON_FINITE = (b"-Infinity", b"Infinity", b"NaN")
_SURROGATE = re.compile(rb"\\u[dD]")
_SLICE_BYTES = 256 * KiB
_ONE_KIND = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_DEPTH_CHANGE = {ord("["): 1, ord("]"): -1}
_PEELED_LEVELS = 8
_SAMPLE_BYTES = 2 * KiB
_ESCAPED_QUOTE = re.compile(rb'\\[\\"]')
_RARE = 40
"""Bytes to an escape."""


def disguised(text: bytes, nan_as_null: bool) -> bytes:
    """The same length and validity, less what msgspec refuses: lone surrogates, and NaN if it is allowed."""
    text = _SURROGATE.sub(lambda _: b"\\u0", text)
    for word in NON_FINITE if nan_as_null else ():
        text = text.replace(word, b"[".ljust(len(word) - 1, b"1") + b"]")
    return text


def compact(value: bytes, if_unusual: Callable[[], None] = lambda: None) -> bytes:
    """Less the white space between tokens. `if_unusual` is called if msgspec refuses the value."""
    try:
        return msgspec.json.format(value, indent=-1)
    except (msgspec.DecodeError, RecursionError):
        if_unusual()
        return compact_by_hand(value)


def compact_by_hand(text: bytes) -> bytes:
    """As `compact`, for any depth or escape, and with NaN as null. Zero bytes may part several values."""
    # Control characters cannot occur in JSON, so they can stand in for the escapes that hide a quote.
    text = text.replace(b"\\\\", b"\1").replace(b'\\"', b"\2")
    done, start, in_string = [], 0, 0
    while start < len(text):
        stop = text.find(b'"', start + _SLICE_BYTES) + 1 or len(text)
        parts = text[start:stop].split(b'"')
        if between := parts[in_string::2]:
            tokens = b'"'.join(between).translate(None, WHITE)
            for word in NON_FINITE:
                tokens = tokens.replace(word, b"null")
            parts[in_string::2] = tokens.split(b'"')
        done.append(b'"'.join(parts))
        start, in_string = stop, (in_string + len(parts) - 1) % 2
    return b"".join(done).replace(b"\2", b'\\"').replace(b"\1", b"\\\\")


def deeper_than(limit: int, value: bytes) -> bool:
    if len(value) <= 2 * limit:
        return False
    # Counting costs half as much as the rest, so it is left out where a sample says that it will not help.
    has_many = value.count(b"{", 0, _SAMPLE_BYTES) * (len(value) // _SAMPLE_BYTES) > limit
    if not has_many:
        # A level of objects takes five bytes, as in `{"":}`, so the last bytes can hold only so many.
        head, unseen = value[: -4 * limit], 4 * limit // 5 + 1
        opened = occurrences(value, b"[") + occurrences(head, b"{")
        if opened + unseen <= limit or opened + value.count(b"{", len(head)) <= limit:
            return False
    brackets = _outside_strings(_without_escaped_quotes(value) if b"\\" in value else value)
    for peeled in range(_PEELED_LEVELS):
        if peeled + len(brackets) // 2 <= limit:
            return False
        if not brackets:
            return True
        brackets = brackets.replace(b"[]", b"")
    return _PEELED_LEVELS + max(accumulate(map(_DEPTH_CHANGE.__getitem__, brackets)), default=0) > limit


def _outside_strings(text: bytes) -> bytes:
    """Its brackets and braces, all as brackets. It has no escaped quote."""
    marks = text.translate(_ONE_KIND, _NOT_STRUCTURE)
    brackets = marks.translate(None, b'"')
    if len(brackets) + 2 * marks.count(b'""') == len(marks):  # no string holds one
        return brackets
    # Dropping two quotes in a row leaves each bracket on its side of a string's edge.
    return b"".join(marks.replace(b'""', b"").split(b'"')[::2])


def _without_escaped_quotes(text: bytes) -> bytes:
    """The pattern takes half the time of `replace` while escapes are rare, but far more if they are not."""
    if text.count(b"\\", 0, 64 * _RARE) <= 64:
        text, count = _ESCAPED_QUOTE.subn(b"", text, most := len(text) // _RARE + 1)
        if count < most:
            return text
    return text.replace(b"\\\\", b"").replace(b'\\"', b"")


def occurrences(text: bytes, byte: bytes) -> int:
    """`count` looks at each byte, but `replace` leaps to the next one: five times faster if it is rare."""
    if text.count(byte, 0, 512) > 8:
        return text.count(byte)
    return len(text) - len(text.replace(byte, b""))
