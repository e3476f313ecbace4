"""Streams through one top-level value along `root`, and goes on after a broken record where that is safe."""

from codecs import BOM_UTF8
from collections.abc import Sequence

from jsondrop.jsontext import CLOSER_OF, WHITE, Key, compact
from jsondrop.parser.collector import Collector, Complaint
from jsondrop.parser.context import Context
from jsondrop.parser.delivery import Delivery
from jsondrop.parser.exact import recovery
from jsondrop.parser.exact.containers import MAX_NAME_BYTES, Containers
from jsondrop.parser.exact.grammar import Grammar
from jsondrop.parser.exact.lookahead import Lookahead
from jsondrop.parser.fast.block import Block
from jsondrop.parser.fast.cutter import Cutter
from jsondrop.parser.fast.selector import Trail
from jsondrop.parser.fast.splitter import Splitter
from jsondrop.parser.faults import Due, Fault
from jsondrop.parser.plan import Node, ReadingPlan, is_record
from jsondrop.parser.text.tokens import CLOSE_ARRAY, CLOSE_OBJECT, MARKS, OPEN_ARRAY, OPEN_OBJECT, SPACE
from jsondrop.parser.text.window import KEPT_BYTES, MARGIN, Clip, Steps, Window

_LONG_NAME = Complaint("too_large", f"a member's name is longer than {MAX_NAME_BYTES:,} bytes")


class Lost(Exception):
    """The start of the next record cannot be told. The rest has been reported as one bad record."""


class Walker:
    """An item is a value that root visits: a record, or a container on the way to records."""

    def __init__(
        self, plan: ReadingPlan, context: Context, window: Window, splitter: Splitter, collector: Collector
    ) -> None:
        self._cutter = Cutter(window, splitter)
        self.grammar = Grammar(window, splitter)
        self.last_line = 0
        """Where the last top-level value ended."""
        self._plan = plan
        self._limits = plan.feed.limits
        self._window = window
        self._splitter = splitter
        self._collector = collector
        self._containers = Containers(window, self.grammar)
        self._context = context
        self._delivery = Delivery(plan, collector, self._context)
        self._lookahead = Lookahead(plan, window, self._containers, collector) if plan.context_paths else None
        self.closed_early: Fault | None = None
        """A container that gave records seems to have closed too soon, so they may be parts of records."""
        self._items: list[Clip] = []
        """The text of the item in hand at each depth."""
        self._unreported = Clip(window)
        """What follows the last child: the bad record's text, if a container breaks after giving records."""
        self._passed = Clip(window)

    def value(self) -> Steps[None]:
        """Reads one top-level value exactly. Raises Lost."""
        if self._lookahead:
            yield from self._lookahead.search(self._context)
        self._delivery.begin_value()
        yield from self._item(self._plan.root, (), None)
        self._unreported.stop()

    def block(self, block: Block, node: Node, trail: Trail = (), keys: Sequence[Key] = ()) -> Steps[None]:
        """Delivers the items of the container at `trail` or, with no `keys`, top-level values."""
        window = self._window
        for index in self._delivery.block(block, node, trail, keys):
            if index is None or window.tired():
                yield
            if index is None:
                continue
            window.pos = block.place.offset + block.extents[index][0] - window.base
            if keys:
                closer = CLOSE_OBJECT if block.names else CLOSE_ARRAY
                yield from self._child(node, (*trail, keys[index]), closer, ranged=True)
            else:
                yield from self.value()
        if window.offset < block.place.offset + len(block.text):
            window.move_to(block.end)
        if window.tired(len(block.values)):
            yield
        if keys:
            yield from self._note_reported()

    def _item(self, node: Node, trail: Trail, closer: int | None) -> Steps[None]:
        """`closer` ends the container around it; None is the top level."""
        byte = yield from self._window.skip(SPACE)
        record = is_record(node, byte) and (node.null_is_record or byte != ord("n"))
        if len(self._items) <= len(trail):
            self._items += (Clip(self._window) for _ in range(len(self._items), len(trail) + 1))
        clip, count = self._items[len(trail)], self._collector.count
        clip.restart(max(KEPT_BYTES, self._limits.max_record_bytes) if record else KEPT_BYTES)
        try:
            if record:
                yield from self._record(clip, node, trail, closer)
            else:
                yield from self._container(byte, node, trail) if byte in CLOSER_OF else self._pass_over()
                yield from self._check_follower(closer, b"{" * (byte == OPEN_OBJECT))
        except Fault as fault:
            if self._collector.count != count and self._may_have_closed_early(fault):
                self.closed_early = self.closed_early or fault
            yield from self._recover(fault, clip if self._collector.count == count else None, closer, record)
        if closer is None and not self._delivery.found and self._collector.count == count:
            text = clip.text().rstrip(WHITE + BOM_UTF8)
            self._collector.refuse(self._collector.root_not_found(text), clip.place, text)
        clip.stop()

    def _may_have_closed_early(self, fault: Fault) -> bool:
        """One closer too many inside an object in an array would have shown right after that object."""
        if fault.open_brackets:
            return (
                fault.due is Due.NAME
                and fault.ahead[:1] in (b"[", b"{")
                and not self._delivery.object_in_array
            )
        is_last = len(fault.ahead) < MARGIN and len(fault.ahead.rstrip(WHITE)) == 1
        is_alone = fault.due is Due.NO_MARK and is_last and self._delivery.object_in_array
        return not (fault.truncated or is_alone) and fault.ahead[0] in MARKS

    def _child(self, node: Node | None, trail: Trail, closer: int, ranged: bool) -> Steps[None]:
        """`ranged`: a wildcard took it."""
        before = self._delivery.events, self._collector.count
        yield from self._item(node, trail, closer) if node else self._pass_over()
        if ranged and before == (self._delivery.events, self._collector.count):
            self._delivery.note_lack()
        if node or self._collector.count != before[1]:
            yield from self._note_reported()

    def _record(self, clip: Clip, node: Node, trail: Trail, closer: int | None) -> Steps[None]:
        self._collector.record_path = node.path
        yield from self.grammar.value()
        place, text, size = clip.place, clip.text(), clip.passed
        yield from self._check_follower(closer, text)
        if complaint := self._collector.judge(text, size):
            self._delivery.note_find()
            self._collector.refuse(complaint, place, text)
        else:
            record = compact(text, self._splitter.be_lenient)
            self._delivery.records((record,), lambda _: (place, text), node, trail)

    def _container(self, opener: int, node: Node, trail: Trail) -> Steps[None]:
        try:
            if node.holds_rows and opener == OPEN_ARRAY:
                self._collector.begin_table()
            more = yield from self._containers.enter(opener)
            if node.selected or (node.other and not more):
                self._delivery.note_find()
            if more:
                yield from (self._members if opener == OPEN_OBJECT else self._elements)(node, trail)
        except Fault as fault:
            fault.open_brackets.insert(0, opener)
            raise

    def _members(self, node: Node, trail: Trail) -> Steps[None]:
        each = None if node.children else node.other
        while True:
            yield from self._window.skip(SPACE)
            yield from self._window.need(self._window.block_bytes // 2)
            if each and (block := self._cutter.members()):
                if self._lookahead:
                    for key, (start, _) in zip(block.names, block.extents, strict=True):
                        self._lookahead.check_member((*trail, key), block.place.offset + start)
                yield from self.block(block, each, trail, block.names)
            elif (name := (yield from self._containers.name())) is not None:
                if self._lookahead:
                    self._lookahead.check_member((*trail, name), self._window.offset)
                yield from self._child(node.child(name), (*trail, name), CLOSE_OBJECT, bool(node.other))
            else:
                too_long = self._containers.name_too_long
                yield from self._pass_over(_LONG_NAME if too_long else self._collector.undecodable())
                yield from self._note_reported()
            if not (yield from self._containers.next(OPEN_OBJECT)):
                return

    def _elements(self, node: Node, trail: Trail) -> Steps[None]:
        window, index, size = self._window, 0, 0
        each = node.elements or node.other
        last_named = max((key for key in node.children if isinstance(key, int)), default=-1)
        while True:
            yield from window.skip(SPACE)
            yield from window.need(self._cutter.bytes_to_see(size))
            start, count = window.offset, 1
            if each and index > last_named and (block := self._cutter.elements()):
                count = len(block.values)
                yield from self.block(block, each, trail, range(index, index + count))
            else:
                yield from self._child(node.child(index), (*trail, index), CLOSE_ARRAY, bool(node.other))
            index, size = index + count, (window.offset - start) // count
            while each and (yield from window.skip(SPACE)) in CLOSER_OF:
                yield from self._recover(Fault(window, Due.COMMA), None, CLOSE_ARRAY, record=False)
                yield from self._note_reported()
                index += 1
            if not (yield from self._containers.next(OPEN_ARRAY)):
                return

    def _pass_over(self, complaint: Complaint | None = None) -> Steps[None]:
        """A value that root does not select must still be sound."""
        yield from self._window.skip(SPACE)
        self._passed.restart(KEPT_BYTES, watch=True)
        try:
            yield from self.grammar.value()
            if complaint or not self._passed.is_utf8():
                complaint = complaint or self._collector.undecodable()
                self._collector.refuse(complaint, self._passed.place, self._passed.text())
        finally:
            self._passed.stop()

    def _check_follower(self, closer: int | None, item: bytes = b"") -> Steps[None]:
        if closer is None:
            self.last_line = self._window.place().line
            yield from self.grammar.check_top_level_end()
        else:
            yield from recovery.check_follower(self._window, closer, item)

    def _recover(self, fault: Fault, item: Clip | None, closer: int | None, record: bool) -> Steps[None]:
        """Reports what broke: the whole `item` or, with None, what is left of it."""
        window, clip = self._window, item or self._unreported
        fault.in_array = closer == CLOSE_ARRAY
        paired = yield from recovery.pass_broken(window, fault, closer)
        while not paired and window.offset < clip.place.offset + KEPT_BYTES and window.pos < len(window.text):
            window.pos = len(window.text)
            yield from window.need(1)
        text = clip.text()[: None if paired else KEPT_BYTES]
        self._collector.refuse_broken(
            fault, clip.place, text, record, top_level=bool(item) and closer is None
        )
        if not paired:
            raise Lost
        if closer is None:
            self.last_line = paired.line if fault.due is not Due.NO_MARK else self.last_line
        if window.tired():
            yield

    def _note_reported(self) -> Steps[None]:
        yield from self._window.skip(SPACE)
        self._unreported.restart(KEPT_BYTES)
