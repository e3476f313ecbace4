"""Keeps the overview current: probes of the dependencies, and what all workers report."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from functools import partial
from typing import TypeVar

import msgspec

from jsondrop.errors import Dependency, Unavailable
from jsondrop.kafka.connection import Cluster
from jsondrop.kafka.reader import follow
from jsondrop.kafka.topics import TopicFacts
from jsondrop.observe.overview import Overview
from jsondrop.observe.retries import keep_trying, note_retry
from jsondrop.observe.status import WorkerStatus
from jsondrop.prepare.receipt import Receipt
from jsondrop.runtime.connections import Connections
from jsondrop.worker.layout import Layout

PROBE_SECONDS = 3
PROBE_TIMEOUT_SECONDS = 5
RECEIPT_OFFSETS_BACK = 500

T = TypeVar("T")


async def probe_dependencies(overview: Overview, links: Connections) -> None:
    """Runs until it is cancelled."""
    ping_kafka = partial(links.topics.describe, links.settings.own_topic("work"))
    await asyncio.gather(_probe(overview, "s3", links.bucket.ping), _probe(overview, "kafka", ping_kafka))


async def follow_workers(overview: Overview, cluster: Cluster, layout: Layout) -> None:
    """Runs until it is cancelled."""
    await asyncio.gather(
        keep_trying(partial(_follow, cluster, layout.status, 0, WorkerStatus, overview.add_status)),
        keep_trying(
            partial(_follow, cluster, layout.receipts, RECEIPT_OFFSETS_BACK, Receipt, overview.add_receipt)
        ),
    )


async def _probe(overview: Overview, dependency: Dependency, ping: Callable[[], Awaitable[object]]) -> None:
    while True:
        try:
            await asyncio.wait_for(ping(), PROBE_TIMEOUT_SECONDS)
            overview.problems[dependency] = None
        except (Unavailable, TimeoutError) as error:
            overview.problems[dependency] = problem = str(error) or "no answer in time"
            note_retry(Unavailable(dependency, problem))
        await asyncio.sleep(PROBE_SECONDS)


async def _follow(
    cluster: Cluster, topic: TopicFacts, back: int, kind: type[T], add: Callable[[T], None]
) -> None:
    decode = msgspec.json.Decoder(kind).decode
    async with aclosing(follow(cluster, topic, back)) as runs:
        async for records in runs:
            for record in records:
                with suppress(msgspec.DecodeError, UnicodeError):  # only the view misses it
                    add(decode(record.value or b""))
