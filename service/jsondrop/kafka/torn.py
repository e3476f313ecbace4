"""Finds a transaction that was committed in some of its partitions and aborted in the others.

A coordinator that dies with a commit in its own log alone, and is back before it is missed, writes commit
markers that its successor knows nothing of. That one aborts the rest, at a fence or a timeout.
"""

import logging
from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import cache
from typing import NamedTuple

from aiokafka.errors import TopicAuthorizationFailedError, UnknownTopicOrPartitionError, for_code

from jsondrop.kafka.connection import Cluster
from jsondrop.kafka.producer.batches import Place
from jsondrop.kafka.producer.manifest import Manifest, Span, manifest_in
from jsondrop.kafka.reader import TopicReader
from jsondrop.kafka.stored import StoredBatch
from jsondrop.kafka.topics import TopicFacts
from jsondrop.model import Unavailable

WHY_READ = "Without it, a transaction that a broker's crash has torn cannot be found and repaired."

log = logging.getLogger(__name__)


class Part(NamedTuple):
    """What one partition holds of a transaction."""

    batches: list[StoredBatch]
    """Of a committed part maybe only the first, except in the ledger."""
    aborted: bool


async def find_torn(cluster: Cluster, ledger: TopicFacts, partition: int) -> dict[Place, Part] | None:
    """The parts of the last transaction in this partition, if those that were aborted must be sent again.

    Its producer must have been fenced, for only then has each partition its marker.
    """
    if not (last := await _last_manifest(cluster, ledger, partition)):
        return None
    batch, manifest = last
    parts: dict[Place, Part] = {}
    for name, spans in manifest.spans.items():
        try:
            parts |= await _parts_in(cluster, name, spans, batch, whole=name == ledger.name)
        except Unavailable as error:
            if not isinstance(error.__cause__, TopicAuthorizationFailedError):
                raise
            _warn_of_denial(name)
    # One commit marker proves that the commit was asked for, and so that every batch had arrived.
    outcomes = {part.aborted for part in parts.values()}
    if True not in outcomes or not (False in outcomes or manifest.repair):
        return None
    missing = [
        f"{name}:{number}"
        for name, spans in manifest.spans.items()
        for number in spans
        if (name, number) not in parts
    ]
    if missing:
        text = "a transaction was torn, and some of it cannot be read; its messages may be lost or repeated"
        log.error(text, extra={"partition": partition, "unread": missing})
    # To commit the ledger's part could then lose messages, where to leave it only repeats some.
    return None if (missing and batch.aborted) or (ledger.name, partition) not in parts else parts


async def _last_manifest(
    cluster: Cluster, ledger: TopicFacts, partition: int
) -> tuple[StoredBatch, Manifest] | None:
    """None if something else was committed after it, or nothing was aborted."""
    async with TopicReader(cluster, ledger, [partition]) as reader:
        start = end = (await reader.ends())[partition]
        last, manifest, any_abort = None, None, False
        while start and not last:
            start = max(0, start - 3 * (end - start) - 4)
            async for batch in reader.stored(partition, start, end, stable_end=end):
                if batch.is_marker:
                    any_abort = any_abort or bool(batch.aborted)
                    continue
                record = batch.records()[-1]
                if (found := manifest_in(record.key, record.headers)) or not batch.aborted:
                    last, manifest, any_abort = batch, found, False
    return (last, manifest) if last and manifest and any_abort else None


async def _parts_in(
    cluster: Cluster, name: str, spans: dict[int, Span], like: StoredBatch, *, whole: bool
) -> dict[Place, Part]:
    """Less those that have gone, as with their topic."""
    async with cluster.step(f"read {name}"):
        code, *_, partitions = (await cluster.brokers.metadata(name)).topics[0]
        if code and for_code(code) is not UnknownTopicOrPartitionError:
            raise for_code(code)(name)
    if not (numbers := [number for number in spans if number < len(partitions)]):
        return {}
    parts = {}
    async with TopicReader(cluster, TopicFacts(name, len(partitions), 0, ""), numbers) as reader:
        stable, ends = await reader.ends(stable=True), await reader.ends()
        for number in numbers:
            # Another producer's open transaction must not hold up the takeover. Behind one, only the marker
            # tells the outcome, and that lies past the span.
            span = spans[number]
            end = span.end if span.end is not None and span.end <= stable[number] else ends[number]
            batches = reader.stored(number, span.start, end, stable_end=stable[number])
            async with aclosing(batches):
                if part := await _part_among(batches, span, like, whole):
                    parts[name, number] = part
    return parts


async def _part_among(
    batches: AsyncIterator[StoredBatch], span: Span, like: StoredBatch, whole: bool
) -> Part | None:
    """An aborted part counts only if all of it is there. A committed one is read `whole` only if asked."""
    found, aborted, left = list[StoredBatch](), None, span.records
    async for batch in batches:
        if not found and span.end is not None and batch.offset >= span.end:
            break
        if batch.producer_id != like.producer_id:
            continue
        if batch.is_marker and found:
            aborted = batch.aborted
            break
        if batch.epoch > like.epoch:
            break
        if batch.epoch == like.epoch and 0 <= batch.sequence - span.sequence < span.records:
            found.append(batch)
            left -= batch.count_left
            aborted = batch.aborted if aborted is None else aborted
            if aborted is not None and (left <= 0 or not (aborted or whole)):
                break
    return None if aborted is None or (aborted and left > 0) else Part(found, aborted)


@cache
def _warn_of_denial(topic: str) -> None:
    log.warning(f"Read on a topic is denied. {WHY_READ}", extra={"topic": topic})
