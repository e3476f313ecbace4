"""Undoes gzip, zstd and bzip2, known by their first bytes, in pieces of bounded size."""

import re
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from jsondrop.config.units import KiB
from jsondrop.errors import BadFile

PIECE_BYTES = 256 * KiB
MAX_LAYERS = 4

# Each stream's end copies the input that is left, so a file of tiny members must be fed in small slices.
_SLICE_BYTES = 32 * KiB
_HEAD_BYTES = 265  # reaches tar's signature


class _Stream(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class _Library(NamedTuple):
    open: Callable[[], _Stream]
    error: type[Exception]
    first_bytes: bytes
    """What a stream may start with."""


def _gzip() -> _Library:
    from isal import igzip_lib

    error: type[Exception] = igzip_lib.IsalError  # type: ignore[assignment]
    return _Library(lambda: igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP), error, b"\x1f")


def _zstd() -> _Library:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    return _Library(zstd.ZstdDecompressor, zstd.ZstdError, bytes([0x28, *range(0x50, 0x60)]))


def _bzip2() -> _Library:
    import bz2

    return _Library(bz2.BZ2Decompressor, OSError, b"B")


_LIBRARIES = {"gzip": _gzip, "zstd": _zstd, "bzip2": _bzip2}
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bzip2": rb"BZh[1-9]",
    "zip": rb"PK(?:\x03\x04|\x05\x06|\x07\x08)",
    "tar": rb".{257}ustar(?:\x0000|  \x00)",
    "xz": rb"\xfd7zXZ\x00",
    "lzma": rb"\x5d\x00\x00[^\x00]|\x5d\x00\x00\x00[\x01-\x04]\xff",
    "lzip": rb"LZIP\x01",
    "lzop": rb"\x89LZO",
    "lz4": rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "rar": rb"Rar!\x1a\x07",
    "snappy": rb"\xff\x06\x00\x00sNaPpY|\x82SNAPPY\x00",
    "zlib": rb"\x78[\x01\x9c\xda]",
    "Unix compress (.Z)": rb"\x1f\x9d",
    "Parquet": rb"PAR1\x15",
    "Avro": rb"Obj\x01",
}
_SIGNATURE = re.compile(b"|".join(b"(%s)" % pattern for pattern in _SIGNATURES.values()), re.DOTALL)


class Decompressor:
    """Yields pieces of at most PIECE_BYTES; an empty one only says that time has passed. Raises BadFile."""

    def __init__(self, layer: int = 1) -> None:
        self._layer = layer
        self._head: bytes | None = b""
        self._format = ""
        self._stream: _Stream | None = None
        self._inner: Decompressor | None = None
        self._bytes_out = 0

    @property
    def bytes_out(self) -> int:
        """Of the layer that gave most: an outer one can be a bomb that holds nothing."""
        return max(self._bytes_out, self._inner.bytes_out if self._inner else 0)

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        if self._head is None:
            yield from self._undo(chunk)
            return
        self._head += chunk
        if len(self._head) >= _HEAD_BYTES:
            yield from self._begin(self._head)

    def finish(self) -> Iterator[bytes]:
        if self._head is not None:
            yield from self._begin(self._head)
        if self._stream:
            raise BadFile("compression", f"the {self._format} data is cut short: its end is missing")
        if self._inner:
            yield from self._inner.finish()

    def _begin(self, head: bytes) -> Iterator[bytes]:
        self._head = None
        if found := _SIGNATURE.match(head):
            self._format = list(_SIGNATURES)[(found.lastindex or 0) - 1]
            if self._format not in _LIBRARIES:
                advice = "send the JSON itself, plain or compressed with gzip, zstd or bzip2"
                raise BadFile("compression", f"the file is in {self._format} format; {advice}")
            if self._layer > MAX_LAYERS:
                times = f"more than {MAX_LAYERS} times"
                raise BadFile("compression", f"the file is compressed {times} ({self._format})")
            self._library = _LIBRARIES[self._format]()
            self._inner = Decompressor(self._layer + 1)
        yield from self._undo(head)

    def _undo(self, chunk: bytes) -> Iterator[bytes]:
        step = _SLICE_BYTES if self._inner else PIECE_BYTES
        for start in range(0, len(chunk), step):
            data = chunk[start : start + step]
            if self._inner is None:
                self._bytes_out += len(data)
                yield data
                continue
            for piece in self._inflate(data):
                self._bytes_out += len(piece)
                yield from self._inner.feed(piece)
            yield b""

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        while True:
            if self._stream is None:
                # Tape and block devices pad a file with zeros.
                if not (data := data.lstrip(b"\0")):
                    return
                if data[0] not in self._library.first_bytes:
                    raise BadFile("compression", f"the {self._format} data is followed by other bytes")
                self._stream = self._library.open()
            try:
                piece = self._stream.decompress(data, PIECE_BYTES)
            except self._library.error as error:
                raise BadFile("compression", f"the {self._format} data is damaged ({error})") from None
            yield piece
            data = b""
            if self._stream.eof:
                data, self._stream = self._stream.unused_data, None
            elif self._stream.needs_input and not piece:
                return
