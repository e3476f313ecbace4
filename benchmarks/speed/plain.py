"""The pipeline that one would write in an hour: ijson, json.dumps and aiokafka's send().

It streams from the same bucket and sends the same headers in batches of the same size and compression.
It has no transactions, spool, hash or move.
"""

import asyncio
import json
import sys
import zlib
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime
from typing import Any

import ijson
from aiobotocore.session import get_session
from aiokafka import AIOKafkaProducer

PREFIXES = {"array": "item", "pretty": "item", "nested": "data.rows.item"}

Rows = Iterator[tuple[bytes | None, Any]]


def unchanged(record: Any) -> Rows:
    yield None, record


def mapped(record: Any) -> Rows:
    customer = record["customer"]
    yield (
        None,
        {
            "id": record["id"],
            "total": record["total"],
            "name": customer["name"],
            "city": customer["address"]["city"],
        },
    )


def exploded(record: Any) -> Rows:
    placed = datetime.fromisoformat(record["placed"]).astimezone(UTC).isoformat().replace("+00:00", "Z")
    parent = {"customer": record["customer"]["id"], "placed": placed, "total": float(record["total"])}
    for item in record["items"]:
        yield parent["customer"].encode(), parent | {"sku": item["sku"], "count": int(item["count"])}


async def records(body: Any, shape: str) -> AsyncIterator[list[Any]]:
    found = ijson.sendable_list()
    parser = ijson.get_backend("yajl2_c").items_coro(
        found, PREFIXES.get(shape, ""), multiple_values=True, use_float=True
    )
    inflate = zlib.decompressobj(31).decompress if shape == "gzip" else bytes
    async for chunk in body.iter_chunks(16_384 if shape == "gzip" else 65_536):
        if text := inflate(chunk):
            parser.send(text)
        yield found
        found.clear()


async def main(endpoint: str, bucket: str, key: str, servers: str, topic: str, shape: str, work: str) -> None:
    rows_of = {"unchanged": unchanged, "mapped": mapped, "exploded": exploded}[work]
    dumps = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode
    source, number = ("jsondrop.source", f"s3://{bucket}/{key}".encode()), 0
    options = {"compression_type": "snappy", "acks": "all", "max_batch_size": 900_000, "linger_ms": 50}
    async with (
        get_session().create_client("s3", endpoint_url=endpoint) as s3,
        AIOKafkaProducer(bootstrap_servers=servers, **options) as producer,
    ):
        async for run in records((await s3.get_object(Bucket=bucket, Key=key))["Body"], shape):
            for record in run:
                number += 1
                for message_key, row in rows_of(record):
                    headers = [source, ("jsondrop.id", b"0123456789abcdef0123:%d" % number)]
                    partition = None if message_key else 0
                    await producer.send(topic, dumps(row).encode(), message_key, partition, headers=headers)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
