"""A half-published file that this release reads differently from the release that began it."""

from msgspec.structs import replace

from jsondrop.config import Feed
from jsondrop.ledger import Job
from jsondrop.model import LAST_RECORD, FileWarning, Problem, Receipt
from jsondrop.pipeline import Tally, judge

_CODE = "reading_changed"


def has_same_counts(receipt: Receipt, tally: Tally) -> bool:
    then = (receipt.records_read, receipt.records_bad, receipt.records_filtered, receipt.read_to_end)
    return then == (tally.read, tally.bad, tally.filtered, tally.read_to_end) and (
        receipt.outcome == "rejected" or (receipt.messages_published == tally.messages and not tally.fatal)
    )


def revised(job: Job, tally: Tally, feed: Feed, *, same_start: bool) -> Job:
    """Under today's verdict if the place to go on from is certain, and else cut short where it stands.

    `same_start` says whether today's first `job.committed` messages match the stored checksum.
    """
    then, verdict = job.receipt, judge(tally, feed)
    now = replace(
        then,
        outcome=verdict.outcome,
        destination=None,
        records_read=tally.read,
        records_bad=tally.bad,
        records_filtered=tally.filtered,
        messages_published=tally.messages,
        read_to_end=tally.read_to_end,
        errors=verdict.errors,
        warnings=tally.warnings,
    )
    began = f"another release read the file differently, and published {job.committed:,} messages"
    if (
        now.outcome != "rejected"
        and now.messages_published >= job.committed
        and not (job.control and now.records_read != then.records_read)
        and (same_start or _one_to_one(then, now))
    ):
        now = replace(now, warnings=[FileWarning(_CODE, f"{began}; this one went on there"), *now.warnings])
    else:
        rest = "the rest is not published. `jsondrop replay --force` publishes the whole file anew"
        errors = [Problem(code=_CODE, message=f"{began}; {rest}"), *now.errors]
        now = replace(now, outcome="partial", messages_published=job.committed, errors=errors)
    return replace(
        job,
        receipt=now,
        file=replace(job.file, destination=None),
        report=now.outcome != "processed" or feed.report == "always",
    )


def is_cut_short(receipt: Receipt) -> bool:
    return bool(receipt.errors) and receipt.errors[0].code == _CODE


def id_shift(job: Job, tally: Tally, last_record: int) -> int:
    """What to add to today's record numbers, so that no new message gets the id of a committed one."""
    if LAST_RECORD in job.checksums:
        return max(0, job.checksums[LAST_RECORD] - last_record)
    if has_same_counts(then := job.receipt, tally):
        return 0
    # Release 0.1.0 did not store its last id, so reckon it from its bad records, erring upward.
    number = last_record - sum((error.record or 0) < last_record for error in tally.first_bad)
    number += max(0, then.records_filtered - tally.filtered)
    listed = [error.record for error in then.errors if error.record]
    for record in listed:
        number += record <= number
    if listed and listed[-1] < number:
        number += then.records_bad - len(listed)
    return max(0, number - last_record)


def _one_to_one(then: Receipt, now: Receipt) -> bool:
    """Each record gives one message in both readings, so only what the messages hold has changed."""
    counts = {
        count for receipt in (then, now) for count in (receipt.records_read, receipt.messages_published)
    }
    return len(counts) == 1 and not any(r.records_bad or r.records_filtered for r in (then, now))
