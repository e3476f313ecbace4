"""`mask`: replaces what some paths select by a keyed hash, or by stars."""

import hashlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec import Raw

from jsondrop.config import Feed, Mask
from jsondrop.jsontext import (
    STRING,
    Column,
    Location,
    Path,
    Value,
    WaryLookup,
    as_lines,
    edited,
    lines_like,
    names_read,
    render,
    take,
    text_of,
)
from jsondrop.model import ConfigError
from jsondrop.transform.batch.containers import Irregular, texts_of
from jsondrop.transform.batch.editor import ColumnEditor, Strays
from jsondrop.transform.batch.name_search import VALUES_FOR_A_RESULT, NameSearch, Replace, searched_name
from jsondrop.transform.batch.step import QuickStep
from jsondrop.transform.layouts.name_check import NameCheck
from jsondrop.transform.rows import RowBatch
from jsondrop.transform.scope import Scope
from jsondrop.transform.steps.mask_guard import MaskGuard

_BLOCK_BYTES = 64
_HASHED_BYTES = 512
"""Hashing so many counts as opening one value. What `..` selects may overlap."""


class MaskValues(QuickStep):
    edits_record = True

    def __init__(self, mask: Mask, feed: Feed) -> None:
        """Raises ConfigError."""
        # Of two edits in one place the later counts, so `hide` outranks `hash`.
        self._replace: dict[Path, Replace] = {}
        if mask.hash:
            self._replace |= dict.fromkeys((Path.of(text, "mask.hash") for text in mask.hash), _hasher(mask))
        self._replace |= dict.fromkeys((Path.of(text, "mask.hide") for text in mask.hide), lambda _: "***")
        self.paths = list(self._replace)
        self._guard = MaskGuard(self.paths, feed)
        excluded = [Path.of(text, "exclude").segments for text in feed.exclude]
        self._only_guarded = [path for path in self.paths if path.segments in excluded]
        self._names_read = names_read([path.segments for path in self.paths])
        self._search = NameSearch.of(self._replace)
        followed = {path: new for path, new in self._replace.items() if not searched_name(path)}
        searched = {path: new for path, new in self._replace.items() if path not in followed}
        self._search_beside = NameSearch.of(searched)
        self._editor = ColumnEditor.of({path: partial(self._replaced, path) for path in followed})
        # No value may be masked twice.
        names = set(map(searched_name, searched))
        apart = all(path.ends_in_name and path.names[-1] not in names for path in followed)
        if searched and not (self._search_beside and apart):
            self._editor = None
        self.takes_opened = bool(self._editor and not searched)

    def by_record(self, value: Value, scope: Scope) -> tuple[Value]:
        if self._search and (text := self._search.masked(render(value), scope)):
            value = Raw(text)
        else:
            lookup = WaryLookup(value, scope.budget)
            value = lookup.without_unseen(edited(lookup, self._edits(lookup, scope)), self._names_read)
        self._guard.check(value, scope.budget)
        return (value,)

    def quickly(self, rows: RowBatch, scope: Scope) -> None:
        texts, search = rows.texts, self._search or self._search_beside
        strays = Strays(self._guard.has_lookalike, set())
        if not self._search:
            if not self._editor:
                raise Irregular
            if search:
                if not rows.checked_layout():
                    scope.memory.setdefault((self, NameCheck), NameCheck(eager=False)).layout_of(texts)
                search.note_found(as_lines(texts), scope)
            texts = self._editor.run(texts, scope, strays)
        if search:
            if not (masked := search.masked(as_lines(texts_of(texts)), scope)):
                raise Irregular
            texts = lines_like(rows.texts, masked)
        rows.texts = texts
        doubts = list(strays.indexes) if self._guard.trusts_a_fit and not search else range(len(texts))
        if doubts and self._guard.may_miss(as_lines(doubted := texts_of(take(texts, doubts)))):
            for at, text in zip(doubts, doubted, strict=True):
                if self._guard.may_miss(bytes(text)):
                    rows.doubtful.setdefault(rows.owners[at], None)

    def unused(self, scope: Scope) -> list[Path]:
        return self._only_guarded

    def _edits(self, lookup: WaryLookup, scope: Scope) -> Iterator[tuple[Location, Raw]]:
        for path, replace in self._replace.items():
            for place, found in scope.select(path, lookup):
                if (text := render(found)) != b"null":
                    scope.budget.spend(len(text) // _HASHED_BYTES)
                    yield place, Raw(b'"%b"' % replace(text).encode())

    def _replaced(self, path: Path, values: Column, scope: Scope) -> list[Any]:
        scope.budget.spend(VALUES_FOR_A_RESULT * len(values))
        replace, pairs = self._replace[path], zip(values, map(bytes, values), strict=True)
        return [value if text == b"null" else replace(text) for value, text in pairs]


def _hasher(mask: Mask) -> Replace:
    """HMAC-SHA-256 with the key's two blocks hashed once, which is twice as fast as the hmac module."""
    key = mask.key.get_secret_value().encode(errors="surrogatepass") if mask.key else b""
    if not key:
        raise ConfigError("mask.key: hash needs a secret key, such as {file: /run/secrets/mask}")
    block = (hashlib.sha256(key).digest() if len(key) > _BLOCK_BYTES else key).ljust(_BLOCK_BYTES, b"\0")
    new_inner, new_outer = (hashlib.sha256(bytes(byte ^ pad for byte in block)).copy for pad in (0x36, 0x5C))

    def digest(text: bytes) -> str:
        if text[0] == STRING:
            text = text_of(text).encode(errors="surrogatepass") if b"\\" in text else text[1:-1]
        inner, outer = new_inner(), new_outer()
        inner.update(text)
        outer.update(inner.digest())
        return outer.hexdigest()

    return digest
