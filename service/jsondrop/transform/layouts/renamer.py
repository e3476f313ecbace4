"""Renames members at every depth, in the text itself, for records whose names come in any order."""

from collections.abc import Callable

from msgspec import Raw

from jsondrop.jsontext import Column, as_lines, lines_like, members, quoted
from jsondrop.transform.batch.containers import Irregular
from jsondrop.transform.layout import Layout
from jsondrop.transform.layouts.name_check import NameCheck

_MOST_NEW_NAMES = 32
"""Each costs a pass over the text."""


class Renamer:
    """For one file. It learns which names there are, so as not to look at each."""

    def __init__(self, rename: Callable[[str], str]) -> None:
        """`rename` leaves its own results as they are."""
        self.rename = rename
        self._check = NameCheck(eager=True)
        self._layout: Layout | None = None
        self._labels: dict[bytes, bytes] = {}

    def renamed(self, texts: Column, checked: Layout | None = None) -> Column:
        """A NameCheck may have `checked` them already. Raises Irregular if two names may become one."""
        if not self._layout:  # a quick refusal
            first = members(Raw(texts[0])) or {}
            if sum(name != self.rename(name) for name in first) > _MOST_NEW_NAMES:
                raise Irregular
        if not (layout := checked or self._check.layout_of(texts)):
            raise Irregular
        if layout != self._layout:
            # If these names are no use, the next batch starts without them.
            check, self._check = self._check, NameCheck(eager=True)
            self._labels, self._layout, self._check = self._labels_of(layout), layout, check
        if not self._labels:
            return texts
        lines = as_lines(texts)
        for old, new in self._labels.items():
            lines = lines.replace(old, new)
        return lines_like(texts, lines)

    def _labels_of(self, layout: Layout) -> dict[bytes, bytes]:
        new_names: dict[str, str] = {}
        for names in layout.objects():
            if len(set(renamed := list(map(self.rename, names)))) < len(names):
                raise Irregular
            new_names |= {old: new for old, new in zip(names, renamed, strict=True) if new != old}
        # After a quote, one of these marks could also be what follows a string.
        if len(new_names) > _MOST_NEW_NAMES or any(old[0] in ",:]}" for old in new_names):
            raise Irregular
        return {quoted(old) + b":": quoted(new) + b":" for old, new in new_names.items()}
