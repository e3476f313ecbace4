"""Avro as one would write it in an hour: json.loads, and confluent-kafka's AvroSerializer and producer.

It streams from the same bucket, and sends the same values and headers with the same compression.
"""

import json
import sys
from datetime import datetime
from pathlib import Path

import boto3
from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext


def main(endpoint: str, bucket: str, key: str, servers: str, topic: str, registry: str, schema: str) -> None:
    client, context = SchemaRegistryClient({"url": registry}), SerializationContext(topic, MessageField.VALUE)
    serialize = AvroSerializer(client, Path(schema).read_text(), conf={"subject.name.strategy.type": "TOPIC"})
    options = {"compression.type": "snappy", "acks": "all", "batch.size": 900_000, "linger.ms": 50}
    producer = Producer({"bootstrap.servers": servers, "queue.buffering.max.messages": 0, **options})
    source = ("jsondrop.source", f"s3://{bucket}/{key}".encode())
    body = boto3.client("s3", endpoint_url=endpoint).get_object(Bucket=bucket, Key=key)["Body"]
    for number, line in enumerate(body.iter_lines(1 << 20), 1):
        record = json.loads(line)
        if record.get("placed"):
            record["placed"] = datetime.fromisoformat(record["placed"])
        headers = [source, ("jsondrop.id", b"0123456789abcdef0123:%d" % number)]
        producer.produce(topic, serialize(record, context), partition=0, headers=headers)
        if not number % 1000:
            producer.poll(0)
    producer.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
