"""What the process that serves HTTP knows of the whole service."""

import time
from collections import deque
from collections.abc import Callable, Sequence

from jsondrop.config.settings import Settings
from jsondrop.observe.status import WorkerStatus
from jsondrop.prepare.receipt import Receipt

RECENT_RECEIPTS = 50
SILENT_WORKER_SECONDS = 20


class Overview:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.problems: dict[str, str | None] = {"kafka": "not reached yet", "s3": "not reached yet"}
        """By dependency: why its last probe failed."""
        self.own_workers: Callable[[], Sequence[str]] = tuple
        """The names of this instance's workers."""
        self.local_status: Callable[[], WorkerStatus] | None = None
        """Of a worker in this very process, which can be asked even while Kafka is down."""
        self.receipts: deque[Receipt] = deque(maxlen=RECENT_RECEIPTS)
        self._statuses: dict[str, tuple[float, WorkerStatus]] = {}

    def add_status(self, status: WorkerStatus) -> None:
        self._statuses[status.worker] = (time.monotonic(), status)

    def add_receipt(self, receipt: Receipt) -> None:
        self.receipts.append(receipt)

    @property
    def workers(self) -> list[WorkerStatus]:
        """Those of every instance that have been heard from lately."""
        if self.local_status:
            self.add_status(self.local_status())
        recent = time.monotonic() - SILENT_WORKER_SECONDS
        self._statuses = {
            n: (at, s) for n, (at, s) in self._statuses.items() if at > recent and not s.leaving
        }
        return [status for _, status in self._statuses.values()]

    @property
    def not_ready(self) -> list[str]:
        """Why this instance cannot do its work; empty if it can."""
        reasons = [f"{name}: {problem}" for name, problem in self.problems.items() if problem]
        statuses = {status.worker: status for status in self.workers}
        for name in self.own_workers():
            if not (status := statuses.get(name)) or not status.joined:
                reasons.append(f"worker {name}: {(status and status.problem) or 'joining the group'}")
        return reasons
