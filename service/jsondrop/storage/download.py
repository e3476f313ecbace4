"""Reading one upload from start to end, across cut connections."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any

from jsondrop.config.units import MiB
from jsondrop.errors import Superseded, Unavailable
from jsondrop.observe.retries import note_retry
from jsondrop.storage.aws import aws_step
from jsondrop.storage.upload import Upload

CHUNK_BYTES = MiB
FRUITLESS_RESUMES = 4


class Download:
    """Yields only bytes of `upload`. Raises Superseded if the rest of them is no longer to be had."""

    def __init__(
        self, upload: Upload, body: Any, reopen: Callable[[Upload, int], Awaitable[Mapping[str, Any]]]
    ) -> None:
        self.upload = upload
        self.position = 0
        self._body = body
        self._reopen = reopen

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        wanted = min(CHUNK_BYTES, self.upload.size - self.position)
        if not wanted:
            await self._verify()
            raise StopAsyncIteration
        pieces = []
        while wanted:
            pieces.append(await self._read_resuming(wanted))
            wanted -= len(pieces[-1])
            self.position += len(pieces[-1])
        return b"".join(pieces)

    def close(self) -> None:
        if self._body is not None:
            self._body.close()
            self._body = None

    async def _verify(self) -> None:
        """The client compares the store's checksum, if it sent one, only on a read past the end."""
        if self._body is not None:
            with aws_step("s3", f"download {self.upload.key}"):
                await self._body.read(1)

    async def _read_resuming(self, most: int) -> bytes:
        for attempt in range(FRUITLESS_RESUMES):
            try:
                return await self._read(most)
            except Unavailable as error:
                self.close()
                note_retry(error, key=self.upload.key)
                await asyncio.sleep(0.2 * attempt**2)
        return await self._read(most)

    async def _read(self, most: int) -> bytes:
        doing = f"download {self.upload.key}"
        if self._body is None:
            response = await self._reopen(self.upload, self.position)
            self._body = response["Body"]
            if response["ETag"] != self.upload.etag:
                raise Superseded
            if response["ContentLength"] != self.upload.size - self.position:
                raise Unavailable("s3", f"cannot {doing}: the store ignored a request for a range")
        with aws_step("s3", doing):
            piece: bytes = await self._body.read(most)
        if not piece:
            raise Unavailable("s3", f"cannot {doing}: the connection ended early")
        return piece
