"""What the shaper yields."""

from msgspec import Struct


class Messages(Struct, array_like=True):
    """Messages that follow one another: about 1 MiB of them, and at least one."""

    lines: bytes
    """Each value followed by a line feed, which compact JSON never holds."""
    count: int
    records: int
    """How many good records end here. An exploded record may run over several `Messages`."""
    first: int
    """The record number of the first message."""
    ids: list[bytes] | None = None
    """What follows the colon in each `jsondrop.id`. None: `first`, `first + 1` and so on."""
    keys: list[bytes] | None = None
