"""Completes a former owner's torn transaction, by sending what was aborted of it once more."""

import logging
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from jsondrop.kafka import (
    MANIFEST_KEY,
    Cluster,
    Part,
    Position,
    TopicFacts,
    Transaction,
    TransactionalProducer,
    find_torn,
)
from jsondrop.ledger.format import covered, decode_entry, encode_entry, uncovered
from jsondrop.ledger.index import LedgerIndex
from jsondrop.model import Receipt

_Copies = Mapping[tuple[str, int], list[tuple[range, Position]]]
"""By topic and partition: the offsets that each batch had, and the end of its copy."""

log = logging.getLogger(__name__)


async def load_repaired(
    index: LedgerIndex,
    cluster: Cluster,
    producer: TransactionalProducer,
    ledger: TopicFacts,
    partition: int,
    receipts: TopicFacts,
) -> None:
    """Loads the index. `producer` has fenced the former owner, and has written nothing yet."""
    await index.load(cluster, ledger, partition)
    if index.session and index.session.open and (parts := await find_torn(cluster, ledger, partition)):
        await _repair(await producer.begin(), parts, ledger, partition, receipts)
        await index.load(cluster, ledger, partition)


async def _repair(
    transaction: Transaction,
    parts: Mapping[tuple[str, int], Part],
    ledger: TopicFacts,
    partition: int,
    receipts: TopicFacts,
) -> None:
    """It has a manifest of its own, so a successor completes it in the same way if it fails in turn."""
    aborted = {place: part.batches for place, part in parts.items() if part.aborted}
    copies = {
        place: [
            (range(each.offset, each.end), await transaction.add_sealed(each.sealed(place))) for each in old
        ]
        for place, old in aborted.items()
        if place[0] not in (ledger.name, receipts.name)
    }
    await transaction.flush()
    for (name, number), batches in aborted.items():
        for batch in batches if name == receipts.name else ():
            records = batch.records()
            values = [_moved(msgspec.json.decode(each.value, type=Receipt), copies) for each in records]
            keys = [each.key for each in records]
            await transaction.add(receipts, number, keys, list(map(msgspec.json.encode, values)))
    # Even if they were committed, since they hold the messages' offsets.
    records = [each for batch in parts[ledger.name, partition].batches for each in batch.records()]
    entries = {each.key: _entry(each.key, each.value, copies) for each in records if each.key != MANIFEST_KEY}
    await transaction.add(ledger, partition, list(entries), list(entries.values()))
    await transaction.add_manifest(ledger, partition, repair=True)
    await transaction.commit()
    places = [f"{name}:{number}" for name, number in aborted]
    log.warning("repaired a torn transaction", extra={"partition": partition, "sent_again": places})


def _entry(key: bytes, stored: bytes | None, copies: _Copies) -> bytes | None:
    if not ((value := uncovered(stored)) and (job := (entry := decode_entry(value)).job)):
        return stored
    job = replace(job, receipt=_moved(job.receipt, copies))
    return covered(key.decode(), encode_entry(replace(entry, job=job)))


def _moved(receipt: Receipt, copies: _Copies) -> Receipt:
    """With the end offsets that the copies of its messages have."""

    def ends(topic: str, before: dict[int, int]) -> dict[int, int]:
        return before | {
            number: copy.offset - (old.stop - end)
            for number, end in before.items()
            for old, copy in copies.get((topic, number), ())
            if end - 1 in old
        }

    topics = {
        name: replace(held, end_offsets=ends(name, held.end_offsets)) for name, held in receipt.topics.items()
    }
    return replace(receipt, end_offsets=ends(receipt.topic, receipt.end_offsets), topics=topics)
