"""Hands what `root` finds in each top-level value to the collector, with its context."""

from collections.abc import Iterable, Iterator, Sequence

from jsondrop.jsontext import REFUSED, Key, part_of
from jsondrop.parser.collector import Collector, Locator
from jsondrop.parser.context import Context, key_json
from jsondrop.parser.fast.block import Block
from jsondrop.parser.fast.locators import BlockLocator, InnerLocator, Within
from jsondrop.parser.fast.selector import NEW_TABLE, Columns, Found, Trail, pick, select
from jsondrop.parser.fast.splitter import Records
from jsondrop.parser.plan import Node, ReadingPlan
from jsondrop.parser.text.places import Place
from jsondrop.parser.text.tokens import OPEN_ARRAY, OPEN_OBJECT

_VALUES_IN_A_TURN = 2048
_BLOCKS_AFTER_A_MISS = 8


class Delivery:
    def __init__(self, plan: ReadingPlan, collector: Collector, context: Context) -> None:
        self.found = False
        """Root has found something in the top-level value in hand, if only an empty array."""
        self.events = 0
        """Grows with each find, and with each element that lacks one."""
        self.object_in_array = False
        """Speaks of the latest record."""
        self._plan = plan
        self._collector = collector
        self._context = context
        self._lacking = self._blocks_to_wait = 0

    def begin_value(self) -> None:
        self.found, self._lacking = False, 0

    def note_find(self) -> None:
        self.found = True
        self.events += 1
        if self._lacking:
            self._collector.filter(self._lacking)
            self._lacking = 0

    def note_lack(self) -> None:
        """It counts as filtered only once something is found: otherwise the whole value is one bad record."""
        self._lacking += 1
        self.events += 1
        if self.found:
            self.note_find()

    def records(self, records: Records, locator: Locator, node: Node, trail: Trail) -> None:
        self.note_find()
        if records:
            self._collector.record_path = node.path
            self.object_in_array = node.is_element and memoryview(records[-1])[0] == OPEN_OBJECT
        elif records is NEW_TABLE:
            self._collector.begin_table()
        if complaint := self._context.complaint:
            for index in range(len(records)):
                self._collector.refuse(complaint, *locator(index))
        elif records:
            self._collector.add(records, locator, [self._context.at(node, trail)] * len(records))

    def block(self, block: Block, node: Node, trail: Trail, keys: Sequence[Key]) -> Iterator[int | None]:
        """Delivers the items of the container at `trail` or, with no `keys`, top-level values.

        Yields the index in the block of each value that needs the exact parser, and None for a pause.
        """
        suspects = block.suspects(self._plan.feed.limits)
        if self._are_records(block, node, trail, not keys):
            start = 0
            for stop in (*sorted(suspects), len(block.values)):
                if stop > start:
                    self.records(part_of(block.values, start, stop), BlockLocator(block, start), node, trail)
                if stop < len(block.values) and not self._refuse(node, *block.locate(stop)):
                    yield stop
                elif self._collector.has_many_ready:
                    yield None
                start = stop + 1
            return
        within = Within(block, node)
        self._blocks_to_wait -= 1
        if self._blocks_to_wait < 0 and len(block.values) > 2 and not suspects:
            if self._one_in_each(block, node, trail, keys, within):
                return
            self._blocks_to_wait = _BLOCKS_AFTER_A_MISS
        for index in range(len(block.values)):
            at = (*trail, keys[index]) if keys else trail
            if index in suspects or not self._select(block, index, node, at, within):
                yield index
            if index % _VALUES_IN_A_TURN == _VALUES_IN_A_TURN - 1 or self._collector.has_many_ready:
                yield None

    def _refuse(self, node: Node, place: Place, text: bytes) -> bool:
        """A well-formed record, if it is bad."""
        self._collector.record_path = node.path
        if complaint := self._collector.judge(text, len(text)):
            self.note_find()
            self._collector.refuse(complaint, place, text)
        return bool(complaint)

    def _are_records(self, block: Block, node: Node, trail: Trail, top_level: bool) -> bool:
        """Each value is one record, and all have the same context."""
        if not (node.selected and node.null_is_record) or (top_level and self._plan.context_paths):
            return False
        if self._plan.context_wildcards and len(trail) in node.wildcards:
            return False
        return not (node.elements and OPEN_ARRAY in block.first_bytes)

    def _one_in_each(
        self, block: Block, node: Node, trail: Trail, keys: Sequence[Key], within: Within
    ) -> bool:
        """Delivers them all at once, if names lead to one object in each value, and to each context."""
        columns, names = Columns(block.values), list[Key]()
        while len(node.children) == 1 and not (node.other or node.on_skip):
            ((name, node),) = node.children.items()
            names.append(name)
        records = (
            columns.at(tuple(names)) if node.selected and not (keys and self._context.complaint) else None
        )
        if not records or any(memoryview(record)[0] != OPEN_OBJECT for record in records):
            return False
        varying: dict[str, Iterable[bytes]] = {
            name: map(key_json, keys)
            for name, nth in self._plan.context_wildcards.items()
            if keys and node.wildcards[nth : nth + 1] == (len(trail),)
        }
        for name, path in () if keys else self._plan.context_paths.items():
            if not (found := columns.at(path)):
                return False
            varying[name] = map(bytes, found)
        if not keys:
            self._context.set({})
            self.begin_value()
        self.note_find()
        self._collector.record_path, self.object_in_array = node.path, node.is_element
        contexts = self._context.varied(node, (*trail, *keys[:1]), varying, len(records))
        self._collector.add(records, lambda index: within.locate(index, 0), contexts)
        return True

    def _select(self, block: Block, index: int, node: Node, trail: Trail, within: Within) -> bool:
        found: list[Found] = []
        try:
            select(block.values[index], node, trail, found)
            if not trail and (paths := self._plan.context_paths):
                self._context.set({name: pick(block.values[index], path) for name, path in paths.items()})
        except REFUSED:
            return False
        if not trail:
            self.begin_value()
            if not any(found):
                place, text = block.locate(index)
                self._collector.refuse(self._collector.root_not_found(text), place, text)
                return True
        delivered = 0
        for find in found or (None,):
            if find is None:
                self.note_lack()
            else:
                self.records(find[0], InnerLocator(within, index, delivered), find[1], find[2])
                delivered += len(find[0])
        return True
