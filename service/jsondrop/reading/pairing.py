"""Finds the end of a broken value by its quotes and brackets alone."""

import re

from jsondrop.reading.faults import Due, Fault
from jsondrop.reading.grammar import MAX_OPEN_BRACKETS
from jsondrop.reading.tokens import (
    BACKSLASH,
    CLOSER_OF,
    COMMA,
    END,
    GAP,
    MARKS,
    QUOTE,
    REST_OF_LINE,
    SPACE,
    Stretch,
)
from jsondrop.reading.window import Steps, Window

_FILLER = Stretch(rb'[^][{}"]*+(?:"[^][{}"\\]*+"[^][{}"]*+){0,4096}')
_FILLER_TO_COMMA = Stretch(rb'[^][{}",/]*')
_PLAIN_TEXT = Stretch(rb'[^][{}"\\]*')
_ANY_TEXT = Stretch(rb'[^"\\]*+(?:\\.[^"\\]*+)*')
_COMMENT_BODY = Stretch(rb"[^*]*+(?:\*(?=[^/])[^*]*+)*")
_WORD = re.compile(rb"[\w\x80-\xff]")


def close_brackets(window: Window, fault: Fault) -> Steps[bool]:
    """Moves from `fault` to where all that was open there has closed. False if they don't pair up."""
    if fault.due is Due.LESS_DEPTH or (fault.due is Due.STRING_END and not (yield from _string(window))):
        return False
    return (yield from _close(window, fault.open_brackets.copy()))


def reach_next_item(window: Window, closer: int) -> Steps[bool]:
    """Passes what is left of a broken item, up to the comma or the `closer` of the container around it."""
    while True:
        byte = yield from window.skip(_FILLER_TO_COMMA)
        if byte in MARKS or byte == END:
            return byte in (COMMA, closer)
        window.pos += 1
        if byte == QUOTE:
            if not (yield from _string(window)):
                return False
        elif byte in CLOSER_OF:
            if not (yield from _close(window, bytearray((byte,)))):
                return False
            if (yield from window.skip(SPACE)) in CLOSER_OF:
                return True
        # Records that are commented out must not come back.
        elif window.text.startswith(b"/", window.pos):
            yield from window.skip(REST_OF_LINE)
        elif window.text.startswith(b"*", window.pos):
            window.pos += 1
            yield from window.skip(_COMMENT_BODY)
        if window.tired():
            yield


def reach_next_value(window: Window) -> Steps[bool]:
    """After a broken top-level value. Of the marks, only a comma before another value leaves its start certain."""
    byte = yield from window.skip(GAP)
    if byte != COMMA:
        return byte not in MARKS
    window.pos += 1
    return (yield from window.skip(GAP)) in (*CLOSER_OF, END)


def _close(window: Window, brackets: bytearray) -> Steps[bool]:
    while brackets:
        byte = yield from window.skip(_FILLER)
        if byte == END:
            return False
        window.pos += 1
        if byte == QUOTE:
            if not (yield from _string(window)):
                return False
        elif byte in CLOSER_OF and len(brackets) < MAX_OPEN_BRACKETS:
            brackets.append(byte)
        elif byte != CLOSER_OF[brackets.pop()]:
            return False
        if window.tired():
            yield
    return True


def _string(window: Window) -> Steps[bool]:
    """Starts inside it. After a lost quote, strings and structure swap places: brackets, a quote, a word."""
    while (byte := (yield from window.skip(_PLAIN_TEXT))) == BACKSLASH:
        window.pos = min(window.pos + 2, len(window.text))
    holds_bracket = byte != QUOTE
    if (yield from window.skip(_ANY_TEXT)) != QUOTE:
        return False
    window.pos += 1
    return not (holds_bracket and _WORD.match(window.text, window.pos))
