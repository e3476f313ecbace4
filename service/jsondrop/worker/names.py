"""What a file is called once it has moved, and what stands beside it."""

import asyncio

from jsondrop.prepare.control import stem_of
from jsondrop.storage.bucket import MAX_KEY_BYTES, Bucket

REPORT_SUFFIX = ".report.json"
REJECTS_SUFFIX = ".rejects.jsonl"

_LONGEST_NAME = MAX_KEY_BYTES - len(REJECTS_SUFFIX)


def with_file_id(key: str, file_id: str) -> str:
    """`a/orders.json.gz` gives `a/orders.<file_id>.json.gz`. A key that would be too long is cut."""
    stem = stem_of(key)
    ending = f".{file_id}{key[len(stem) :][:32]}"
    room = _LONGEST_NAME - len(ending.encode())
    return stem.encode()[:room].decode(errors="ignore") + ending


def control_beside(destination: str, control_key: str, data_key: str) -> str:
    return stem_of(destination) + control_key.removeprefix(stem_of(data_key))


def is_too_long(key: str) -> bool:
    return len(key.encode()) > _LONGEST_NAME


async def all_free(bucket: Bucket, keys: list[str]) -> bool:
    return not any(await asyncio.gather(*map(bucket.head, keys)))
