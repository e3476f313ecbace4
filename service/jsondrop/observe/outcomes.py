"""Shows committed messages and receipts in the metrics and the log."""

import logging
from collections.abc import Mapping
from functools import cache
from operator import attrgetter
from typing import Any

from jsondrop.model import Receipt
from jsondrop.observe import metrics
from jsondrop.observe.logs import log_often

_code = attrgetter("code")

log = logging.getLogger(__name__)


@cache
def _series_of(feed: str, outcome: str) -> tuple[Any, ...]:
    by_feed = (metrics.FILTERED, metrics.SOURCE_BYTES, metrics.LATENCY, metrics.LAST_FILE)
    return metrics.FILES.labels(feed, outcome), *(metric.labels(feed) for metric in by_feed)


@cache
def _messages_of(feed: str) -> Any:
    return metrics.MESSAGES.labels(feed)


def note_messages(feed: str, count: int) -> None:
    _messages_of(feed).inc(count)


def note_receipt(receipt: Receipt, bad_by_code: Mapping[str, int]) -> None:
    feed = receipt.feed
    files, filtered, source_bytes, latency, last_file = _series_of(feed, receipt.outcome)
    files.inc()
    if receipt.records_filtered:
        filtered.inc(receipt.records_filtered)
    source_bytes.inc(receipt.bytes)
    latency.observe(max(0, (receipt.finished_at - receipt.uploaded_at).total_seconds()))
    last_file.set(receipt.finished_at.timestamp())
    for code, count in bad_by_code.items():
        metrics.BAD_RECORDS.labels(feed, code).inc(count)
    for warning in receipt.warnings:
        metrics.WARNINGS.labels(feed, warning.code).inc()
    facts: dict[str, object] = {
        "feed": feed,
        "file_id": receipt.file_id,
        "source": receipt.source,
        "outcome": receipt.outcome,
        "messages": receipt.messages_published,
        "records_bad": receipt.records_bad,
        # An error's message may quote the record, so only its code is logged.
        "codes": list(dict.fromkeys(map(_code, receipt.errors))),
        "warnings": list(dict.fromkeys(map(_code, receipt.warnings))),
        "repeat_of": receipt.repeat_of,
    }
    log_often(
        log, logging.INFO if receipt.outcome == "processed" else logging.WARNING, "file finished", facts
    )
