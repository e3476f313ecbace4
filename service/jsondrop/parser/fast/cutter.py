"""Cuts as many well-formed values as it can from the front of the window.

First choice is a guessed cut near the end of the block. Failing that, the values are walked one by one.
"""

import re
from collections.abc import Callable
from contextlib import suppress

import msgspec

from jsondrop.jsontext import CLOSER_OF, REFUSED, STRING_TOKEN, WHITE, Stretch, text_of, validate, value_end
from jsondrop.parser.fast.block import Block, MemberBlock
from jsondrop.parser.fast.selector import objects_in
from jsondrop.parser.fast.splitter import Splitter
from jsondrop.parser.text.tokens import (
    BETWEEN_VALUES,
    BLANK,
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    COMMA,
    MARKS,
    NEWLINES,
    OPEN_ARRAY,
    OPEN_OBJECT,
    QUOTE,
    RECORD_SEPARATOR,
    SPACE,
    TOUCHED_STRING,
)
from jsondrop.parser.text.window import Window

MAX_STEPS = 4096
_MAX_SEAMS = 256
_MIN_REACH = 1024
_NEAR_BYTES = 65536
_BLOCKS_AFTER_A_MISS = 16
_FEWEST_TO_GUESS = 8
"""A guess walks over about this many values itself."""
_BLOCKS_FOR_ONE_ELEMENT = 4
_PLAIN_GAP = Stretch(rb"[ \t\r\n\x1e]*")
_NAME = re.compile(rb"(%s)[ \t\r\n]*+:[ \t\r\n]*+" % STRING_TOKEN)
_ELEMENT_SEAMS = {
    OPEN_OBJECT: re.compile(rb"\}(?=\s*+,\s*+\{)"),
    OPEN_ARRAY: re.compile(rb"\](?=\s*+,\s*+\[)"),
}
_MEMBER_SEAM = re.compile(rb'[]}](?=\s*+,\s*+")')
_VALUE_SEAM = re.compile(rb"[]}](?=[\s\x1e]*+[\[{])")

Step = Callable[[int, int], tuple[int, int] | None]
"""From a value's start and a limit, to its end and the next one's start; None unless both are in order."""


class Cutter:
    """Each method starts at an item, and leaves the window where it is."""

    def __init__(self, window: Window, splitter: Splitter) -> None:
        self._window = window
        self._splitter = splitter
        self._no_guess_before = self._no_search_before = 0
        self._next_element = -1

    def bytes_to_see(self, last_element: int) -> int:
        """Enough for a block of elements, or for one that is somewhat larger than the last."""
        block, wanted = self._window.block_bytes, last_element * 5 // 4
        return wanted if block // 2 < wanted <= _BLOCKS_FOR_ONE_ELEMENT * block else block // 2

    def elements(self) -> Block | None:
        """Elements of an array, each followed by a comma or by the array's end."""
        if block := self._search_elements() or self._guess_elements():
            self._next_element = self._window.offset + len(block.text) + len(",")
        return block

    def _search_elements(self) -> Block | None:
        """Further on in a long array: up to the last object that starts as this one does."""
        window, (start, stop) = self._window, self._reach()
        if window.offset != self._next_element or window.offset < self._no_search_before:
            return None
        name = window.text.startswith(b"{", start) and _NAME.match(window.text, start + 1, stop)
        cut = window.text.rfind(b"},{" + name[1], (start + stop) // 2, stop) + 1 if name else 0
        if not (block := self._elements_to(cut)):
            self._no_search_before = window.offset + _BLOCKS_AFTER_A_MISS * window.block_bytes
        return block

    def _guess_elements(self) -> Block | None:
        start, stop = self._reach()
        if not (first := self._element_step(start, len(self._window.text))):  # it may be larger than a block
            return None
        if (first[0] - start) * _FEWEST_TO_GUESS > stop - start:
            return self._elements_to(self._walk(first[1], stop, self._element_step) or first[0])
        seam = _ELEMENT_SEAMS.get(self._window.text[start])
        if seam and self._may_guess():
            cut = self._guess(start, stop, seam, self._element_step)
            if cut and (block := self._elements_to(cut) or self._elements_to(self._sound_up_to(cut))):
                return block
        if seam and stop - start > 4 * _MIN_REACH:
            cut = self._guess(start, self._sound_reach(start, stop), seam, self._element_step)
            if block := self._elements_to(cut):
                return block
        return self._elements_to(self._walk(start, stop, self._element_step))

    def members(self) -> Block | None:
        """The values of an object's members, each followed by a comma or by the object's end."""
        text, names, extents = self._window.text, list[str](), list[tuple[int, int]]()
        first, stop = self._reach()
        if self._may_guess() and (block := self._guess_members(first, stop)):
            return block
        start = first
        while len(names) < MAX_STEPS and (name := _NAME.match(text, start, stop)):
            if not (stepped := self._element_step(name.end(), stop, CLOSE_OBJECT)):
                break
            try:
                names.append(text_of(name[1]))
            except UnicodeDecodeError:
                break
            end, start = stepped
            extents.append((name.end() - first, end - first))
        text = text[first : first + extents[-1][1]] if names else b""
        if not (values := self._splitter.elements(b",".join([text[a:b] for a, b in extents]))):
            return None
        block = Block(text, self._window.place(), values, self._splitter, in_array=False)
        block.names, block.extents = names, extents
        return block

    def values(self, this_line_only: bool) -> Block | None:
        """Top-level values, none of them followed by a mark."""
        start, stop = self._reach()
        if this_line_only:
            stop = self._window.find(NEWLINES, stop)
        if self._may_guess() and (cut := self._guess(start, stop, _VALUE_SEAM, self._value_step)):
            if block := self._guessed_values_to(cut):
                return block
            self.stop_guessing()
        return self._values_to(self._walk(start, stop, self._value_step))

    def _reach(self) -> tuple[int, int]:
        window = self._window
        return window.pos, min(len(window.text), window.pos + window.block_bytes)

    def _may_guess(self) -> bool:
        return self._window.offset >= self._no_guess_before

    def stop_guessing(self) -> None:
        """A failed guess costs up to a block, so one a block keeps the time linear."""
        self._no_guess_before = self._window.offset + self._window.block_bytes

    def _guess_members(self, start: int, stop: int) -> Block | None:
        if not (cut := self._guess(start, stop, _MEMBER_SEAM, self._member_step)):
            return None
        text = self._window.text[start:cut]
        with suppress(*REFUSED):
            if opened := objects_in([msgspec.json.format(b"{%b}" % text, indent=-1)]):
                return MemberBlock(text, self._window.place(), opened[0], self._splitter)
        # Names with escapes would waste every guess.
        self._no_guess_before = self._window.offset + _BLOCKS_AFTER_A_MISS * self._window.block_bytes
        return None

    def _member_step(self, start: int, stop: int) -> tuple[int, int] | None:
        name = _NAME.match(self._window.text, start, stop)
        return self._element_step(name.end(), stop, CLOSE_OBJECT) if name else None

    def _sound_reach(self, start: int, stop: int) -> int:
        """A little short of where the array ends or breaks, if that is near."""
        array = b"[" + self._splitter.view(self._window.text)[start : min(stop, start + _NEAR_BYTES)]
        try:
            validate(array)
        except REFUSED as error:
            index = str(error).partition(" (byte ")[2]
            array = array[: int(index[:-1]) - 1] if index else array
        return start + len(array[1:].rstrip(b"]}" + WHITE))

    def _sound_up_to(self, cut: int) -> int | None:
        """`cut`, or the array's end if that comes sooner."""
        start = self._window.pos
        array = b"[%b]" % self._splitter.view(self._window.text)[start:cut]
        if end := value_end(array, 0, len(array)):
            return start + len(array[1 : end - 1].rstrip(WHITE))
        self.stop_guessing()
        return None

    def _guess(self, start: int, stop: int, seam: re.Pattern[bytes], step: Step) -> int | None:
        """Values run on to `stop` from a true seam. From one inside a value, they run into that one's end."""
        if not (first := step(start, stop)):
            return None
        text, reach = self._window.text, _MIN_REACH + 3 * (first[1] - start)
        pos = stop - reach
        if pos < start + reach:
            return None
        for _ in range(_MAX_SEAMS):
            if not (found := seam.search(text, pos, stop)):
                break
            end = self._walk(BETWEEN_VALUES.end(text, found.end()), stop, step) or found.end()
            pos = BETWEEN_VALUES.end(text, end)
            if end > found.end() and pos < len(text) and text[pos] in (*CLOSER_OF, text[start]):
                return end
        self.stop_guessing()
        return None

    def _walk(self, start: int, stop: int, step: Step, gap: re.Pattern[bytes] | None = None) -> int | None:
        """The end of the last value that is reached; with `gap`, of the last that has it after it."""
        text, last = self._window.text, None
        for _ in range(MAX_STEPS):
            if not (stepped := step(start, stop)):
                break
            end, start = stepped
            last = end if not gap or start == len(text) or gap.search(text, end, start) else last
        return last

    def _element_step(self, start: int, stop: int, closer: int = CLOSE_ARRAY) -> tuple[int, int] | None:
        text = self._window.text
        if not (end := value_end(self._splitter.view(text), start, stop)):
            return None
        after = SPACE.end(text, end)
        if after == len(text) or text[after] != COMMA:
            return (end, stop) if after < len(text) and text[after] == closer else None
        after = SPACE.end(text, after + 1)
        # A string may be the name of a member that a stray brace has cut off.
        is_object_in_array = closer == CLOSE_ARRAY and text[start] == OPEN_OBJECT
        return None if is_object_in_array and text[after : after + 1] in b'"' else (end, after)

    def _value_step(self, start: int, stop: int) -> tuple[int, int] | None:
        text = self._window.text
        end = value_end(self._splitter.view(text), start, stop)
        if not end or (text[start] not in CLOSER_OF and _may_be_a_part(text, end)):
            return None
        return (end, _PLAIN_GAP.end(text, end)) if self._no_mark_after(end) else None

    def _no_mark_after(self, end: int) -> bool:
        text = self._window.text
        after = BLANK.end(text, end)
        if after + len("\ufeff".encode()) > len(text) and not self._window.complete:
            return False
        return after == len(text) or text[after] not in MARKS

    def _elements_to(self, cut: int | None) -> Block | None:
        window = self._window
        text = window.text[window.pos : cut or window.pos]
        values = self._splitter.elements(text) if text else None
        return Block(text, window.place(), values, self._splitter, in_array=True) if values else None

    def _values_to(self, cut: int | None) -> Block | None:
        window = self._window
        text = window.text[window.pos : cut or window.pos].rstrip(WHITE)
        if not (text and (found := self._splitter.values(text))):
            return None
        block = Block(text, window.place(), found[0], self._splitter, in_array=False)
        block.each_on_one_line = found[1]
        return block

    def _guessed_values_to(self, cut: int) -> Block | None:
        """msgspec would take `2024-10-11` for three numbers, so a guess holds only for values with edges."""
        block = self._values_to(cut) if self._no_mark_after(cut) else None
        if not block or block.first_bytes.translate(None, b'{["'):
            return None
        may_touch = QUOTE in block.first_bytes and not block.lines  # which is much faster than the search
        return None if may_touch and b'""' in block.text else block


def _may_be_a_part(text: bytes, scalar_end: int) -> bool:
    return text.startswith(RECORD_SEPARATOR, scalar_end) or bool(TOUCHED_STRING.match(text, scalar_end))
