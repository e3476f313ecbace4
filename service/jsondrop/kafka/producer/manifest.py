"""A transaction's last record, which says where its other records lie. Users store it, in the ledger."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from jsondrop.encode import headed_tombstone

# The record has no value, so that a reader who knows of no manifest takes it for a forgotten key.
MANIFEST_KEY = b"\0manifest"
_HEADER = "manifest"


class Span(Struct, frozen=True, array_like=True, gc=False):
    """A transaction's records in one partition. Sequence numbers tell them from its producer's others."""

    sequence: int
    records: int
    start: int
    """None of them lies before this offset."""
    end: int | None
    """Nor at or after this one. None if they were still on their way."""


class Manifest(Struct, frozen=True, omit_defaults=True):
    spans: dict[str, dict[int, Span]]
    """By topic and partition."""
    repair: bool = False
    """It holds the rest of a torn transaction, so it must be committed even if no partition has done so."""

    def body(self) -> bytes:
        return headed_tombstone(MANIFEST_KEY, _HEADER, msgspec.json.encode(self))


def manifest_in(key: bytes | None, headers: Sequence[tuple[str, bytes]]) -> Manifest | None:
    stored = dict(headers).get(_HEADER) if key == MANIFEST_KEY else None
    return msgspec.json.decode(stored, type=Manifest) if stored else None
