"""The fast parser: msgspec validates a block of values and marks them out, without building objects.

A block starts at a known boundary and ends at a guessed one. It validates only if the guess was right,
so a wrong guess costs time and nothing else. Whatever fails here is left to the exact parser.
"""

from collections.abc import Callable, Iterable, Sequence
from io import BytesIO

import msgspec
from msgspec import Raw

from jsondrop.jsontext import (
    NON_FINITE,
    REFUSED,
    as_lines,
    compact_by_hand,
    disguised,
    sizes_of,
    value_end,
)
from jsondrop.model import ConfigError, ObjectLines
from jsondrop.parser.text.tokens import RECORD_SEPARATOR

Records = Sequence[bytes | Raw]

split_array = msgspec.json.Decoder(list[Raw]).decode
split_values = msgspec.json.Decoder(Raw).decode_lines

_SAMPLE_BYTES = 512
_SHORT_LINE_BYTES = 256
"""A call for each shorter line costs more than the passes that it saves."""
_ONLY_IN_STRINGS = b"_"
"""In place of each space, this leaves a value valid just if there is no space to remove."""


class Splitter:
    def __init__(self, nan_as_null: bool, lenient: bool = False) -> None:
        self.nan_as_null = nan_as_null
        self.lenient = lenient
        """The file has shown something valid that msgspec refuses, so it gets disguised text from now on."""
        self._original = self._disguised = b""

    def be_lenient(self) -> None:
        self.lenient = True

    def view(self, text: bytes) -> bytes:
        """`text` as msgspec should see it."""
        if not self.lenient:
            return text
        if text is not self._original:
            self._original, self._disguised = text, disguised(text, self.nan_as_null)
        return self._disguised

    def elements(self, text: bytes) -> Records | None:
        """The compact elements of `[text]`, or None if that is no array."""
        if (nulled := self._nulled(text)) and _kept_their_strings(found := Splitter(False).elements(nulled)):
            return found
        array = b"[%b]" % text
        try:
            if self.lenient:
                return _by_hand(self.spans(array, split_array))
            return _already_compact(array, split_array) or _compacted(array)
        except REFUSED:
            return None

    def values(self, text: bytes) -> tuple[Records, bool] | None:
        """The compact values of `text`, and whether each sat on one line."""
        split = Splitter(False).values(nulled) if (nulled := self._nulled(text)) else None
        if split and _kept_their_strings(split[0]):
            return split
        try:
            if not self.lenient and (records := _in_one_pass(text)):
                return records, True
            spans = self.spans(text, split_values)
            array = b"[%b]" % b",".join(spans)
            if RECORD_SEPARATOR in array:
                return None
            one_line = b"\n" not in array and b"\r" not in array
            if self.lenient:
                return _by_hand(spans), one_line
            return _compacted(array), one_line
        except REFUSED:
            return None

    def spans(self, text: bytes, split: Callable[[bytearray], list[Raw]]) -> list[Raw]:
        """The values as they were written."""
        stand_in = disguised(text, self.nan_as_null) if self.lenient else text
        return _split_as(bytearray(stand_in), text, split)

    def _nulled(self, text: bytes) -> bytes | None:
        """With `null` and a space for each NaN. The space outlasts compaction only inside a string."""
        if not (self.lenient and self.nan_as_null):
            return None
        for word in NON_FINITE if b"I" in text else NON_FINITE[-1:]:
            text = text.replace(word, b"null ")
        return text


def _kept_their_strings(records: Records | None) -> bool:
    """A value that was only NaN has no edges, so it is left to the slower way too."""
    return bool(records and b"null " not in b" ".join([*records, b""]))


def _already_compact(text: bytes, split: Callable[[bytearray], list[Raw]]) -> Records | None:
    """Saves two passes in three."""
    if b'": ' in text[:_SAMPLE_BYTES]:
        return None
    try:
        spans = _split_as(bytearray(text).replace(b" ", _ONLY_IN_STRINGS), text, split)
    except REFUSED:
        return None
    sizes = list(map(len, spans))
    # With one byte between two values and no other white space, that byte is a line feed.
    as_written = split is split_values and sum(sizes) + len(sizes) == len(text) + 1 and _has_only_feeds(text)
    joined = text + b"\n" if as_written else as_lines(spans)
    lines = BytesIO(joined).readlines()
    if len(lines) != len(spans) or not (as_written or (spans and _has_only_feeds(joined))):
        return None
    return _noted(spans, joined, lines, sizes, as_written)


def _compacted(array: bytes) -> Records:
    values = split_array(msgspec.json.format(array, indent=-1))
    return _noted(values, joined := as_lines(values), BytesIO(joined), sizes_of(values))


def _noted(
    values: Records, joined: bytes, lines: Iterable[bytes], sizes: list[int], as_written: bool = False
) -> Records:
    """As ObjectLines, if all are objects. A blank line and every other value start with a lower byte."""
    if not min(lines, default=b"").startswith(b"{"):
        return values
    noted = ObjectLines(values)
    noted.lines, noted.sizes, noted.as_written = joined, sizes, as_written
    return noted


def _has_only_feeds(text: bytes) -> bool:
    """Of all the white space but spaces."""
    return not (b"\r" in text or b"\t" in text or RECORD_SEPARATOR in text)


def _in_one_pass(text: bytes) -> Records | None:
    if records := _already_compact(text, split_values):
        return records
    return _by_line(text) if text.count(b"\n", 0, 4 * _SHORT_LINE_BYTES) < 4 else None


def _by_line(text: bytes) -> Records | None:
    """If each line is one value. One pass checks, splits and compacts them."""
    compact = msgspec.json.format
    text = text.replace(RECORD_SEPARATOR, b"\n")
    # A file leaps to the next line feed, but knows no other line end.
    lines = filter(None, text.splitlines()) if b"\r" in text else BytesIO(text)
    try:
        values = [compact(line, indent=-1) for line in lines if line != b"\n"]
    except REFUSED:
        return None
    return _noted(values, as_lines(values), values, sizes_of(values))


def _split_as(stand_in: bytearray, text: bytes, split: Callable[[bytearray], list[Raw]]) -> list[Raw]:
    """A Raw is a view of its buffer, so putting `text` back there gives spans of the true text."""
    if split is split_values and RECORD_SEPARATOR in stand_in:
        stand_in = stand_in.replace(RECORD_SEPARATOR, b"\n")
    spans = split(stand_in)
    memoryview(stand_in)[:] = text
    return spans


def _by_hand(spans: list[Raw]) -> list[bytes]:
    return compact_by_hand(b"\0".join(spans)).split(b"\0") if spans else []


def check_msgspec() -> None:
    """Raises ConfigError unless msgspec does the undocumented things above, on which every record depends."""
    record = rb'{"a b":[1.10,-0,1E400,"\u00e9\/ _"],"a b":9007199254740993}'
    spaced, splitter = record.replace(b",", b" ,\t"), Splitter(nan_as_null=False)
    try:
        values = [splitter.values(b"%b\n%b" % (text, text)) for text in (record, spaced)]
        found = [split[0] for split in values if split]
        found += (splitter.elements(b"%b,%b" % (text, text)) or () for text in (record, spaced))
        sound = [list(map(bytes, records)) for records in found] == [[record, record]] * 4
        sound = sound and value_end(b"x%b \n{}" % record, 1, len(record) + 5) == len(record) + 1
        sound = sound and not any(map(_by_line, (b"{} {}", b"{},", b"1,2", b"{\n}")))
        sound = sound and not any(map(splitter.elements, (b"[1,]", b"01", b"NaN", b'"\t"', b'"\\x"', b"{")))
    except (ValueError, TypeError, BufferError):
        sound = False
    if not sound:
        advice = "install the release of msgspec that jsondrop asks for"
        raise ConfigError(f"msgspec {msgspec.__version__} could alter records; {advice}")


check_msgspec()
