"""Messages on their way to Kafka, by column."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain, compress
from typing import Any

from msgspec import Struct, structs

SOURCE_HEADER = "jsondrop.source"
ID_HEADER = "jsondrop.id"

TOMBSTONE = b"null"
"""The line of a message that has no value. Any other is an object."""
END_OF_9999 = 253_402_300_799_999

_COLUMNS = ("keys", "values", "topics", "timestamps")
# Its headers, id and key as Python objects, until they are in a batch.
_BYTES_BESIDE_A_MESSAGE = 128


class TopicLimits(Struct, frozen=True, omit_defaults=True):
    """What a topic accepted when a file was judged. Times are epoch milliseconds."""

    max_message_bytes: int
    earliest: int = 0
    latest: int = END_OF_9999
    kept_since: int = 0
    """An older message is accepted, and may be deleted at once."""


class MessageBatch(Struct, array_like=True, dict=True):
    """Messages that follow one another in a file, whatever their topics: about 1 MiB, and at least one.

    A column has an item for each message. From `keys` on, a feed gives it in all its batches or in none.
    """

    lines: bytes
    """Each message as JSON, followed by a line feed, which compact JSON never holds."""
    count: int
    records: int
    """How many good records end here. An exploded record may run over several batches."""
    first: int
    """The record number of the first message."""
    ids: list[bytes] | None = None
    """What follows the colon in each `jsondrop.id`. None: `first`, `first + 1` and so on."""
    keys: Sequence[bytes | None] | None = None
    values: list[bytes | None] | None = None
    """None: the lines are the values, but for TOMBSTONE."""
    topics: list[str] | None = None
    """None: the feed's own."""
    timestamps: list[int | None] | None = None
    """Epoch milliseconds. None: the time of publishing."""
    headers: dict[str, list[bytes | None]] | None = None
    """The feed's own, which follow jsondrop's two: a column for each name. None gives no header."""

    @cached_property
    def texts(self) -> Sequence[Any] | None:
        """The lines one by one, if its maker had them so and has set this. No copy of the batch has it."""
        return None

    @property
    def columns(self) -> dict[str, list[Any]]:
        """Those that are given, from `keys` on."""
        headers = {f"header {name}": column for name, column in (self.headers or {}).items()}
        return {name: column for name in _COLUMNS if (column := getattr(self, name))} | headers

    @property
    def weight(self) -> int:
        """About the memory that they take while they are published."""
        texts = chain(self.keys or (), self.values or (), *(self.headers or {}).values())
        return len(self.lines) + _BYTES_BESIDE_A_MESSAGE * self.count + sum(map(len, filter(None, texts)))

    def time_ranges(self, topic: str) -> dict[str, tuple[int, int]]:
        """The oldest and the newest timestamp for each topic. `topic` is the feed's own."""
        return {name or topic: times for name, times in self._time_ranges.items()} if self.timestamps else {}

    @cached_property
    def _time_ranges(self) -> dict[str, tuple[int, int]]:
        ranges = {}
        for name in dict.fromkeys(self.topics or [""]):
            own: Any = self.timestamps
            times = list(compress(own, map(name.__eq__, self.topics))) if self.topics else own
            if times := times if all(times) else [time for time in times if time is not None]:
                ranges[name] = min(times), max(times)
        return ranges

    def record_of(self, index: int) -> int:
        return int(self.ids[index].partition(b".")[0]) if self.ids else self.first + index

    def renumbered(self, shift: int) -> "MessageBatch":
        """With so much added to the record number in each id."""
        if not shift:
            return self
        parts = (suffix.partition(b".") for suffix in self.ids or ())
        ids = [b"%d%b%b" % (int(record) + shift, dot, row) for record, dot, row in parts]
        return structs.replace(self, first=self.first + shift, ids=ids or None)

    def sliced(self, start: int, stop: int | None = None) -> "MessageBatch":
        """At least one of its messages. `records` is not adjusted."""
        part = range(self.count)[start:stop]
        if len(part) == self.count:
            return self
        return structs.replace(
            self,
            lines=b"\n".join([*self.lines.split(b"\n")[part.start : part.stop], b""]),
            count=len(part),
            first=self.record_of(start),
            ids=self.ids and self.ids[start:stop],
            headers=self.headers and {name: column[start:stop] for name, column in self.headers.items()},
            **{name: column[start:stop] for name in _COLUMNS if (column := getattr(self, name))},
        )

    def only(self, indexes: Sequence[int]) -> "MessageBatch":
        """At least one of its messages, under their ids. `records` is not adjusted."""
        lines = self.lines.split(b"\n")
        return structs.replace(
            self,
            lines=b"".join([lines[at] + b"\n" for at in indexes]),
            count=len(indexes),
            first=self.record_of(indexes[0]),
            ids=[self.ids[at] if self.ids else b"%d" % (self.first + at) for at in indexes],
            headers=self.headers and {name: [c[at] for at in indexes] for name, c in self.headers.items()},
            **{name: [c[at] for at in indexes] for name in _COLUMNS if (c := getattr(self, name))},
        )
