"""Decodes records for a profile. Those that have only known paths take a faster type, made from it."""

import gc
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from operator import attrgetter
from typing import Any

import msgspec

from jsondrop.config import KiB
from jsondrop.discovery.profile import KnownObject, Profile, Repeats
from jsondrop.jsontext import fits_a_struct, loses_no_member

_MINUS_ZERO = re.compile(rb"-0[],}]")
_SCALAR = str | int | float | bool | None
# A float would take an integer too, so a number is never settled.
_SETTLED = {"string": str, "integer": int, "boolean": bool, "null": None}
_BYTES_FOR_A_PATH = 1 * KiB
"""A type costs about what it saves on so many, for each path that it has."""
_BATCHES_FOR_A_TYPE = 64
"""Then it is made anew, as the order of the names may have changed."""
_WIDE = 100
"""A Struct of more members is slower than a dict if they come in another order."""
_LEAST_PRESENT = 0.2
"""So is one whose members are mostly absent."""


class Profiler:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._known: Callable[[bytes], Any] | None = None
        self._batches = self._untyped_bytes = self._types_made = 0

    def add(self, records: Sequence[bytes | msgspec.Raw]) -> None:
        profile = self._profile
        with _collector_paused():
            try:
                profile.add(self._values(b"[%b]" % b",".join(records)))
            except RecursionError:
                profile.complete, profile.positions = False, None
                profile.add([{} if bytes(record).startswith(b"{") else [] for record in records])

    def _values(self, text: bytes) -> Any:
        if not self._known and self._untyped_bytes:
            self._make_type()
        if self._known:
            self._batches += 1
            if self._batches > _BATCHES_FOR_A_TYPE:
                self._types_made = 0
            elif values := _decoded(self._known, text):
                return values
            self._known = None
        self._untyped_bytes += len(text)
        return _decoded(msgspec.json.decode, text) or json.loads(
            text.decode(), object_pairs_hook=_object, parse_int=_integer
        )

    def _make_type(self) -> None:
        """Each type that fails makes the next wait twice as long."""
        room = self._untyped_bytes // _BYTES_FOR_A_PATH >> self._types_made
        if next(islice(self._profile.walk(()), room, None), None) is None:
            self._known = msgspec.json.Decoder(list[_type_of(self._profile)]).decode  # type: ignore[misc]
            self._batches, self._untyped_bytes, self._types_made = 0, 0, self._types_made + 1


def _type_of(profile: Profile) -> Any:
    """It takes any kind of value."""
    if not (profile.named or profile.element) or profile.positions:
        return Any
    array = list[_type_of(profile.element)] if profile.element else list  # type: ignore[misc]
    return _SCALAR | array | _object_type(profile)


def _object_type(profile: Profile) -> Any:
    named, count = profile.named, profile.kinds["object"]
    present = sum(member.kinds.total() for member in named.values())
    is_slow = present <= _LEAST_PRESENT * count * len(named) or (len(named) > _WIDE and not profile.in_order)
    if is_slow or not (profile.complete and fits_a_struct("".join(named))):
        return dict
    fields: list[Any] = []
    settled, unsettled = [], []
    for member in named.values():
        slot, (kind, alike) = f"member_{len(fields)}", next(iter(member.kinds.items()))
        if alike == count and kind in _SETTLED and not (kind == "string" and member.spelled_as):
            fields.append((slot, _SETTLED[kind]))
            settled.append((member, kind))
        else:
            fields.append((slot, _type_of(member), msgspec.UNSET))
            unsettled.append((member, attrgetter(slot)))
    return msgspec.defstruct(
        "Known",
        fields,
        bases=(KnownObject,),
        namespace={"settled": settled, "unsettled": unsettled},
        rename={field[0]: name for field, name in zip(fields, named, strict=True)},
        kw_only=True,
    )


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Decoded records hold no cycles, and searching them for one takes up to a quarter of the time."""
    if was_enabled := gc.isenabled():  # else another thread may just have enabled it again, for good
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _decoded(decode: Callable[[bytes], Any], text: bytes) -> Any:
    """None if it is refused, or hides a repeated name or a `-0`. Of a number, trust only its kind."""
    with suppress(msgspec.DecodeError):  # also for half a surrogate pair, or a number past a float's range
        again = msgspec.json.encode(values := decode(text))
        if again == text or (loses_no_member(text, again) and not _MINUS_ZERO.search(text)):
            return values
    return None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    return members if len(members) == len(pairs) else Repeats(members)


def _integer(digits: str) -> float:
    """`type: integer` would drop the sign of `-0`."""
    return 0.0 if digits == "-0" else 0
