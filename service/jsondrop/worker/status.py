"""A worker tells the status topic, and the gauges, what it is doing."""

import asyncio
import os
import socket
import time
from collections import Counter
from contextlib import suppress
from heapq import nsmallest

import msgspec

from jsondrop.config import DEFAULT_SOURCE
from jsondrop.kafka import Outgoing, Sender
from jsondrop.model import Unavailable
from jsondrop.observe import LISTED_FILES, ActiveFile, WorkerStatus, metrics, worst_first
from jsondrop.worker.worker import Worker

REPORT_SECONDS = 0.5
HEARTBEAT_SECONDS = 5


def worker_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


def status_of(worker: Worker) -> WorkerStatus:
    partitions = worker.partitions.values()
    files = [file for partition in partitions for file in partition.files.values()]
    held = [file.held for file in files if file.held and not file.woken]
    in_slots = (file.task for file in files if file.task.slot.held)
    active = [
        ActiveFile(task.key, task.feed_name, task.stage, task.done, task.total, task.context.source.name)
        for task in in_slots
    ]
    held_counts = sum((p.backlog.held for p in partitions), Counter(file.reason for file in held))
    problems = [worker.problem, *(partition.writer.problem for partition in partitions)]
    inboxes = {name: sweeper.summary for name, sweeper in worker.sweepers.items() if sweeper.summary}
    outputs = worker.outputs.values()
    return WorkerStatus(
        worker=worker_name(os.getpid()),
        joined=worker.joined and all(partition.writer.loaded.is_set() for partition in partitions),
        partitions=sorted(worker.partitions),
        problem=next(filter(None, problems), None),
        queued=max(0, len(files) - len(held) - len(active)) + sum(p.backlog.queued for p in partitions),
        active=active,
        held_counts=dict(held_counts),
        held=nsmallest(LISTED_FILES, held, key=worst_first),
        inbox=inboxes.pop(DEFAULT_SOURCE, None),
        inboxes=inboxes,
        event_problems=worker.poll_failures.by_name,
        writes_to=sorted({each.source.bucket_uri + folder for each in outputs for folder in each.in_use}),
        config=worker.config,
        config_problem=worker.config_problem,
        never_reads=sorted({each.source.bucket_uri + folder for each in outputs for folder in each.known}),
    )


async def report(worker: Worker, sender: Sender, topic: str) -> None:
    """Runs until it is cancelled."""
    async with asyncio.TaskGroup() as tasks:
        sent, sent_at, sending = None, 0.0, None
        while True:
            status = status_of(worker)
            _set_gauges(worker, status)
            due = status != sent or time.monotonic() - sent_at > HEARTBEAT_SECONDS
            # The gauges go on while Kafka does not answer.
            if due and (not sending or sending.done()):
                sent, sent_at = status, time.monotonic()
                sending = tasks.create_task(_send(sender, topic, status))
            await asyncio.sleep(REPORT_SECONDS)


async def say_goodbye(worker: Worker, sender: Sender, topic: str) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(1):
            await _send(sender, topic, msgspec.structs.replace(status_of(worker), leaving=True))


async def _send(sender: Sender, topic: str, status: WorkerStatus) -> None:
    with suppress(Unavailable):  # the next one replaces it, and the worker's own retries show the outage
        await sender.send(topic, [Outgoing(0, status.worker.encode(), msgspec.json.encode(status))])


def _set_gauges(worker: Worker, status: WorkerStatus) -> None:
    counts = Counter(status.held_counts)
    metrics.IN_PROGRESS.set(len(status.active))
    metrics.HELD.labels("waiting").set(counts["control"] + counts["order"])
    metrics.HELD.labels("failing").set(counts["failing"])
    metrics.HELD.labels("parked").set(counts["parked"])
    metrics.LEDGER_ENTRIES.set(sum(p.writer.index.size for p in worker.partitions.values()))
