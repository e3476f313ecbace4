"""The text in which a file's records are sought."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from io import BytesIO
from itertools import islice

import msgspec

from jsondrop.config import Feed, MiB
from jsondrop.parser import is_foreign
from jsondrop.pipeline import SpoolBudget, check_size
from jsondrop.unpack import Piece, Unpacker

HEAD_BYTES = 8 * MiB


def head_of(chunks: Iterable[bytes], charset: str | None, values: int) -> bytes:
    """Of an archive: the largest of the first members, as a small one may be a manifest. Raises BadFile.

    Of a file that starts with so many sound `values`, one on each line: just those.
    """
    largest, text, seen, wanted = b"", bytearray(), 0, None
    for piece in _pieces(chunks, Feed.model_validate({"charset": charset})):
        if wanted is None and piece.text:
            wanted = not is_foreign(piece.member, piece.text)
        if wanted and not (text or piece.member.name) and (lines := _first_lines(piece.text, values)):
            return lines
        if wanted:
            text += piece.text
        if piece.last or len(text) > HEAD_BYTES:
            largest, seen = max(largest, bytes(text), key=len), seen + len(text)
            text, wanted = bytearray(), None
            if seen > HEAD_BYTES:
                break
    return largest


def _first_lines(text: bytes, count: int) -> bytes | None:
    lines = list(islice(BytesIO(text), count + 1))
    if len(lines) > count and all(line.startswith(b"{") for line in lines):
        with suppress(ValueError, RecursionError):
            for line in lines[:count]:
                line.decode()
                msgspec.json.decode(line, type=msgspec.Raw)
            return b"".join(lines[:count])
    return None


def _pieces(chunks: Iterable[bytes], feed: Feed) -> Iterator[Piece]:
    with closing(Unpacker(feed, SpoolBudget().rewind_buffer)) as unpacker:
        stored = 0
        for chunk in chunks:
            stored += len(chunk)
            yield from unpacker.feed(chunk)
            check_size(feed.limits, stored, unpacker.bytes_out)
        for piece in unpacker.finish():
            check_size(feed.limits, stored, unpacker.bytes_out)
            yield piece
