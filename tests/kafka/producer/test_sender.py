import pytest

from jsondrop.kafka.producer.sender import MANY_RECORDS, Outgoing, Sender


@pytest.mark.parametrize("count", [MANY_RECORDS - 1, 900])
async def test_records_arrive_in_order_however_many_batches_they_fill(rig, cluster_of, count):
    topic, sender = rig.create_topic("hints", 2), Sender(cluster_of())
    values = [None, b"." * 300_000, *[b"." * 1000] * (count - 2)]
    records = [Outgoing(number % 2, b"%d" % number, value) for number, value in enumerate(values)]
    await sender.send(topic, records)
    await sender.close()
    arrived = [Outgoing(message.partition, message.key, message.value) for message in rig.messages("hints")]
    assert arrived == records[::2] + records[1::2]
