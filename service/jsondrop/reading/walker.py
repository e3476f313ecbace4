"""Streams through one top-level value along `root`, and goes on after a broken record where that is safe."""

from jsondrop.reading import pairing
from jsondrop.reading.batches import Batch, Cutter
from jsondrop.reading.charset import is_utf8
from jsondrop.reading.compact import compact, compact_by_hand, deeper_than
from jsondrop.reading.containers import MAX_NAME_BYTES, Containers
from jsondrop.reading.context import Context, Lookahead
from jsondrop.reading.delivery import Delivery
from jsondrop.reading.faults import Due, Fault
from jsondrop.reading.grammar import Grammar
from jsondrop.reading.outbox import KEPT_BYTES, Complaint, Outbox
from jsondrop.reading.places import Place
from jsondrop.reading.plan import Node, ReadingPlan
from jsondrop.reading.selection import Trail
from jsondrop.reading.spans import Splitter
from jsondrop.reading.tokens import (
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    CLOSER_OF,
    COMMA,
    END,
    GAP,
    MARKS,
    OPEN_ARRAY,
    OPEN_OBJECT,
    QUOTE,
    SPACE,
)
from jsondrop.reading.window import Clip, Steps, Window

# What may follow an item and leave it standing. Before another item, the missing comma is that one's fault.
_FOLLOWERS = {
    CLOSE_ARRAY: {COMMA, CLOSE_ARRAY, END, *CLOSER_OF},
    CLOSE_OBJECT: {COMMA, CLOSE_OBJECT, END, QUOTE},
}


class Lost(Exception):
    """The start of the next record cannot be told. The rest has been reported as one bad record."""


def is_record(node: Node, first_byte: int) -> bool:
    return node.selected and not (node.elements and first_byte == OPEN_ARRAY)


class Walker:
    """An item is a value that root visits: a record, or a container on the way to records."""

    def __init__(
        self, plan: ReadingPlan, path: str, window: Window, splitter: Splitter, outbox: Outbox
    ) -> None:
        self.cutter = Cutter(window, splitter)
        self.grammar = Grammar(window, splitter)
        self.last_line = 0
        """Where the last top-level value ended."""
        self._plan = plan
        self._limits = plan.feed.limits
        self._window = window
        self._splitter = splitter
        self._outbox = outbox
        self._containers = Containers(window, self.grammar)
        self._context = Context(plan, path)
        self._delivery = Delivery(plan, outbox, self._context)
        self._lookahead = Lookahead(plan, window, self._containers, outbox) if plan.context_paths else None
        self._whole, self._passed = Clip(window, 0), Clip(window, 0)
        # What is not yet accounted for, and so is the text of the bad record if something breaks.
        self._pending, self._pending_place = Clip(window, 0), Place()

    def value(self) -> Steps[None]:
        """Reads one top-level value carefully. Raises Lost."""
        if self._lookahead:
            yield from self._lookahead.search(self._context)
        self._delivery.begin_value()
        place, count = self._window.place(), self._outbox.count
        self._whole.restart(0 if self._plan.root.selected else KEPT_BYTES)
        yield from self._item(self._plan.root, (), None)
        if not self._delivery.found and self._outbox.count == count:
            text = self._whole.text().rstrip()
            self._outbox.refuse(self._outbox.root_not_found(text), place, text)
        self._whole.restart(0)
        self._pending.restart(0)

    def batch(self, batch: Batch, node: Node, trail: Trail = (), first: int | None = None) -> Steps[None]:
        """Delivers elements from index `first` on or, with None, top-level values, and moves past them."""
        window = self._window
        for index in self._delivery.batch(batch, node, trail, first):
            if index is None or window.tired():
                yield
            if index is not None:
                window.pos = batch.place.offset + batch.extents[index][0] - window.base
                if first is None:
                    yield from self.value()
                else:
                    yield from self._child(node, (*trail, first + index), CLOSE_ARRAY, not node.selected)
        window.pos = max(window.pos, batch.place.offset + len(batch.block) - window.base)
        self._account(0 if first is None else KEPT_BYTES)

    def _item(self, node: Node, trail: Trail, closer: int | None) -> Steps[None]:
        window = self._window
        byte = yield from window.skip(SPACE)
        record = is_record(node, byte) and (node.null_is_record or byte != ord("n"))
        self._account(max(KEPT_BYTES, self._limits.max_record_bytes + 1) if record else KEPT_BYTES)
        try:
            if record:
                yield from self._record(node, trail, closer)
            elif byte in CLOSER_OF:
                yield from self._container(byte, node, trail)
                yield from self._check_follower(closer)
            else:
                yield from self._pass_over()
                yield from self._check_follower(closer)
        except Fault as fault:
            yield from self._recover(fault, closer, record)

    def _child(self, node: Node | None, trail: Trail, closer: int, ranged: bool) -> Steps[None]:
        """`ranged`: a wildcard took it."""
        before = self._delivery.events, self._outbox.count
        yield from self._item(node, trail, closer) if node else self._pass_over()
        if ranged and before == (self._delivery.events, self._outbox.count):
            self._delivery.note_lack()

    def _record(self, node: Node, trail: Trail, closer: int | None) -> Steps[None]:
        yield from self.grammar.value()
        place, text = self._pending_place, self._pending.text()
        yield from self._check_follower(closer, may_be_cut=text[-1:].isdigit())
        if complaint := self._judge(text):
            self._delivery.note_find()
            self._outbox.refuse(complaint, place, text)
        else:
            if not (record := compact(text)):
                record, self._splitter.lenient = compact_by_hand(text), True
            self._delivery.records((record,), lambda _: (place, text), node, trail)
        self._account(KEPT_BYTES)

    def _judge(self, text: bytes) -> Complaint | None:
        if len(text) > self._limits.max_record_bytes:
            return self._outbox.too_large(text)
        if not is_utf8(text):
            return self._outbox.undecodable()
        return self._outbox.too_deep() if deeper_than(self._limits.max_depth, text) else None

    def _container(self, opener: int, node: Node, trail: Trail) -> Steps[None]:
        try:
            more = yield from self._containers.enter(opener)
            if node.selected or (node.other and not more):
                self._delivery.note_find()
            if more:
                yield from (self._members if opener == OPEN_OBJECT else self._elements)(node, trail)
        except Fault as fault:
            fault.open_brackets.insert(0, opener)
            raise

    def _members(self, node: Node, trail: Trail) -> Steps[None]:
        while True:
            name = yield from self._containers.name()
            if name is not None:
                yield from self._child(node.child(name), (*trail, name), CLOSE_OBJECT, bool(node.other))
            elif self._containers.name_too_long:
                yield from self._pass_over(Complaint("too_large", f"a name of over {MAX_NAME_BYTES:,} bytes"))
            else:
                yield from self._pass_over(self._outbox.undecodable())
            if not (yield from self._containers.next(OPEN_OBJECT)):
                return

    def _elements(self, node: Node, trail: Trail) -> Steps[None]:
        window, index = self._window, 0
        each = node.elements or node.other
        last_named = max((key for key in node.children if isinstance(key, int)), default=-1)
        while True:
            yield from window.skip(SPACE)
            yield from window.need(window.block_bytes // 2)
            if each and index > last_named and (batch := self.cutter.elements()):
                yield from self.batch(batch, each, trail, index)
                index += len(batch.values)
            else:
                yield from self._child(node.child(index), (*trail, index), CLOSE_ARRAY, bool(node.other))
                index += 1
            while each and (yield from window.skip(SPACE)) in CLOSER_OF:
                self._account(KEPT_BYTES)
                yield from self._recover(Fault(window, Due.COMMA), CLOSE_ARRAY, record=False)
                index += 1
            if not (yield from self._containers.next(OPEN_ARRAY)):
                return

    def _pass_over(self, complaint: Complaint | None = None) -> Steps[None]:
        """A value that root does not select must still be sound."""
        yield from self._window.skip(SPACE)
        place = self._window.place()
        self._passed.restart(KEPT_BYTES, watch=True)
        try:
            yield from self.grammar.value()
            if complaint or not self._passed.is_utf8():
                self._outbox.refuse(complaint or self._outbox.undecodable(), place, self._passed.text())
        finally:
            self._passed.restart(0)

    def _check_follower(self, closer: int | None, may_be_cut: bool = False) -> Steps[None]:
        window = self._window
        if closer is None:
            self.last_line = window.place().line
            if (yield from window.skip(GAP)) in MARKS:
                raise Fault(window, Due.NO_MARK)
        elif (byte := (yield from window.skip(SPACE))) not in _FOLLOWERS[closer] or (
            may_be_cut and byte == END
        ):
            raise Fault(window, Due.COMMA)

    def _recover(self, fault: Fault, closer: int | None, record: bool) -> Steps[None]:
        window = self._window
        fault.in_array = closer == CLOSE_ARRAY
        paired = (yield from pairing.close_brackets(window, fault)) and (
            yield from self._resume(fault, closer)
        )
        while (
            not paired and window.offset < self._pending.start + KEPT_BYTES and window.pos < len(window.text)
        ):
            window.pos = len(window.text)
            yield from window.need(1)
        text = self._pending.text()[: None if paired else KEPT_BYTES]
        self._outbox.refuse_broken(fault, self._pending_place, text, record, top_level=closer is None)
        if not paired:
            raise Lost
        self._account(KEPT_BYTES)
        if window.tired():
            yield

    def _resume(self, fault: Fault, closer: int | None) -> Steps[bool]:
        """From the end of the brackets that were open at `fault`, to where the next item can start."""
        window = self._window
        if closer is None:
            if fault.due is not Due.NO_MARK:
                self.last_line = window.place().line
            had_edges = fault.open_brackets or fault.due is Due.NO_MARK
            return bool(had_edges) and (yield from pairing.reach_next_value(window))
        if not fault.open_brackets and fault.in_array and fault.ahead.startswith(b":"):
            return False  # these are the members of an object that has lost its brace
        if fault.open_brackets and (yield from window.skip(SPACE)) in _FOLLOWERS[closer]:
            return True
        return (yield from pairing.reach_next_item(window, closer))

    def _account(self, limit: int) -> None:
        self._pending.restart(limit)
        if limit:
            self._pending_place = self._window.place()
