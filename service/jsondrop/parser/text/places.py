"""Lines and columns. A line ends at LF, CRLF or a lone CR; a column is a character."""

import re
from typing import NamedTuple

from jsondrop.jsontext import occurrences

_LONE_CR = re.compile(rb"\r(?!\n)")
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class Place(NamedTuple):
    offset: int = 0
    line: int = 1
    column: int = 1
    after_cr: bool = False

    def after(self, text: bytes) -> "Place":
        """The place that is reached by reading `text` from here."""
        if not text:
            return self
        offset, line, column, after_cr = self
        last_end = text.rfind(b"\n")
        if last_end >= 0:
            line += occurrences(text, b"\n") - (after_cr and text.startswith(b"\n"))
        if b"\r" in text:
            line += len(_LONE_CR.findall(text))
            last_end = max(last_end, text.rfind(b"\r"))
        column = (column if last_end < 0 else 1) + characters_in(text[last_end + 1 :])
        return Place(offset + len(text), line, column, text.endswith(b"\r"))

    def along(self, text: bytes) -> "Place":
        """The same, for text that has no line break and follows none that is half read."""
        return Place(self.offset + len(text), self.line, self.column + characters_in(text))


def characters_in(text: bytes) -> int:
    try:
        return len(text if text.isascii() else text.decode())
    except UnicodeDecodeError:
        return len(text.translate(None, _CONTINUATION_BYTES))
