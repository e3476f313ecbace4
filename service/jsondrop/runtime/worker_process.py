"""One worker with its event sources, from its start to its clean stop."""

import asyncio
import faulthandler
import logging
import secrets
from contextlib import suppress
from copy import copy
from functools import partial

from jsondrop.config import SourceConfig
from jsondrop.events import SWEEPER_PARTITION, poll_sources
from jsondrop.ingest import KeepPolicy, MovePolicy, SchemaIds, Slots, WorkerContext
from jsondrop.ledger import Layout, OutputFolders
from jsondrop.model import Unavailable
from jsondrop.notices import run_notifier
from jsondrop.observe import cancel_until_done
from jsondrop.pipeline import CompiledFeed, SpoolBudget
from jsondrop.runtime.connections import Connections
from jsondrop.runtime.live_config import LiveConfig
from jsondrop.runtime.memory import keep_start_up_objects, shrink_at_rest
from jsondrop.worker import Worker, report, say_goodbye

STOP_SECONDS = 12
STUCK_SECONDS = 300

log = logging.getLogger(__name__)


class WorkerProcess:
    def __init__(self, links: Connections, layout: Layout, live: LiveConfig, processes: int) -> None:
        self._links = links
        self._layout = layout
        self._live = live
        self._config = live.config
        links.reconfigure(settings := live.config.settings)
        outputs = {
            name: OutputFolders(
                each.router.source, each.router.outputs, each.store, links.cluster, layout.receipts
            )
            for name, each in links.inboxes.items()
        }
        self._slots = Slots()
        self._context = partial(
            WorkerContext,
            outputs=outputs,
            cluster=links.cluster,
            topics=links.topics,
            layout=layout,
            session_id=secrets.token_hex(8),
            spool=SpoolBudget(settings.spool.dir, settings.spool.max_bytes // processes),
            slots=self._slots,
            schemas=SchemaIds(settings.registry),
        )
        self.worker = Worker(self._sources(live.config.compile()), live.config.digest)

    async def run(self, stop: asyncio.Event) -> None:
        links, live, worker, status = self._links, self._live, self.worker, self._layout.status.name
        intake = links.intake(self._layout)
        keep_start_up_objects()
        async with asyncio.TaskGroup() as tasks:
            working = tasks.create_task(worker.run())
            chores = (
                poll_sources(links.settings, links.cluster, links.topics, intake, worker.poll_failures),
                self._follow_config(),
                report(worker, links.sender, status),
                run_notifier(
                    links, lambda: live.config.settings, lambda: SWEEPER_PARTITION in worker.partitions
                ),
                shrink_at_rest(self._slots),
                _die_if_stuck(),
            )
            beside = list(map(tasks.create_task, chores))
            await stop.wait()
            worker.stop()
            for task in beside:
                cancel_until_done(task)
            await asyncio.wait([working], timeout=STOP_SECONDS)
            cancel_until_done(working)
        await say_goodbye(worker, links.sender, status)

    async def _follow_config(self) -> None:
        async for config, problem in self._live.states():
            self.worker.config_problem = problem
            if config is not self._config:
                feeds, self._config = await asyncio.to_thread(config.compile), config
                if config is self._live.config:  # or the next round takes a newer one
                    self._links.reconfigure(config.settings)
                    self.worker.reconfigure(self._sources(feeds), config.digest)
                    log.info("feeds in force", extra={"config": config.digest})

    def _sources(self, feeds: dict[str, CompiledFeed]) -> dict[str, WorkerContext]:
        links = self._links
        return {
            name: self._context(
                settings=links.settings,
                feeds=feeds,
                source=source,
                router=copy(links.inboxes[name].router),  # a begun file keeps it through a reload
                store=links.inboxes[name].store,
                after=_policy_for(source, links),
                kept=links.inboxes[name].kept,
                work=links.work_queue(name, self._layout),
            )
            for name, source in links.settings.all_sources.items()
        }


def _policy_for(source: SourceConfig, links: Connections) -> KeepPolicy | MovePolicy:
    if source.keeps:
        return KeepPolicy()
    rivals = [
        other.storage.prefixes.inbox
        for other in links.settings.all_sources.values()
        if other is not source
        and other.bucket_uri == source.bucket_uri
        and set(other.output_prefixes) & set(source.output_prefixes)
    ]
    deletes = source.storage.after == "delete"
    return MovePolicy(
        links.inboxes[source.name].store, source.storage.prefixes, deletes=deletes, rivals=rivals
    )


async def create_feed_topics(links: Connections) -> None:
    """So that consumers can subscribe before the first file. A failure comes up again with that file."""
    for topic in links.settings.feed_topics:
        with suppress(Unavailable):
            await links.topics.ensure(topic)


async def _die_if_stuck() -> None:
    """A file that hangs the event loop then counts as one that kills its worker, and ends up parked."""
    try:
        while True:
            faulthandler.dump_traceback_later(STUCK_SECONDS, exit=True)
            await asyncio.sleep(10)
    finally:
        faulthandler.cancel_dump_traceback_later()
