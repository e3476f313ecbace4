"""Batches written by column, held to those that aiokafka builds record by record."""

import random
from base64 import b64encode
from collections import defaultdict
from itertools import chain
from unittest.mock import Mock, patch

import pytest
from aiokafka.conn import AIOKafkaConnection
from aiokafka.partitioner import murmur2
from aiokafka.protocol.produce import ProduceRequest, ProduceRequest_v7
from aiokafka.protocol.struct import Struct
from aiokafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from hypothesis import given, settings
from hypothesis import strategies as st

from jsondrop.encode import records
from jsondrop.encode.varints import varint, varints
from jsondrop.kafka.producer import batches
from jsondrop.kafka.topics import TopicFacts
from jsondrop.ledger import messages as pending_module
from jsondrop.ledger.messages import PendingMessages, Routing
from jsondrop.model.messages import END_OF_9999, MessageBatch

NOW, PRODUCER, SOURCE, FILE_ID = 1_750_000_000_000, (2**40, 7, 12345), "s3://b/é %d\n.json", "f" * 20
ROUTING = Routing(SOURCE, FILE_ID, "own", {"own": 7, "other": 1})
# Either side of each size at which a length takes another byte.
SIZES = [0, 0, 1, 5, 5, 20, 63, 64, 300]
LARGE = [8191, 8192, 70_000]
PACKED = batches._FillingBatch._packed


@pytest.fixture(autouse=True)
def still_clock(monkeypatch):
    monkeypatch.setattr(batches, "_now", lambda: NOW)


@st.composite
def message_batches(draw):
    rng, count = random.Random(draw(st.integers())), draw(st.sampled_from([1, 2, 9, 70, 150]))
    first = max(1, 10 ** draw(st.integers(0, 11)) - rng.randrange(count + 2))
    sizes = SIZES * 9 + LARGE * draw(st.booleans())

    def column(make, nulls=True):
        share = draw(st.sampled_from([0, 0, 0.3, 1])) if nulls else 0
        return [None if rng.random() < share else make() for _ in range(count)]

    def maybe(make, nulls=True):
        return column(make, nulls) if draw(st.booleans()) else None

    def binary():
        return rng.randbytes(rng.choice(sizes))

    keys, deletes = maybe(binary), draw(st.booleans())
    lines = column(lambda: b'{"%b":" "}' % (b"x" * rng.choice(sizes)), nulls=bool(keys and deletes))
    return MessageBatch(
        b"".join((line or b"null") + b"\n" for line in lines),
        count,
        count,
        first,
        ids=maybe(lambda: b"%d.%d" % (first, rng.randrange(12)), nulls=False),
        keys=keys,
        values=maybe(binary),
        topics=maybe(lambda: rng.choice(["own", "other"]), nulls=False),
        timestamps=maybe(lambda: rng.randrange(END_OF_9999) >> rng.randrange(50)),
        headers={name: column(binary) for name in draw(st.sets(st.sampled_from(["a", "é" * 40, "%b"])))}
        or None,
    )


def one_by_one(file, topics):
    """Each partition's records, as the arguments of aiokafka's `append`."""
    places = defaultdict(list)
    for batch in file:
        for at, line in enumerate(batch.lines.splitlines()):
            item = {name: column[at] for name, column in batch.columns.items()}
            topic, key, time = topics[item.get("topics", "own")], item.get("keys"), item.get("timestamps")
            number = ROUTING.partitions[topic.name] if key is None else murmur2(key) & 0x7FFFFFFF
            suffix = batch.ids[at] if batch.ids else str(batch.first + at).encode()
            headers = [
                ("jsondrop.source", SOURCE.encode()),
                ("jsondrop.id", FILE_ID.encode() + b":" + suffix),
            ]
            headers += [(name, c[at]) for name, c in (batch.headers or {}).items() if c[at] is not None]
            value = item.get("values", None if line == b"null" else line)
            place = topic.name, number % topic.partitions
            places[place].append((NOW if time is None else time, key, value, headers))
    return places


def by_aiokafka(arguments):
    builder = DefaultRecordBatchBuilder(2, 0, 1, *PRODUCER, 1 << 30)
    for offset, each in enumerate(arguments):
        builder.append(offset, *each)
    return bytes(builder.build())


def sealed(file, topics, compression="none"):
    pending = PendingMessages(ROUTING, topics, compression)
    for batch in file:
        pending.add(batch)
    pending.batches.seal_all()
    return pending.batches.sealed


def assert_same_bytes(file, topics):
    left = one_by_one(file, topics)
    for batch in (built := sealed(file, topics)):
        arguments, stamped = left[batch.place][: batch.records], batch.stamped(*PRODUCER)
        del left[batch.place][: batch.records]
        assert stamped == by_aiokafka(arguments)
        assert batch.records == 1 or len(stamped) <= topics[batch.place[0]].max_batch_bytes * 0.9
    assert not any(left.values())
    return built


def topics_of(partitions=1, limit=1 << 20, **facts):
    return {
        "own": TopicFacts("own", partitions, limit, "", **facts),
        "other": TopicFacts("other", 3, 1 << 20, ""),
    }


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(message_batches(), min_size=1, max_size=3),
    st.integers(1, 5),
    st.sampled_from([2000, 1 << 20]),
    st.sampled_from([500, batches.BLOCK_BYTES]),
)
def test_any_messages_give_aiokafkas_bytes(file, partitions, limit, block_bytes):
    with patch.object(batches, "BLOCK_BYTES", block_bytes):
        assert_same_bytes(file, topics_of(partitions, limit))


@st.composite
def plain_batches(draw):
    rng, count = random.Random(draw(st.integers())), draw(st.sampled_from([1, 2, 63, 70, 1100]))
    first = max(1, 10 ** draw(st.integers(0, 11)) - rng.randrange(count + 2))
    sizes = [8, 9, 63, 64, 300] * 40 + [4095, 4096, 8100, 8191, 8192] * draw(st.booleans())
    lines = b"".join(b'{"%b":" "}\n' % (b"x" * (size - 8)) for size in rng.choices(sizes, k=count))
    return MessageBatch(lines, count, count, first)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(plain_batches(), min_size=1, max_size=3), st.sampled_from([20_000, 1 << 20]))
def test_plain_messages_give_aiokafkas_bytes_with_no_body_for_each(file, limit):
    with patch.multiple(pending_module, SHARING_BYTES=0, message_bodies=None):
        assert_same_bytes(file, topics_of(limit=limit))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(plain_batches() | message_batches(), min_size=2, max_size=4))
def test_plain_messages_and_others_stay_in_order(file):
    with patch.object(pending_module, "SHARING_BYTES", 0):
        assert_same_bytes(file, topics_of())


@pytest.mark.parametrize("codec", ["snappy", "lz4"])
@pytest.mark.parametrize("stored_as", ["producer", "snappy", "lz4"])
@pytest.mark.parametrize("noisy", [False, True])
def test_a_batch_is_filled_after_compression_unless_the_topic_would_undo_it(codec, stored_as, noisy):
    rng, topics = random.Random(1), topics_of(limit=200_000, compression=stored_as)
    most_uncompressed = 4_000_000 if stored_as in ("producer", codec) else 180_000
    texts = [b64encode(rng.randbytes(3000)) if noisy and n > 20 else b"x" * 4000 for n in range(1100)]
    lines = [b'{"a":"%b"}\n' % text for text in texts]
    file = [MessageBatch(b"".join(lines[at : at + 10]), 10, 10, at + 1) for at in range(0, len(lines), 10)]
    stamped = [each.stamped(*PRODUCER) for each in sealed(file, topics, codec)]
    read = [[(r.timestamp, r.key, r.value, list(r.headers)) for r in DefaultRecordBatch(s)] for s in stamped]
    assert list(chain(*read)) == one_by_one(file, topics)["own", 0]
    assert max(map(len, stamped)) <= 180_000
    largest = 4000 * max(map(len, read))
    assert largest <= most_uncompressed and (noisy or largest > most_uncompressed * 0.6)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from(["snappy", "lz4"]), st.integers(), st.booleans())
def test_a_block_that_shrinks_less_than_those_before_it_goes_whole_to_the_next_batch(codec, seed, timed):
    rng, topics, file = random.Random(seed), topics_of(limit=200_000, compression="producer"), []
    for at, noise in enumerate([*[0] * 20, 5000, 5000, 5000, *rng.choices([0, 300, 6000], k=5)]):
        lines = (b'{"a":"%-8000b"}\n' % b64encode(rng.randbytes(noise)) for _ in range(10))
        times = rng.choices(range(NOW), k=10) if timed else None
        file.append(MessageBatch(b"".join(lines), 10, 10, 10 * at + 1, timestamps=times))
    with (
        patch.object(batches, "BLOCK_BYTES", 80_000),
        patch.object(batches._FillingBatch, "_packed", autospec=True, side_effect=PACKED) as packed,
    ):
        stamped = [each.stamped(*PRODUCER) for each in sealed(file, topics, codec)]
    assert sum(call.args[2] for call in packed.call_args_list) > 10 * len(file)  # some were packed twice
    assert max(map(len, stamped)) <= 180_000
    read = [list(DefaultRecordBatch(each)) for each in stamped]
    assert all([r.offset for r in each] == list(range(len(each))) for each in read)
    found = [(r.timestamp, r.key, r.value, list(r.headers)) for r in chain(*read)]
    assert found == one_by_one(file, topics)["own", 0]


@pytest.mark.parametrize("timed", [False, True])
def test_usual_messages_fill_their_batches_with_no_number_spelled_alone(monkeypatch, timed):
    count, spelled = 10_000, []
    times = [NOW - n**3 for n in range(count)] if timed else None
    batch = MessageBatch(
        b"{}\n" * count, count, count, 95_000, timestamps=times, headers={"a": [b""] * count}
    )
    assert len(assert_same_bytes([batch], topics_of())) == 2
    for module in ("records", "varints"):
        monkeypatch.setattr(f"jsondrop.encode.{module}.varint", lambda n: spelled.append(n) or varint(n))
    assert_same_bytes([batch], topics_of())
    assert 0 < len(spelled) < 20


@pytest.mark.parametrize("compression", ["gzip", "snappy", "lz4", "zstd"])
def test_large_batches_are_compressed_and_stay_in_order(compression):
    file, topics = [MessageBatch(b'{"a":1}\n' * 3800, 3800, 3800, 1)], topics_of(limit=200_000)
    built = [DefaultRecordBatch(each.stamped(*PRODUCER)) for each in sealed(file, topics, compression)]
    assert len(built) > 1 and all(each.validate_crc() and each.compression_type for each in built)
    found = [(r.timestamp, r.key, r.value, list(r.headers)) for each in built for r in each]
    assert found == one_by_one(file, topics)["own", 0]


def test_no_frame_is_larger_than_a_batch_allows_for():
    bodies = [b""] * (records.MOST_RECORDS - 1) + [bytes(batches.BATCH_BYTES)]
    times = [0] * (len(bodies) - 1) + [END_OF_9999]
    last = len(records.framed(bodies, times, 0, 0)) - len(records.framed(bodies[:-1], times[:-1], 0, 0))
    assert last == len(bodies[-1]) + records.FRAME_BYTES


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, 63), st.sampled_from([1, 8, 100, 2048, 2050]), st.integers(), st.booleans())
def test_numbers_in_bulk_are_those_spelled_alone(most_bits, count, seed, signed):
    rng = random.Random(seed)
    edges = [n for bits in range(most_bits + 1) for n in (2**bits - 1, rng.getrandbits(bits))]
    numbers = rng.choices(edges + [~n for n in edges] * signed, k=count)
    assert list(varints(numbers)) == list(map(varint, numbers))


async def written_for(request):
    connection = AIOKafkaConnection("127.0.0.1", 0)
    connection._versions, connection._writer = {0: (3, 13)}, Mock()
    connection.send(request, expect_response=False)
    writer, connection._writer = connection._writer, None
    return writer.write.call_args_list


async def test_a_produce_request_in_one_join_has_aiokafkas_bytes():
    topics = [("é", [(0, b"one"), (7, b"")]), ("other", [(2, bytes(70_000))])]
    for transactional_id in (None, "work.3"):
        request = ProduceRequest(transactional_id, -1, 30_000, topics)
        assert not isinstance(request.prepare({0: (3, 13)}).encode(), bytes)
        with patch.object(ProduceRequest_v7, "encode", Struct.encode):
            [plain] = await written_for(request)
        assert await written_for(request) == [plain] and type(plain.args[0]) is bytes
