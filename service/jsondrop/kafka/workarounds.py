"""Where aiokafka 0.15.0 needs help. Only this file touches its internals."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.errors import IllegalOperation, IllegalSaslStateError, KafkaConnectionError, KafkaError
from aiokafka.producer import sender
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.producer.transaction_manager import TransactionManager
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

# Beside ProducerFenced, a fenced producer raises these from its own state checks.
FENCING_SYMPTOMS = (IllegalOperation, AssertionError)

# Sequence numbers turn negative at 2**31, and brokers refuse them.
RECORDS_PER_PRODUCER = 2**30

_BOOTSTRAP_FAILURES = ("Unable connect to", "Unable to request metadata")
_connection_failure: ContextVar[str] = ContextVar("connection_failure", default="")


def _contains_abort_marker(_self: Any, batch: Any) -> bool:
    """Compaction empties old control batches, and aiokafka would raise at the first of them for good."""
    record = next(batch, None)
    return record is not None and bool(ControlRecord.parse(record.key) == ABORT_MARKER)


def _fail_producer(_self: Any, error: Exception) -> None:
    """When one topic is denied, aiokafka would send the waiting batches outside the transaction.

    A broker that does not verify them (any before 3.6) takes them, and the next commit makes them visible.
    """
    raise error


class _ConnectionFailures(logging.Handler):
    """A wrong password or certificate is only logged; what is raised says just "Unable to bootstrap"."""

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith(_BOOTSTRAP_FAILURES) and isinstance(record.args, tuple):
            cause = record.args[-1]
            if isinstance(cause, KafkaConnectionError | ConnectionResetError | IllegalSaslStateError):
                cause = "the broker hung up; do kafka.tls and kafka.sasl match its listener?"
            _connection_failure.set(str(cause) or type(cause).__name__)


def _is_no_echo(record: logging.LogRecord) -> bool:
    """A failed producer puts its one error on many futures, and asyncio would log each of them."""
    error = record.exc_info[1] if record.exc_info else None
    return not (isinstance(error, KafkaError) and "never retrieved" in str(record.msg))


# A broker ends a transaction in a few milliseconds, and aiokafka waits 20 before it asks again.
sender.BACKOFF_OVERRIDE = 0.005
PartitionRecords._contains_abort_marker = _contains_abort_marker
TransactionManager.error_transaction = _fail_producer
# Its log repeats each failed request many times a second; jsondrop reports the failed step instead.
logging.getLogger("aiokafka").propagate = False
logging.getLogger("aiokafka").addHandler(_ConnectionFailures())
logging.getLogger("asyncio").addFilter(_is_no_echo)


def explain(error: BaseException) -> str:
    if isinstance(error, FENCING_SYMPTOMS):
        return "the producer was fenced or has failed"
    if isinstance(error, KafkaConnectionError) and "bootstrap" in str(error):
        return _connection_failure.get() or str(error)
    # A bare KafkaError only says that a background task has ended.
    return (
        explain(error.__cause__)
        if type(error) is KafkaError and error.__cause__
        else str(error) or repr(error)
    )


async def commit(producer: Any, sends: Iterable[Awaitable[object]]) -> None:
    """aiokafka commits even when a send has failed, so each one is awaited first."""
    await asyncio.gather(*sends)
    await producer.commit_transaction()


async def destroy(client: Any) -> None:
    """Ends a client at once. Its own `stop()` hangs while a broker is down, and retries a commit meanwhile.

    This is also how a transaction is given up: after some errors `abort_transaction()` sends nothing,
    and the next commit would carry the aborted records. The successor's start aborts it on the broker.
    """
    client._closed = True
    network = getattr(client, "client", None) or client._client
    parts = [network, *(getattr(client, name, None) for name in ("_sender", "_coordinator", "_fetcher"))]
    owners = {id(part) for part in parts if part is not None}
    # Some of its tasks swallow a cancellation, or start others as they end.
    while tasks := [task for task in asyncio.all_tasks() if _owner_of(task) in owners]:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=0.05)
    for connection in list(network._conns.values()):
        connection.close()


def _owner_of(task: "asyncio.Task[Any]") -> int | None:
    frame = getattr(task.get_coro(), "cr_frame", None)
    if frame is None or not frame.f_globals["__name__"].startswith("aiokafka."):
        return None
    return id(frame.f_locals.get("self"))


async def leave_group(consumer: Any) -> None:
    """Says goodbye if the broker listens, so that the others need not wait out the session."""
    coordinator = consumer._coordinator
    coordinator._coordination_task.cancel()  # it would rejoin
    with suppress(KafkaError, TimeoutError):
        async with asyncio.timeout(2):
            await coordinator._maybe_leave_group()


def generation_of(consumer: Any) -> int:
    """Negative outside the group, when a broker would accept any offset commit."""
    return int(consumer._coordinator.generation)


AppendRecord = Callable[[int, int, bytes | None, bytes | None, list[tuple[str, bytes]]], object]


def record_appender(batch: BatchBuilder) -> AppendRecord:
    """The compiled `append(offset, timestamp, key, value, headers)`; the public one costs twice as much.

    It returns None when the batch is full. Tell `seal_batch` how many it took.
    """
    append: AppendRecord = batch._builder.append
    return append


def seal_batch(batch: BatchBuilder, records: int) -> None:
    batch._relative_offset = records
    batch.close()
