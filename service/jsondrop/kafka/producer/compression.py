"""The codecs of record batches."""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import lz4.frame
from aiokafka.codec import gzip_encode, zstd_encode
from cramjam import snappy

# Level -3 is LZ4's acceleration 4, which packs JSON about as tightly as snappy does.
_LZ4_LEVEL = -3
_LZ4_HEADER = b"\x04\x22\x4d\x18\x60\x50\xfb"
"""Independent blocks of up to 256 KiB, with no size or checksum."""
_LZ4_END = bytes(4)
_SNAPPY_HEADER = struct.pack(">8sii", b"\x82SNAPPY\0", 1, 1)
"""The Java client's framing."""


class Codec(NamedTuple):
    name: str
    number: int
    """As in a batch's attributes."""
    header: bytes = b""
    block: Callable[[bytes], Any] | None = None
    """Any number of blocks lie between the header and the end, so a batch is compressed as it fills."""
    end: bytes = b""
    at_once: Callable[[bytes], Any] | None = None
    """For the others, since not every consumer reads several of their frames in one batch."""


def _snappy_block(data: bytes) -> bytes:
    packed = memoryview(snappy.compress_raw(data))
    return len(packed).to_bytes(4) + packed


def _lz4_blocks(data: bytes) -> memoryview:
    frame = lz4.frame.compress(
        data, _LZ4_LEVEL, lz4.frame.BLOCKSIZE_MAX256KB, block_linked=False, store_size=False
    )
    return memoryview(frame)[len(_LZ4_HEADER) : -len(_LZ4_END)]


UNCOMPRESSED = Codec("none", 0)
CODECS = {
    codec.name: codec
    for codec in (
        UNCOMPRESSED,
        Codec("gzip", 1, at_once=gzip_encode),
        Codec("snappy", 2, _SNAPPY_HEADER, _snappy_block),
        Codec("lz4", 3, _LZ4_HEADER, _lz4_blocks, _LZ4_END),
        Codec("zstd", 4, at_once=zstd_encode),
    )
}
