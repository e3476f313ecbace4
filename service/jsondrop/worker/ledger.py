"""One partition of the ledger, read back into memory."""

from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

import msgspec

from jsondrop.errors import ConfigError
from jsondrop.kafka.connection import Cluster
from jsondrop.kafka.reader import Record, read_to_end
from jsondrop.kafka.topics import TopicFacts
from jsondrop.worker.entries import LEDGER_VERSION, NO_ENTRY, TENURE_KEY, Entry, Tenure

Stored = TypeVar("Stored", Entry, Tenure)


@dataclass
class Ledger:
    entries: dict[str, Entry] = field(default_factory=dict)
    """The least recently changed come first."""
    tenure: Tenure | None = None

    @classmethod
    async def load(cls, cluster: Cluster, topic: TopicFacts, partition: int) -> "Ledger":
        """Whole only if the former owner has been fenced first."""
        ledger = cls()
        async with aclosing(read_to_end(cluster, topic, [partition])) as runs:
            async for records in runs:
                for record in records:
                    if record.key == TENURE_KEY:
                        ledger.tenure = decode(topic, record, Tenure)
                    elif record.key:
                        entry = decode(topic, record, Entry) if record.value else NO_ENTRY
                        ledger.put(record.key.decode(), entry)
        return ledger

    def get(self, key: str) -> Entry:
        return self.entries.get(key, NO_ENTRY)

    def put(self, key: str, entry: Entry) -> None:
        self.entries.pop(key, None)
        if entry != NO_ENTRY:
            self.entries[key] = entry

    def expired(self, now: float) -> list[str]:
        return [key for key, entry in self.entries.items() if entry.keep_until < now and not entry.unfinished]

    def beyond(self, cap: int) -> list[str]:
        """The finished keys to forget, so that no more than `cap` remain."""
        finished = (key for key, entry in self.entries.items() if not entry.unfinished)
        return list(islice(finished, max(0, len(self.entries) - cap)))


def encode(entry: Entry) -> bytes | None:
    return None if entry == NO_ENTRY else msgspec.json.encode(entry)


def decode(topic: TopicFacts, record: Record, kind: type[Stored]) -> Stored:
    """Raises ConfigError: to skip an entry could publish its file twice."""
    try:
        stored = msgspec.json.decode(record.value or b"", type=kind)
        if stored.version <= LEDGER_VERSION:
            return stored
    except (msgspec.DecodeError, UnicodeError):
        pass
    raise ConfigError(
        f"cannot read {topic.name} at partition {record.partition}, offset {record.offset}: "
        "it was written by a newer jsondrop, or by another program"
    )
