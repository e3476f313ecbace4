"""Counts what a file holds, and decides its outcome."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec import Struct

from jsondrop.config import Feed
from jsondrop.model import FileWarning, Outcome, Problem, Receipt
from jsondrop.pipeline.snapshot import FeedSnapshot

LISTED_BAD_RECORDS = 100


@dataclass
class Tally:
    good: int = 0
    filtered: int = 0
    messages: int = 0
    by_topic: Counter[str] = field(default_factory=Counter)
    bad_by_code: Counter[str] = field(default_factory=Counter)
    first_bad: list[Problem] = field(default_factory=list)
    fatal: Problem | None = None
    """What rejects the file whatever its records are."""
    read_to_end: bool = True
    warnings: list[FileWarning] = field(default_factory=list)

    @property
    def bad(self) -> int:
        return sum(self.bad_by_code.values())

    @property
    def read(self) -> int:
        return self.good + self.filtered + self.bad


class Verdict(Struct, frozen=True):
    outcome: Outcome
    errors: list[Problem]
    tally: Tally

    def receipt(
        self, snapshot: FeedSnapshot, *, file_id: str, source: str, size: int, uploaded_at: datetime
    ) -> Receipt:
        return Receipt(
            file_id=file_id,
            feed=snapshot.feed_name,
            outcome=self.outcome,
            source=source,
            records_read=self.tally.read,
            records_bad=self.tally.bad,
            records_filtered=self.tally.filtered,
            messages_published=0 if self.outcome == "rejected" else self.tally.messages,
            read_to_end=self.tally.read_to_end,
            errors=self.errors,
            warnings=self.tally.warnings,
            topic=snapshot.topic,
            bytes=size,
            uploaded_at=uploaded_at,
            finished_at=datetime.now(UTC),
        )


def judge(tally: Tally, feed: Feed, control_problems: Sequence[Problem] = ()) -> Verdict:
    of_file = [tally.fatal] if tally.fatal else _missed_thresholds(tally, feed)
    of_file += control_problems
    outcome: Outcome
    if of_file or (tally.bad and not (feed.partial_load and tally.good + tally.filtered)):
        outcome = "rejected"
    else:
        outcome = "partial" if tally.bad else "processed"
    return Verdict(outcome, of_file + tally.first_bad, tally)


def _missed_thresholds(tally: Tally, feed: Feed) -> list[Problem]:
    missed = []
    if feed.partial_load and feed.max_bad_percent < 100:
        allowed = f"max_bad_percent allows {feed.max_bad_percent:g}%"
        if not tally.read_to_end:
            message = f"the file could not be read to its end, so any share of it may be bad; {allowed}"
            missed.append(Problem(code="too_many_bad", message=message))
        elif tally.bad and 100 * tally.bad / tally.read > feed.max_bad_percent:
            message = f"{tally.bad:,} of {tally.read:,} records are bad; {allowed}"
            missed.append(Problem(code="too_many_bad", message=message))
    if tally.read < feed.min_records:
        message = f"the file holds {tally.read:,} records; min_records asks for {feed.min_records:,}"
        missed.append(Problem(code="too_few_records", message=message))
    return missed
