"""Reads a zip. Its directory is at its end, so its bytes wait in a scratch buffer until all are there."""

import lzma
from array import array
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

from isal import igzip_lib
from isal.isal_zlib import crc32

from jsondrop.model import BadFile
from jsondrop.unpack.archives.members import Part, Selection
from jsondrop.unpack.archives.zip_directory import Directory, Entry, damaged
from jsondrop.unpack.compression import SLICE_BYTES
from jsondrop.unpack.intake import RewindBuffer
from jsondrop.unpack.streams import LZMA_MEMORY_BYTES, PIECE_BYTES, Stream, Streams

_ENCRYPTED, _LZMA_HAS_END_MARK = 1, 2
_OFFICE_NAMES = ("[Content_Types].xml", "META-INF/manifest.xml")
_ENTRIES_IN_A_TURN = 64
_DEFLATE64 = 9
# Its library takes no limit on output, and a byte can give 30 KB.
_DEFLATE64_SLICE_BYTES = 256

_Chunks = Iterator[bytes]


class ZipReader:
    """Raises BadFile."""

    def __init__(self, selection: Selection, scratch: RewindBuffer) -> None:
        self.promised_bytes = 0
        """What the members that are taken will give, so that a bomb is refused before it is unpacked."""
        self._selection = selection
        self._scratch = scratch
        # inflate64 never lets go of what it is given, so it gets one small buffer again and again.
        self._methods = _METHODS | {_DEFLATE64: partial(_deflate64, bytearray(_DEFLATE64_SLICE_BYTES))}

    def feed(self, data: bytes) -> Iterator[Part]:
        self._scratch.check_room(len(data))
        self._scratch.append(data)
        yield Part()

    def finish(self) -> Iterator[Part]:
        directory = Directory(self._scratch)
        yield from self._check(directory)
        for entry in directory:
            yield from self._member(entry) if self._selection.takes(entry.name, entry.kind) else [Part()]

    def close(self) -> None:
        self._scratch.close()

    def _check(self, directory: Directory) -> Iterator[Part]:
        """All that the directory alone can show."""
        self._selection.check_count(directory.count // 2)  # half of them may be folders
        starts, ends, promised = array("Q"), array("Q"), 0
        for entry in directory:
            if entry.name in _OFFICE_NAMES:
                advice = "export its data as JSON"
                raise BadFile("archive", f"the zip is an Office document, such as a spreadsheet; {advice}")
            if entry.end > directory.start:
                raise damaged("a member overlaps its directory", entry.name)
            if self._selection.note(entry.name, entry.kind):
                _check_readable(entry)
                promised += entry.size
            starts.append(entry.header_start)
            ends.append(entry.end)
            if len(starts) % _ENTRIES_IN_A_TURN == 0:
                yield Part()
        if any(end > start for end, start in zip(sorted(ends), sorted(starts)[1:], strict=False)):
            raise damaged("its members overlap, as in a zip bomb")
        self._selection.finish()
        self.promised_bytes = promised

    def _member(self, entry: Entry) -> Iterator[Part]:
        step = SLICE_BYTES if entry.method else PIECE_BYTES
        starts = range(entry.start, entry.end, step)
        chunks = (self._scratch.read(start, min(step, entry.end - start)) for start in starts)
        crc = size = 0
        try:
            for data in self._methods[entry.method](chunks, entry) if starts else ():
                if (size := size + len(data)) > entry.size:
                    break
                crc = crc32(data, crc)
                yield Part(entry.name, data)
        except BadFile as error:
            raise BadFile("archive", f"in the zip, {error.message}", entry.name) from None
        except (igzip_lib.IsalError, lzma.LZMAError, ValueError) as error:  # type: ignore[misc]
            raise damaged(f"a member cannot be unpacked ({error})", entry.name) from None
        if (size, crc) != (entry.size, entry.crc):
            raise damaged(f"a member has the wrong {'CRC' if size == entry.size else 'size'}", entry.name)
        yield Part(entry.name, last=True)


def _check_readable(entry: Entry) -> None:
    if entry.flags & _ENCRYPTED:
        raise BadFile("archive", "the zip is encrypted; send it without a password", entry.name)
    if entry.method not in (*_METHODS, _DEFLATE64):
        method = "PPMd" if entry.method == 98 else f"method {entry.method}"
        raise BadFile("archive", f"the zip is compressed with {method}; use Deflate", entry.name)


def _drain(stream: Stream, chunks: _Chunks) -> _Chunks:
    for data in chunks:
        while piece := stream.decompress(data, PIECE_BYTES):
            yield piece
            data = b""
            if stream.eof:
                return
        if stream.eof:
            return
        yield b""


def _deflate(chunks: _Chunks, _: Entry) -> _Chunks:
    return _drain(igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE), chunks)


def _deflate64(buffer: bytearray, chunks: _Chunks, _: Entry) -> _Chunks:
    """What Windows uses for a file over 2 GB."""
    from inflate64 import Inflater

    inflater = Inflater()
    for data in chunks:
        for start in range(0, len(data), len(buffer)):
            # Only the last slice is short, and what follows the stream's end is not read.
            buffer[:] = data[start : start + len(buffer)].ljust(len(buffer), b"\0")
            yield inflater.inflate(buffer)
            if inflater.eof:
                return


def _lzma(chunks: _Chunks, entry: Entry) -> _Chunks:
    """Its header is rewritten as that of a .lzma file: five bytes of settings, then the size."""
    first = next(chunks)
    size = b"\xff" * 8 if entry.flags & _LZMA_HAS_END_MARK else entry.size.to_bytes(8, "little")
    stream = lzma.LZMADecompressor(lzma.FORMAT_ALONE, LZMA_MEMORY_BYTES)
    return _drain(stream, chain([first[4:9] + size + first[9:]], chunks))


def _streams(name: str, chunks: _Chunks, _: Entry) -> _Chunks:
    streams = Streams(name)
    for data in chunks:
        yield from streams.feed(data)
    streams.finish()


_METHODS: dict[int, Callable[[_Chunks, Entry], _Chunks]] = {
    0: lambda chunks, _: chunks,
    8: _deflate,
    12: partial(_streams, "bzip2"),
    14: _lzma,
    93: partial(_streams, "zstd"),
    95: partial(_streams, "xz"),
}
