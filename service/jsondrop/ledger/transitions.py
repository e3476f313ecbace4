"""The legal moves of a file, and the transaction that commits them with their messages and receipts."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from itertools import repeat
from typing import TypeAlias

import msgspec
from msgspec.structs import replace

from jsondrop.kafka import Position, TopicFacts, Transaction, partition_of
from jsondrop.ledger.format import Entry, Job, covered, encode_entry, object_key
from jsondrop.ledger.messages import PendingMessages
from jsondrop.ledger.states import (
    FileState,
    Published,
    Publishing,
    Quarantined,
    Settled,
    Waiting,
    entry_in,
    kind_of,
    state_of,
)
from jsondrop.model import Receipt, Unavailable

# A state may also be written again, as when publishing has got further.
MOVES: dict[type[FileState], set[type[FileState]]] = {
    Settled: {Waiting, Publishing, Published, Quarantined},
    Waiting: {Publishing, Published, Settled, Quarantined},
    Publishing: {Published, Settled, Quarantined},
    Published: {Settled, Quarantined},
    Quarantined: {Settled, Waiting, Publishing, Published},
}

# For the offsets and names that a job gains after its verdict.
_ROOM_TO_GROW = 16_384

Positions: TypeAlias = dict[tuple[str, int], Position]


class RefusedTimes(Unavailable):
    """A topic would refuse timestamps that it accepted when the file was judged."""

    def __init__(self, why: str, topic: str, times: tuple[int, int]) -> None:
        super().__init__("kafka", why)
        self.topic = topic
        self.times = times


class Change:
    """One move of one file, and the only way to write an entry. It holds only if that is still `before`."""

    def __init__(
        self,
        key: str,
        before: Entry,
        after: Entry,
        messages: PendingMessages | None = None,
        settle: Callable[[Published], Settled] | None = None,
    ) -> None:
        """`settle` takes a file that leaves nothing to do on from Published, in the same record."""
        was, now = kind_of(before), kind_of(after)
        legal = now is was or now in MOVES[was]
        # Quarantine changes nothing else, and a receipt is published once.
        frozen = Quarantined in (was, now) or was is now is Published
        if not legal or (frozen and _unparked(before) != _unparked(after)):
            raise RuntimeError(f"a file cannot go from {was.__name__} to {now.__name__}")
        self.key = key
        self.before = before
        self.after = after
        self.written = after
        """What the ledger gets."""
        self.messages = messages
        self.object_key = object_key(key).encode()
        self.publishes_receipt = bool(after.job and after.job.finished and after.job != before.job)
        self.topic_names = tuple(messages.topics) if messages else ()
        self.done: asyncio.Future[None] = asyncio.Future()
        self._settle = settle
        self._encoded: bytes | None = None

    @property
    def topics(self) -> Mapping[str, TopicFacts]:
        """With messages: all the topics of their feed."""
        return self.messages.topics if self.messages else {}

    @property
    def weight(self) -> int:
        return self.messages.batches.weight if self.messages else 0

    def complete(self, positions: Positions) -> Receipt | None:
        """Adds the offsets that its messages got. Gives the receipt, if that goes with it."""
        if not ((job := self.after.job) and (positions or self.publishes_receipt)):
            return None
        job, self._encoded = _with_offsets(job, positions), None
        self.written = self.after = replace(self.after, job=job)
        if self._settle and isinstance(state := state_of(self.after), Published):
            self.written = entry_in(self._settle(state), self.after)
        return job.receipt if self.publishes_receipt else None

    def encoded(self) -> bytes | None:
        self._encoded = self._encoded or encode_entry(self.written)
        return self._encoded

    def check_times(self) -> None:
        """Just before it is sent, as it may have waited long. Raises RefusedTimes."""
        for topic, times in self.messages.times.items() if self.messages else ():
            if why := self.topics[topic].why_refuses(*times):
                raise RefusedTimes(why, topic, times)

    def check_size(self, ledger: TopicFacts) -> None:
        """Raises Unavailable. The broker's refusal would fail the other files of the transaction too."""
        if self.before.job or not (self.after.job and self.after.job.snapshot):
            return
        if (size := len(self.encoded() or b"") + _ROOM_TO_GROW) > ledger.max_message_bytes:
            raise Unavailable(
                "kafka",
                f"the feed's settings and schemas do not fit an entry of {ledger.name}; "
                f"raise its max.message.bytes to {2 * size} and restart, or make them smaller",
            )


async def write_changes(
    transaction: Transaction,
    changes: list[Change],
    ledger_topic: TopicFacts,
    partition: int,
    receipts: TopicFacts,
) -> int:
    """Commits them all, and completes each `after` with the offsets that its messages got.

    Returns the offset of the last entry.
    """
    receipt_at = {c: partition_of(c.object_key, receipts.partitions) for c in changes if c.publishes_receipt}
    if any(change.messages for change in changes):
        await transaction.expect(
            {(ledger_topic.name, partition), *zip(repeat(receipts.name), receipt_at.values())}
        )
    ends = [await transaction.add_batches(c.messages.batches) if c.messages else {} for c in changes]
    await transaction.flush()
    written: dict[TopicFacts, set[int]] = defaultdict(set)
    finished: dict[int, list[tuple[bytes, bytes]]] = defaultdict(list)
    for change, positions in zip(changes, ends, strict=True):
        for name, number in positions:
            written[change.topics[name]].add(number)
        if receipt := change.complete(positions):
            finished[receipt_at[change]].append((change.object_key, msgspec.json.encode(receipt)))
    for number, records in finished.items():
        await transaction.add(receipts, number, *zip(*records, strict=True))
    entries = [covered(change.key, change.encoded()) for change in changes]
    end = await transaction.add(ledger_topic, partition, [change.key.encode() for change in changes], entries)
    await transaction.add_manifest(ledger_topic, partition)
    await transaction.send()  # they travel while the topics are confirmed
    for topic, numbers in written.items():
        await transaction.confirm(topic, numbers)
    await transaction.commit()
    return end.offset - 1


def _with_offsets(job: Job, positions: Positions) -> Job:
    receipt, topics = job.receipt, dict(job.receipt.topics)
    for (name, partition), end in positions.items():
        topics[name] = replace(topics[name], end_offsets=topics[name].end_offsets | {partition: end.offset})
    offsets = topics[receipt.topic].end_offsets if receipt.topic in topics else receipt.end_offsets
    return replace(
        job, receipt=replace(receipt, end_offsets=offsets, topics=topics, finished_at=datetime.now(UTC))
    )


def _unparked(entry: Entry) -> FileState:
    return state.state if isinstance(state := state_of(entry), Quarantined) else state
