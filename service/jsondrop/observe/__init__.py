"""Metrics, logs, health and the status page."""

from jsondrop.observe.history import History, Sums
from jsondrop.observe.logs import log_crash, start_logging
from jsondrop.observe.notices import (
    ExpectState,
    Lapse,
    NoticeStates,
    NotifyState,
    ReceiptCursor,
    RefusedNotice,
)
from jsondrop.observe.outcomes import note_messages, note_receipt
from jsondrop.observe.overview import NOT_PROBED, SILENT_WORKER_SECONDS, Overview
from jsondrop.observe.retries import backoff_seconds, keep_trying, note_retry
from jsondrop.observe.server import basic_password, serve_http
from jsondrop.observe.status import (
    LISTED_FILES,
    ActiveFile,
    Backlog,
    HeldFile,
    HoldReason,
    InboxSummary,
    Stage,
    WorkerStatus,
    worst_first,
)
from jsondrop.observe.tasks import cancel_until_done, in_background, wait_up_to
from jsondrop.observe.troubles import KEPT_SECONDS, mended_name
