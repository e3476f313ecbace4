"""A file as members, each a JSON text of its own. A plain file is one member."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from jsondrop.config import Feed
from jsondrop.model import BadFile
from jsondrop.unpack.archives.members import Part, Selection
from jsondrop.unpack.charset import Transcoder
from jsondrop.unpack.compression import Decompressor
from jsondrop.unpack.intake import RewindBuffer

if TYPE_CHECKING:
    from jsondrop.unpack.archives.tar import TarReader
    from jsondrop.unpack.archives.zip import ZipReader

_ARCHIVES = ("zip", "tar")
_NESTED = (*_ARCHIVES, "7z", "rar")
_IN_A_MEMBER = (*_NESTED, "Parquet", "Avro")
"""The last two only cost their member, as does anything else that is not JSON."""


class Member(NamedTuple):
    name: str
    """Empty for a plain file."""
    charset: Transcoder


PLAIN_UTF8 = Member("", Transcoder("utf-8"))


class Piece(NamedTuple):
    member: Member
    text: bytes
    """UTF-8, of bounded size. If empty, it only says that time has passed."""
    last: bool = False
    """It ends its member. Any piece after it is of the next."""
    open_ended: str = ""
    """In a plain file's last piece: its compression, if a cut between its blocks would not show."""


class Unpacker:
    """Any piece may wait for `finish`. Exhaust each iterator before the next call. Raises BadFile."""

    def __init__(self, feed: Feed, stash: Callable[[], RewindBuffer]) -> None:
        """`stash` gives a new buffer, in which a zip waits for its end."""
        self._feed = feed
        self._stash = stash
        self._file = Decompressor(_ARCHIVES)
        self._member = Member("", Transcoder(feed.charset))
        self._archive: TarReader | ZipReader | None = None
        self._within: Decompressor | None = None
        """Of the archive's member in hand."""
        self._bytes_of_members = 0

    @property
    def bytes_out(self) -> int:
        """So far, or as many as a zip has promised."""
        if not self._archive:
            return self._file.bytes_out
        of_members = self._bytes_of_members + (self._within.bytes_out if self._within else 0)
        return max(self._file.bytes_out, self._archive.promised_bytes, of_members)

    def feed(self, chunk: bytes) -> Iterator[Piece]:
        return self._pieces(self._file.feed(chunk))

    def finish(self) -> Iterator[Piece]:
        yield from self._pieces(self._file.finish())
        if self._archive:
            yield from self._members(self._archive.finish())
            self.close()
        else:
            yield self._piece(b"", last=True)._replace(open_ended=self._file.open_ended)

    def close(self) -> None:
        if self._archive:
            self._archive.close()

    def _pieces(self, decompressed: Iterator[bytes]) -> Iterator[Piece]:
        for data in decompressed:
            if data and not self._archive and self._file.content:
                self._archive = self._open(self._file.content)
            if self._archive:
                yield from self._members(self._archive.feed(data))
            yield Piece(self._member, b"") if self._archive else self._piece(data)

    def _open(self, kind: str) -> "TarReader | ZipReader":
        selection = Selection(self._feed.members, self._feed.limits.max_members)
        if kind == "tar":
            from jsondrop.unpack.archives.tar import TarReader

            return TarReader(selection)
        from jsondrop.unpack.archives.zip import ZipReader

        return ZipReader(selection, self._stash())

    def _members(self, parts: Iterator[Part]) -> Iterator[Piece]:
        for part in parts:
            if not part.name:
                yield Piece(self._member, b"")
                continue
            try:
                yield from self._of_member(part)
            except BadFile as error:
                raise BadFile(error.code, error.message, part.name) from None

    def _of_member(self, part: Part) -> Iterator[Piece]:
        if not (within := self._within):
            within = self._within = Decompressor(_IN_A_MEMBER)
            self._member = Member(part.name, Transcoder(self._feed.charset))
        piece = None
        for data in within.finish() if part.last else within.feed(part.data):
            if within.content in _NESTED:
                advice = "send it by itself, or leave it out with members"
                raise BadFile("archive", f"the archive holds a nested {within.content} archive; {advice}")
            yield (piece := self._piece(data))
        if part.last:
            self._bytes_of_members += within.bytes_out
            self._within = None
        if part.last or not piece:
            yield self._piece(b"", part.last)

    def _piece(self, data: bytes, last: bool = False) -> Piece:
        return Piece(self._member, self._member.charset.to_utf8(data, last), last)
