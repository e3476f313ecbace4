"""Objects that are written in parts."""

import asyncio
import io
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress
from typing import IO, Any

from jsondrop.config import MiB
from jsondrop.model import Unavailable
from jsondrop.storage.http import in_parts
from jsondrop.storage.s3.client import Answer, aws_step
from jsondrop.storage.store import Write

MAX_PARTS = 10_000
PIECE_BYTES = MiB
PART_BYTES = 8 * PIECE_BYTES
# R2 wants all parts but the last of one size, so they grow late. The ten thousand allowed still hold more
# than a terabyte. The larger ones wait on disk.
EVEN_PARTS = 5000
PARTS_OF_ONE_SIZE = 75
IF_FREE = {"IfNoneMatch": "*"}


async def write_in_parts(
    client: Any,
    target: Mapping[str, str],
    attributes: Mapping[str, Any],
    condition: Mapping[str, str],
    write_parts: Callable[[Mapping[str, str]], Awaitable[list[str]]],
) -> Answer:
    """`write_parts` gets the arguments that name the upload, and returns its parts' ETags in order.

    A failure leaves no parts behind; those of a crash need the bucket's lifecycle rule.
    """
    started = await client.create_multipart_upload(**target, **attributes)
    upload = {**target, "UploadId": started["UploadId"]}
    try:
        etags = await write_parts(upload)
        parts = [{"PartNumber": number, "ETag": etag} for number, etag in enumerate(etags, 1)]
        done: Answer = await client.complete_multipart_upload(
            **upload, MultipartUpload={"Parts": parts}, **condition
        )
    except BaseException:
        with suppress(Unavailable), aws_step("s3", "abort an upload"):
            async with asyncio.timeout(5):
                await client.abort_multipart_upload(**upload)
        raise
    return done


async def write_object(client: Any, bucket: str, write: Write) -> Any:
    """In one request, if it is bytes or fits one part."""
    target, condition = {"Bucket": bucket, "Key": write.key}, {} if write.overwrite else IF_FREE
    attributes = {"ContentType": write.content_type, "Metadata": write.metadata}
    if isinstance(write.content, bytes):
        return await client.put_object(**target, **attributes, **condition, Body=write.content)
    pieces = in_parts(write.content, PIECE_BYTES)
    part: IO[bytes] = io.BytesIO()
    size = await _fill(part, pieces, PART_BYTES)
    if size < PART_BYTES:
        return await client.put_object(**target, **attributes, **condition, Body=part)

    async def write_parts(multipart: Mapping[str, str]) -> list[str]:
        nonlocal part, size
        etags: list[str] = []
        while size:
            answer = await client.upload_part(**multipart, PartNumber=len(etags) + 1, Body=part)
            etags.append(etag_in(answer, f"write {write.key}"))
            part.close()
            growth = max(1, 2 + (len(etags) - EVEN_PARTS) // PARTS_OF_ONE_SIZE)
            part = io.BytesIO() if growth == 1 else write.scratch_file()
            size = await _fill(part, pieces, PART_BYTES * growth)
        return etags

    try:
        return await write_in_parts(client, target, attributes, condition, write_parts)
    finally:
        with suppress(OSError):  # closing flushes, which fails again on a full disk
            part.close()


async def _fill(part: IO[bytes], pieces: AsyncIterator[tuple[bytes, bool]], wanted: int) -> int:
    """Returns the size, which is less than `wanted` only if the pieces have ended."""
    size = 0
    while size < wanted and (piece := await anext(pieces, None)) is not None:
        try:
            size += part.write(piece[0])
            part.flush()
        except OSError as error:
            raise Unavailable("spool", f"cannot use a scratch file: {error}") from error
    part.seek(0)
    return size


def etag_in(result: Answer | None, doing: str) -> str:
    """botocore takes an empty answer with status 200 for a success."""
    if not result or not result.get("ETag"):
        raise Unavailable("s3", f"cannot {doing}: the store did not confirm it")
    return str(result["ETag"])
