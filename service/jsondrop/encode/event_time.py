"""`timestamp`: a message's own time, in epoch milliseconds."""

import re
import struct
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import repeat
from operator import floordiv, mul, sub

import msgspec

from jsondrop.config import TimestampSettings
from jsondrop.encode.keys import path_in_message
from jsondrop.jsontext import Column, Fault, as_lines, shown
from jsondrop.model import TopicLimits
from jsondrop.transform import cast_to

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_ODD_TIMES = range(946_684_800, 94_694_400_000)
"""Before 1973, and since 2000 if a thousand times as large."""
_SCALES = {
    "epoch_s": (mul, 1000),
    "epoch_ms": (mul, 1),
    "epoch_us": (floordiv, 1000),
    "epoch_ns": (floordiv, 10**6),
}
_WHOLE_NUMBERS = re.compile(rb"(?:\d{1,20}+\n)*+")
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_ZONED_SHAPE = re.compile(rb'"0000-00-00T00:00:00(?:\.0{1,9})?(?:Z|[-+]00:00)"\n')
# msgspec would round nanoseconds, which can carry into the next millisecond.
_PAST_MICROSECONDS = re.compile(rb"(\.\d{6})\d+")
_decode_moments = msgspec.json.Decoder(datetime).decode_lines
_pack = msgspec.msgpack.Encoder().encode


class EventTime:
    def __init__(self, settings: TimestampSettings) -> None:
        """Raises ConfigError."""
        self.path, self.location = path_in_message(settings.path, "timestamp")
        self._cast = cast_to("timestamp", "timestamp", format=settings.format, timezone=settings.timezone)
        self._scale = _SCALES.get(str(settings.format))
        self._is_iso = settings.format in (None, "iso")

    def of_text(self, text: bytes, limits: TopicLimits) -> int:
        """Raises Fault."""
        try:
            spelled = self._cast.convert(text)
        except ValueError as error:
            raise Fault(
                "timestamp", f"the timestamp {self.path.text} is no time: {shown(text)}; {error}"
            ) from None
        if spelled == b"null":
            raise Fault("timestamp", f"the message has no time at {self.path.text}, its timestamp")
        minute = datetime.fromisoformat(spelled[1:17].decode() + "Z")
        whole, _, fraction = spelled[18:-2].partition(b".")
        time = (minute - _EPOCH) // _MILLISECOND + int(whole + fraction[:3].ljust(3, b"0"))
        if time < 0:
            problem = "is before 1970, which Kafka cannot hold"
        elif time < limits.earliest:
            problem = "is older than the topic accepts (its message.timestamp.before.max.ms)"
        elif time > limits.latest:
            problem = "is further ahead than the topic accepts (its message.timestamp.after.max.ms)"
        else:
            return time
        raise Fault("timestamp", f"the timestamp {self.path.text}, {spelled[1:-1].decode()}, {problem}")

    def of_column(self, texts: Column, limits: TopicLimits) -> list[int | None]:
        """None leaves a row to `of_text`."""
        times = list(self._usual(as_lines(texts)))
        if times and limits.earliest <= min(times) and max(times) <= limits.latest:
            return times  # type: ignore[return-value]
        known: dict[bytes, int | None] = dict.fromkeys(column := list(map(bytes, texts)))
        for text in known:
            try:
                known[text] = self.of_text(text, limits)
            except Fault:
                continue
        return list(map(known.__getitem__, column))

    def doubt(self, text: bytes, time: int) -> str | None:
        """Why its unit is likely wrong, if it is."""
        return self._cast.doubt(text) if self._cast.doubt and time in _ODD_TIMES else None

    def doubt_among(self, texts: Column, times: Sequence[int | None]) -> str | None:
        """The first of a column's."""
        if not self._cast.doubt or min(filter(None, times), default=0) >= _ODD_TIMES.stop:
            return None
        doubts = (self.doubt(bytes(text), time) for text, time in zip(texts, times, strict=True) if time)
        return next(filter(None, doubts), None)

    def _usual(self, lines: bytes) -> Iterable[int]:
        """Nothing, unless all are spelled in the usual way."""
        if self._scale:
            scale, factor = self._scale
            return (
                map(scale, map(int, lines.split()), repeat(factor)) if _WHOLE_NUMBERS.fullmatch(lines) else ()
            )
        if self._is_iso and _are_zoned_alike(lines):
            spelled = lines
        elif b"null" in lines or not (spelled := self._cast.convert_lines(lines) or b""):
            return ()
        if b"." in spelled:
            spelled = _PAST_MICROSECONDS.sub(rb"\1", spelled)
        try:
            packed = _pack(moments := _decode_moments(spelled))
        except (msgspec.DecodeError, OverflowError):  # a leap second, or a day that the calendar lacks
            return ()
        # MessagePack spells whole seconds in six bytes and other times in ten or more, after a short count.
        if (start := len(packed) - 6 * len(moments)) < 5:
            return [
                seconds * 1000 for seconds in struct.Struct(">" + "2xI" * len(moments)).unpack(packed[start:])
            ]
        return map(floordiv, map(sub, moments, repeat(_EPOCH)), repeat(_MILLISECOND))


def _are_zoned_alike(lines: bytes) -> bool:
    """Whether all are RFC 3339 times that differ only in their digits. Those need no cast."""
    shapes = lines.translate(_DIGITS_AS_ZEROS)
    first = _ZONED_SHAPE.match(shapes)
    return bool(first and shapes == first[0] * (len(shapes) // first.end()))
