"""Removes or replaces what some paths select, a level at a time: it opens only the containers on the way."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, count, repeat
from operator import is_not, not_
from typing import Any, NamedTuple, TypeAlias

from msgspec import Raw

from jsondrop.jsontext import (
    MISSING,
    Call,
    Column,
    ColumnTest,
    Fault,
    Location,
    Path,
    TooMuch,
    hashable,
    take,
)
from jsondrop.transform.batch.containers import (
    Exact,
    Irregular,
    LookupWithoutRepeats,
    arrays_in,
    column_of,
    objects_without_repeats,
    picked_without_repeats,
    texts_of,
)
from jsondrop.transform.batch.selection import reads_root
from jsondrop.transform.batch.wide import unread_in
from jsondrop.transform.scope import Scope

Edit: TypeAlias = Callable[[Column, Scope], list[Any]]
"""For each value: itself, another, or None to remove it."""
Lookalike: TypeAlias = Callable[[str, Iterable[str]], bool]
"""Whether one of these names may be meant for the first."""


def remove(values: Column, scope: Scope) -> list[None]:
    return [None] * len(values)


@dataclass
class _Branch:
    """Paths that start alike. It has `ends`, or `named` ones below it, or one that ranges over children."""

    ends: tuple[Path, Edit] | None = None
    named: dict[str, "_Branch"] = field(default_factory=dict)
    ranged: "_Branch | None" = None
    selector: Any = None
    """Which children `ranged` is for."""
    test: ColumnTest | None = None


class Strays(NamedTuple):
    """Gathers the values in which a path meets another kind of value, or a lookalike in place of its name."""

    has_lookalike: Lookalike
    indexes: set[int]


class _Children(NamedTuple):
    """What a branch selects in a column of containers."""

    holders: Sequence[int]
    keys: Sequence[Any]
    values: Column
    objects: Sequence[Any] = ()
    """The same, if a filter has opened them."""


class ColumnEditor:
    """Gives the bytes that `edited` would, or raises Irregular if an object on the way repeats a name."""

    def __init__(self, root: _Branch) -> None:
        self._root = root

    @classmethod
    def of(cls, edits: Mapping[Path, Edit]) -> "ColumnEditor | None":
        """None if a path has `..`, or two could select the same value or one inside the other."""
        root = _Branch()
        for path, edit in edits.items():
            branch = root
            for descends, (selector, *others) in path.segments:
                if descends or others or branch.ends:
                    return None
                if isinstance(selector, str) and not branch.ranged:
                    branch = branch.named.setdefault(selector, _Branch())
                    continue
                if branch.named or (branch.ranged and repr(branch.selector) != repr(selector)):
                    return None
                branch.selector, branch.ranged = selector, branch.ranged or _Branch()
                branch.test = ColumnTest(selector.arguments[0]) if isinstance(selector, Call) else None
                branch = branch.ranged
            if branch.ends or branch.named or branch.ranged or reads_root(path):
                return None
            branch.ends = path, edit
        return cls(root)

    def run(self, values: Column, scope: Scope, strays: Strays | None = None) -> list[Any]:
        """An opened value is edited in place. A text comes back opened, if it has anything to edit."""
        objects = objects_without_repeats(values) if self._root.named else None
        results = _edited(self._root, values, scope, strays, objects)
        if isinstance(objects, Exact) and 2 * sum(map(is_not, results, values)) > len(values):
            return list(objects)  # the others too, as a column of one kind is quicker to work on
        return results


def _edited(
    branch: _Branch, values: Column, scope: Scope, strays: Strays | None, objects: Any = None
) -> list[Any]:
    if branch.ends:
        path, edit = branch.ends
        scope.found[path] = scope.found.get(path) or bool(values)
        if edit is not remove and (texts := texts_of(values)) is not values:
            values = list(map(Raw, texts))
        return edit(values, scope)
    results = list(values)
    if branch.ranged:
        containers, children = _ranged(branch, values, scope)
        groups = [(branch.ranged, children)]
        if strays:
            strays.indexes.update(compress(count(), map(is_not, map(type, containers), repeat(list))))
    else:
        containers = objects or objects_without_repeats(values)
        groups = [(below, _named(name, containers, strays)) for name, below in branch.named.items()]
    for below, (holders, keys, olds, opened) in groups:
        news = _edited(below, olds, scope, inner := strays and strays._replace(indexes=set()), opened)
        for at, key, old, new in zip(*map(reversed, (holders, keys, olds, news)), strict=True):
            if new is not old:
                inside = results[at] = containers[at]
                if new is None:
                    del inside[key]  # from the last, so that the other indexes hold
                else:
                    inside[key] = new
        if strays and inner:
            strays.indexes.update(map(holders.__getitem__, inner.indexes))
    return results


def _named(name: str, objects: list[Any], strays: Strays | None) -> _Children:
    olds = column_of(objects, name)
    holders: Sequence[int] = range(len(olds))
    if not all(present := list(map(is_not, olds, repeat(MISSING)))):
        if strays:
            others = take(objects, absent := list(compress(holders, map(not_, present))))
            if not strays.has_lookalike(name, unread_in(others).union(*filter(None, others))):
                absent = [at for at, inside in zip(absent, others, strict=True) if inside is None]
            strays.indexes.update(absent)
        olds, holders = list(compress(olds, present)), list(compress(holders, present))
    return _Children(holders, [name] * len(olds), olds)


def _ranged(branch: _Branch, values: Column, scope: Scope) -> tuple[list[Any], _Children]:
    """With the opened values."""
    containers, children = _children(branch.selector, values)
    if not branch.test:
        return containers, children
    opened: dict[Location, Any] = {}
    try:
        columns = hashable(picked_without_repeats(children.values, branch.test.locations, opened))
        passed = branch.test.of_columns(columns, scope.budget, LookupWithoutRepeats)
    except (Fault, TooMuch):
        raise Irregular from None
    children = children._replace(objects=opened.get((), ()))
    return containers, _Children(*(list(compress(column, passed)) for column in children))


def _children(selector: Any, values: Column) -> tuple[list[Any], _Children]:
    containers: list[Any] = arrays_in(values)
    keys: list[Any] = [range(len(array or ())) for array in containers]
    children = containers
    if isinstance(selector, int | slice):
        part = selector if isinstance(selector, slice) else slice(selector, selector + 1 or None)
        keys = [sorted(indexes[part]) if part.step != 0 else [] for indexes in keys]
        children = [take(array, indexes) for array, indexes in zip(containers, keys, strict=True)]
    elif None in containers:
        others, children = [at for at, array in enumerate(containers) if array is None], list(containers)
        for at, inside in zip(others, objects_without_repeats(take(values, others)), strict=True):
            named = inside or {}
            containers[at], keys[at], children[at] = inside, named, named.values()
    holders = list(chain.from_iterable(map(repeat, count(), map(len, keys))))
    return containers, _Children(holders, *(list(chain.from_iterable(each)) for each in (keys, children)))
