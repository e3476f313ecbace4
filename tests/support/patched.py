"""`jsondrop` with some of its steps patched, so that the product needs no hooks for tests.

rig.start(**patched(small_transactions=True, halts={"inbox/orders/a.json": "before commit 2"}))
"""

import asyncio
import gc
import itertools
import json
import os
import select
import signal
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

_VARIABLE = "TEST_PATCHES"
_RELEASE = "released"


def patched(**patches):
    """Options for `rig.start` and `rig.run_once`. Each name is that of a function below."""
    return {"program": (sys.executable, __file__), "env": {_VARIABLE: json.dumps(patches)}}


def wait_for_halt(service, key):
    service.wait_until(lambda: f"halted {key}\n" in service.output(), timeout=80)


def release_halts(rig):
    (rig.folder / _RELEASE).touch()


def constants(values):
    """By dotted name below `jsondrop`."""
    for dotted, value in values.items():
        module, _, name = f"jsondrop.{dotted}".rpartition(".")
        assert hasattr(resolve_name(module), name), dotted
        setattr(resolve_name(module), name, value)


def small_transactions(size):
    """Of that many bytes. True gives one for each run of messages: several for a file of a few MiB."""
    from jsondrop.ingest.slots import Lane

    init = Lane.__init__
    Lane.__init__ = lambda lane, *args, **sizes: init(lane, *args, **sizes | {"transaction_bytes": int(size)})


def halts(places):
    """By key: `before commit N` or `after commit N` of its messages. Its partition waits there."""
    from jsondrop.ledger import writer

    write_changes, commits = writer.write_changes, Counter()

    async def halt(keys, side):
        for key in keys:
            if places.get(key) == f"{side} commit {commits[key]}":
                os.write(2, f"halted {key}\n".encode())
                while not _released():
                    await asyncio.sleep(0.05)

    async def write_with_halts(transaction, changes, *rest):
        commit, keys = transaction.commit, [change.key for change in changes if change.messages]

        async def commit_with_halts():
            commits.update(keys)
            await transaction.flush()
            await halt(keys, "before")
            await commit()
            await halt(keys, "after")

        transaction.commit = commit_with_halts
        return await write_changes(transaction, changes, *rest)

    writer.write_changes = write_with_halts


def halted_repairs(_on):
    """Each repair of a torn transaction waits for good, with all written but still open."""
    from jsondrop.kafka.producer.transactions import Transaction

    add_manifest = Transaction.add_manifest

    async def add_and_halt(transaction, topic, partition, *, repair=False):
        await add_manifest(transaction, topic, partition, repair=repair)
        if repair:
            await transaction.flush()
            os.write(2, f"halted repair {partition}\n".encode())
            await asyncio.Future()

    Transaction.add_manifest = add_and_halt


def _cut_commits(is_chosen):
    """Resets a commit's connection once the broker's answer has come, and before it is read.

    `is_chosen` is asked for each transaction that holds messages.
    """
    from aiokafka.conn import AIOKafkaConnection
    from aiokafka.protocol.transaction import EndTxnRequest

    from jsondrop.ledger import writer

    send, write_changes, chosen = AIOKafkaConnection.send, writer.write_changes, set()

    async def write_and_choose(transaction, changes, topic, number, *rest):
        if any(change.messages for change in changes) and is_chosen():
            chosen.add(str(number))
        return await write_changes(transaction, changes, topic, number, *rest)

    def reset_when_answered(transport):
        if transport.is_closing():
            return
        if select.select([transport.get_extra_info("socket").fileno()], [], [], 0)[0]:
            os.write(2, b"cut a commit's connection\n")
            transport.abort()
        else:
            asyncio.get_running_loop().call_later(0.005, reset_when_answered, transport)

    def send_and_cut(connection, request, **options):
        answer = send(connection, request, **options)
        if (
            isinstance(request, EndTxnRequest)
            and (number := request._transactional_id.split(".")[-1]) in chosen
        ):
            chosen.remove(number)
            connection._writer.transport.pause_reading()
            reset_when_answered(connection._writer.transport)
        return answer

    AIOKafkaConnection.send, writer.write_changes = send_and_cut, write_and_choose


def lost_answers(numbers):
    """These commits of messages go through, but their answers are lost with their connections."""
    commits = itertools.count(1)
    _cut_commits(lambda: next(commits) in numbers)


def lost_answer_on_request(path):
    """The same for a commit of whichever worker removes that file."""

    def take_request():
        with suppress(FileNotFoundError):
            os.unlink(path)
            return True

    _cut_commits(take_request)


def slow_rejoin(seconds):
    """A woken zombie keeps its partitions for this long, and so has time to do its worst."""
    from aiokafka.consumer.group_coordinator import GroupCoordinator

    prepare = GroupCoordinator._on_join_prepare

    async def prepare_late(coordinator, former_assignment):
        await asyncio.sleep(seconds if former_assignment else 0)
        await prepare(coordinator, former_assignment)

    GroupCoordinator._on_join_prepare = prepare_late


def poison(text):
    """A file that holds this text kills its worker, as running out of memory would."""
    from jsondrop.pipeline.engine import Engine

    feed = Engine.feed

    def feed_or_die(engine, chunk):
        if text.encode() in chunk:
            os.kill(os.getpid(), signal.SIGKILL)
        return feed(engine, chunk)

    Engine.feed = feed_or_die


def poison_step(place):
    """`publish` or `move`, a key and a size: that upload kills its worker in that step."""
    from jsondrop.ledger import writer
    from jsondrop.storage.s3.store import S3Store

    write_changes, copy = writer.write_changes, S3Store.copy

    def die_if(step, uploads):
        if any([step, upload.key, upload.size] == place for upload in uploads):
            os.kill(os.getpid(), signal.SIGKILL)

    def write_or_die(transaction, changes, *rest):
        die_if("publish", [change.after.job.file.upload for change in changes if change.messages])
        return write_changes(transaction, changes, *rest)

    def copy_or_die(bucket, upload, *rest, **options):
        die_if("move", [upload])
        return copy(bucket, upload, *rest, **options)

    writer.write_changes, S3Store.copy = write_or_die, copy_or_die


def crash(text):
    """Each worker fails at its start, with an exception that holds this text."""
    from jsondrop.worker.worker import Worker

    async def fail(_worker):
        raise ValueError(text)

    Worker.run = fail


def misreading(pair):
    """As a release that reads the first text as the second."""
    from jsondrop.parser.reader import RecordReader

    feed = RecordReader.feed
    RecordReader.feed = lambda reader, chunk: feed(reader, chunk.replace(*map(str.encode, pair)))


def no_topic_ids(_on):
    """As release 0.1.0, or on a cluster older than Kafka 2.8."""
    from jsondrop.kafka import topics

    topics.id_in = lambda _: None


def no_ledger(_on):
    """A new owner of a partition remembers nothing."""
    from jsondrop.ledger.index import LedgerIndex

    async def nothing(*_):
        pass

    LedgerIndex.load = nothing


def unreadable_ledger(partition):
    """As if this partition of the ledger had no leader."""
    from jsondrop.ledger.index import LedgerIndex
    from jsondrop.model.errors import Unavailable

    load = LedgerIndex.load

    async def load_or_fail(ledger, cluster, topic, number):
        if number == partition:
            raise Unavailable("kafka", "no leader")
        return await load(ledger, cluster, topic, number)

    LedgerIndex.load = load_or_fail


def stuck_partition(partition):
    """Its first commit fails, and then its ledger cannot be read until `release_halts`."""
    from jsondrop.ledger import writer
    from jsondrop.ledger.index import LedgerIndex
    from jsondrop.model.errors import Unavailable

    write_changes, load, failed = writer.write_changes, LedgerIndex.load, []

    async def write_or_fail(transaction, changes, topic, number, *rest):
        if number == partition and not failed:
            failed.append(number)
            raise Unavailable("kafka", "no leader")
        return await write_changes(transaction, changes, topic, number, *rest)

    async def load_or_fail(ledger, cluster, topic, number):
        if number in failed and not _released():
            raise Unavailable("kafka", "no leader")
        await load(ledger, cluster, topic, number)

    writer.write_changes, LedgerIndex.load = write_or_fail, load_or_fail


def missed_cancellations(_on):
    """Each partition's watch and each sweeper misses its first, as `wait_for` may in Python 3.11."""
    from jsondrop.events.sweep import Sweeper
    from jsondrop.worker.partition import Partition

    def twice(run):
        async def run_on(*arguments):
            with suppress(asyncio.CancelledError):
                await run(*arguments)
            await asyncio.Future()

        return run_on

    Partition._watch, Sweeper.run = twice(Partition._watch), twice(Sweeper.run)


def census(path):
    """On SIGUSR1 it writes there how many objects of each type it has made and not freed."""

    def write(*_):
        counts = Counter(type(each).__name__ for each in gc.get_objects())
        (draft := Path(f"{path}.draft")).write_text(json.dumps(counts))
        draft.replace(path)

    signal.signal(signal.SIGUSR1, write)


def rejoins(_on):
    """On SIGUSR2 it leaves the group with its partitions, and joins again with new clients."""
    from jsondrop.kafka.group import Member
    from jsondrop.model.errors import Unavailable

    poll, faults = Member.poll, []

    async def poll_or_fail(member):
        if faults:
            raise faults.pop()
        return await poll(member)

    Member.poll = poll_or_fail
    signal.signal(signal.SIGUSR2, lambda *_: faults.append(Unavailable("kafka", "thrown out")))


def _released():
    return Path(sys.argv[sys.argv.index("-c") + 1]).with_name(_RELEASE).exists()


def _apply():
    for name, argument in json.loads(os.environ[_VARIABLE]).items():
        globals()[name](argument)


if __name__ == "__mp_main__":  # a child of `--workers`
    _apply()
elif __name__ == "__main__":
    from jsondrop.cli.main import main

    if "--workers" not in sys.argv:  # that parent must not load the metrics before it has set them up
        _apply()
    main()
