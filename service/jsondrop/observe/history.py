"""The last day's receipts in bounded memory: sums by the minute, and the latest few whole."""

import time
from bisect import insort
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter

from msgspec.structs import replace

from jsondrop.model import FileWarning, Receipt
from jsondrop.observe.troubles import KEPT_SECONDS, Troubles

LATEST_RECEIPTS = 15


@dataclass(slots=True)
class Sums:
    processed: int = 0
    partial: int = 0
    rejected: int = 0
    messages: int = 0

    @property
    def files(self) -> int:
        return self.processed + self.partial + self.rejected

    def include(self, other: "Sums") -> None:
        self.processed += other.processed
        self.partial += other.partial
        self.rejected += other.rejected
        self.messages += other.messages


@dataclass(frozen=True)
class Warned:
    """A feed's newest file with warnings of one code."""

    receipt: Receipt
    warnings: list[FileWarning]


class History:
    def __init__(self, feeds: Iterable[str]) -> None:
        self.since = time.time()
        """Each receipt from this Unix time on is counted, and none before."""
        self.loading = True
        self.last_before: float | None = None
        """When the newest receipt before that was written, if there was any."""
        self.troubles = Troubles()
        self.last_file: dict[str, float] = {}
        self._minutes: dict[str, dict[int, Sums]] = {feed: {} for feed in feeds}
        self._latest: list[Receipt] = []
        self._warned: dict[tuple[str, str], Warned] = {}

    def add_feeds(self, feeds: Iterable[str]) -> None:
        """They are counted from now on."""
        for feed in feeds:
            self._minutes.setdefault(feed, {})

    def add(self, receipt: Receipt) -> None:
        """Receipts of different keys may come in any order."""
        if (at := _finished(receipt)) < self.since:
            return
        # Another instance, or an earlier config, may have feeds that this one lacks.
        feed = receipt.feed if receipt.feed in self._minutes else None
        if feed is not None:
            self._count(receipt, min(at, time.time()))
            if receipt.warnings:
                self._note_warnings(receipt)
        kept = replace(receipt, errors=receipt.errors[:1]) if receipt.errors else receipt
        insort(self._latest, kept, key=attrgetter("finished_at"))
        del self._latest[:-LATEST_RECEIPTS]
        self.troubles.add(receipt, feed)

    @property
    def latest(self) -> list[Receipt]:
        """Newest first."""
        return self._latest[::-1]

    def warned(self, now: float) -> list[Warned]:
        """Newest first."""
        recent = (one for one in self._warned.values() if _finished(one.receipt) > now - KEPT_SECONDS)
        return sorted(recent, key=lambda one: -_finished(one.receipt))

    def series(self, feed: str, first_minute: int, steps: int, minutes_each: int) -> list[Sums]:
        series = [Sums() for _ in range(steps)]
        for minute, sums in self._minutes[feed].items():
            if 0 <= (step := (minute - first_minute) // minutes_each) < steps:
                series[step].include(sums)
        return series

    def _count(self, receipt: Receipt, at: float) -> None:
        minutes, minute = self._minutes[receipt.feed], int(at // 60)
        if not (sums := minutes.get(minute)):
            sums = minutes[minute] = Sums()
            if len(minutes) > KEPT_SECONDS // 60 + 1:
                del minutes[min(minutes)]
        setattr(sums, receipt.outcome, getattr(sums, receipt.outcome) + 1)
        sums.messages += receipt.messages_published
        self.last_file[receipt.feed] = max(at, self.last_file.get(receipt.feed, 0))

    def _note_warnings(self, receipt: Receipt) -> None:
        for code in {warning.code for warning in receipt.warnings}:
            known = self._warned.get((receipt.feed, code))
            if not known or _finished(known.receipt) <= _finished(receipt):
                warnings = [warning for warning in receipt.warnings if warning.code == code]
                self._warned[receipt.feed, code] = Warned(replace(receipt, errors=[], warnings=[]), warnings)


def _finished(receipt: Receipt) -> float:
    return receipt.finished_at.timestamp()
