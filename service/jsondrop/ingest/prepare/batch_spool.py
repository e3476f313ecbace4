"""A large file's transactions, built while it is read, so that publishing has only to send them."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import msgspec

from jsondrop.config import MiB
from jsondrop.kafka import SealedBatch
from jsondrop.ledger import PendingMessages
from jsondrop.model import Checksum, MessageBatch, Unavailable
from jsondrop.pipeline import Spool

FILLING_BYTES = 3 * MiB
"""Past this, the batches of many partitions go to the spool before they are full."""

_Stored = tuple[SealedBatch, int, int]
"""A batch without its payload, and that one's offset and size in the spool."""


class _Contents(msgspec.Struct, array_like=True):
    """Follows a transaction's payloads in the spool."""

    batches: list[_Stored]
    counts: dict[str, int]
    times: dict[str, tuple[int, int]]
    checksum: Checksum


class BatchSpool:
    def __init__(self, spool: Spool, empty: PendingMessages, transaction_bytes: int) -> None:
        self._spool = spool
        self._pending = empty
        self._transaction_bytes = transaction_bytes
        self._batches: list[_Stored] = []
        """Of the transaction that is being built."""
        self._latest: list[_Stored] = []
        """Of the one that was last given out."""
        self._contents: list[tuple[int, int]] = []
        self._kept: dict[int, bytes] = {}

    def add(self, batch: MessageBatch) -> None:
        if not self._spool.dropped:
            self._pending.add(batch)
            self._store_sealed()
            if self._pending.batches.weight >= FILLING_BYTES:
                self._pending.batches.seal_blocks()
                self._store_sealed()
            if self._pending.fills(self._transaction_bytes):
                self.end_transaction()

    def end_transaction(self) -> None:
        pending = self._pending
        if pending.counts:
            pending.batches.seal_all()
            self._store_sealed()
            contents = _Contents(self._batches, pending.counts, pending.times, pending.checksum)
            self._contents.append(self._store(msgspec.msgpack.encode(contents)))
            self._pending, self._batches = pending.following(), []

    def transactions(self) -> Iterator[PendingMessages]:
        """Their batches are read only as they are sent."""
        for place in self._contents:
            contents = msgspec.msgpack.decode(self._spool.read(*place), type=_Contents)
            messages = self._pending.following()
            messages.counts.update(contents.counts)
            messages.times, messages.checksum = contents.times, contents.checksum
            self._latest = contents.batches
            for batch, offset, size in contents.batches:
                messages.batches.add_stored(partial(self._load, batch, offset, size), size)
            yield messages

    def keep_the_latest(self) -> None:
        """In memory. The writer finishes a transaction that it has begun, even if the spool is closed."""
        with suppress(Unavailable):
            self._kept = {offset: self._spool.read(offset, size) for _, offset, size in self._latest}

    def _load(self, batch: SealedBatch, offset: int, size: int) -> SealedBatch:
        if offset not in self._kept and self._spool.dropped:
            raise Unavailable("spool", "cannot read a file's batches back")
        return batch._replace(payload=self._kept.get(offset) or self._spool.read(offset, size))

    def _store_sealed(self) -> None:
        for batch in self._pending.batches.take_sealed():
            self._batches.append((batch._replace(payload=b""), *self._store(batch.payload)))

    def _store(self, data: bytes) -> tuple[int, int]:
        offset = self._spool.size
        self._spool.append(data)
        return offset, len(data)
