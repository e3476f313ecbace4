"""Proves that no name in a batch is repeated or escaped, at any depth, and tells which names there are."""

import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from jsondrop.jsontext import Column, as_lines, encode_lines, occurrences
from jsondrop.transform.batch.backoff import LEAST_BYTES, Backoff
from jsondrop.transform.batch.containers import Irregular
from jsondrop.transform.layout import Layout, NoLayout, checker_of, widened

_WIDE = 100
"""A Struct of more members is slower than a dict if they come in another order."""
_COMPARED_BYTES = 4096
_ESCAPED_NAME_OR_COLON = re.compile(rb'\\(?:u003[aA]|.[^"\\]*+":)')
_TAG = "\x7f"
"""A name that marks each object of the layout once it is encoded, and so tells it from one in a leaf."""
_TAG_MEMBER = b'"\x7f":0,'
_ANY_TAG = re.compile(rb'"\x7f":0,?')
_EMPTY_OR_UNTAGGED = re.compile(rb'\{"(?!\x7f":0,)(.)')


class NameCheck:
    """For one step's work on one file. Rows whose names it knows are decoded much faster."""

    def __init__(self, eager: bool) -> None:
        """Unless it is `eager`, it learns no names until that is likely to pay."""
        self._wait = 0 if eager else LEAST_BYTES
        self._layout: Layout | None = None
        self._backoff = Backoff()
        self._is_wide = self._is_slow = False

    def layout_of(self, texts: Column) -> Layout | None:
        """One that has all their names, or None if it knows none. Raises Irregular without that proof."""
        if _ESCAPED_NAME_OR_COLON.search(texts[0]):  # a quick refusal
            raise Irregular
        self._wait -= len(lines := as_lines(texts))
        try:
            unknown = self._unknown(texts, lines)
            new = list(map(msgspec.json.decode, unknown))
            lines, again = as_lines(unknown), encode_lines(new)
        except (ValueError, RecursionError):  # half a surrogate pair, a huge number, or deep nesting
            raise Irregular from None
        if again != lines and not _loses_no_name(lines, again.count(b":")):
            raise Irregular
        if new:
            known, self._layout = self._layout, None
            if self._wait <= 0 and self._backoff.is_due():
                with suppress(NoLayout):
                    self._layout = widened(known, new)
                    self._is_wide = any(len(names) > _WIDE for names in self._layout.objects())
                self._backoff.note(worked=bool(self._layout))
        return self._layout

    def _unknown(self, texts: Column, lines: bytes) -> Column:
        """Those that it cannot prove by the layout."""
        if not self._layout or self._is_slow or _TAG.encode() in lines:
            return texts
        check, unknown = checker_of(self._layout, _TAG), list[bytes]()

        def decoded() -> Iterator[object]:
            """One at a time, so that each reuses the memory of the last."""
            for text in texts:
                try:
                    yield check(text)
                except msgspec.DecodeError:
                    unknown.append(text)

        others = _EMPTY_OR_UNTAGGED.findall(again := encode_lines(decoded()))
        if others.count(_TAG.encode()) < len(others):
            return texts
        if unknown:
            left_out = set(map(id, unknown))
            lines = as_lines([text for text in texts if id(text) not in left_out])
        tags = occurrences(again, _TAG.encode())
        # A repeat or an escape shortens what fits the layout, and only the tags lengthen it.
        lost = len(lines) + tags * len(_TAG_MEMBER) - len(others) - len(again)
        if lost and not _loses_no_name(lines, again.count(b":") - tags):
            raise Irregular
        if self._is_wide:
            start = _ANY_TAG.sub(b"", again[: 2 * _COMPARED_BYTES])
            self._is_slow = start[:_COMPARED_BYTES] != lines[:_COMPARED_BYTES]
        return unknown


def _loses_no_name(lines: bytes, colons_left: int) -> bool:
    """A repeated name takes a colon with it."""
    has_escape = b"\\" in lines and _ESCAPED_NAME_OR_COLON.search(lines)
    return not has_escape and colons_left == lines.count(b":")
