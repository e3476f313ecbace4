"""Keeps a source or a download that does not answer from filling the slots, which all sources share."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from jsondrop.ingest import WorkerContext
from jsondrop.model import Superseded, Unavailable
from jsondrop.storage import Download, Refused
from jsondrop.worker.attempts import Attempts

LOOK_SECONDS = 1
SILENCE_SECONDS = 3
READS_TO_TRY = 3
STALL_SECONDS = 5

_Progress = set[tuple[Attempts, str, int]]


class _Reading(NamedTuple):
    place: tuple[object, int]
    begun: float
    moved: float


class Outages:
    def __init__(self, sources: Mapping[str, WorkerContext], files: Callable[[], list[Attempts]]) -> None:
        self._sources = sources
        self._files = files
        self._causes: dict[str, str] = {}

    def check(self, source: WorkerContext) -> None:
        """Raises Unavailable while the source is down, so that its files wait without a slot."""
        if cause := self._causes.get(source.source.name):
            raise Unavailable(source.store.kind, cause)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watch_downloads())
            # A lone source has no other to hold up.
            for name in self._sources if len(self._sources) > 1 else ():
                tasks.create_task(self._watch(name))

    async def _watch_downloads(self) -> None:
        seen: dict[Attempts, _Reading] = {}
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            seen = self._end_stalls(seen)

    def _end_stalls(self, before: dict[Attempts, _Reading]) -> dict[Attempts, _Reading]:
        """A silent download gives its slot to a file that waits for one.

        It may be silent for longer after each failure, and for as long as it has run, which would be lost.
        """
        seen, now = {}, time.monotonic()
        for file in (file for file in self._files() if file.task.slot.held and file.under_way):
            task, awaited = file.task, file.task.awaited
            place = (awaited, awaited.position if isinstance(awaited, Download) else 0)
            last = before.get(file, _Reading(place, now, now))
            seen[file] = last = last if awaited and last.place == place else _Reading(place, last.begun, now)
            patience = STALL_SECONDS * 2 ** min(file.failures, 4) + last.moved - last.begun
            if now - last.moved >= patience and task.slot.in_demand:
                cause = f"cannot download {task.key}: no bytes came for {now - last.moved:.0f} s"
                file.interrupt(Unavailable(task.context.store.kind, cause))
        return seen

    async def _watch(self, name: str) -> None:
        """The store is asked only once a file of it stands still, and then until it answers."""
        while True:
            before = self._progress(name)
            await asyncio.sleep(LOOK_SECONDS)
            if not (name in self._causes or before & self._progress(name)):
                continue
            if cause := await _silence_of(self._sources[name], self._keys_to_try(name, before)):
                self._causes[name] = cause
                _interrupt(before & self._progress(name))
            else:
                self._causes.pop(name, None)

    def _progress(self, name: str) -> _Progress:
        files = (file for file in self._files_of(name) if file.under_way)
        return {(file, file.task.stage, file.task.done) for file in files}

    def _keys_to_try(self, name: str, before: _Progress) -> list[str]:
        """A bucket may list and yet not read. Any of its files will do, so one bad object stops no other."""
        slots = (file.task.slot for file, stage, _ in before & self._progress(name) if stage != "publishing")
        if not (name in self._causes or any(slot.held and slot.in_demand for slot in slots)):
            return []
        keys = [file.task.key for file in self._files_of(name)]
        return random.sample(keys, min(len(keys), READS_TO_TRY))

    def _files_of(self, name: str) -> list[Attempts]:
        return [file for file in self._files() if file.task.context.source.name == name]


def _interrupt(files: _Progress) -> None:
    for file, *_ in files:
        file.interrupt()


async def _silence_of(source: WorkerContext, keys: list[str]) -> str | None:
    """If it does not list, or gives the first byte of none of these."""
    store = source.store
    requests = (store.ping(), *(store.read(key, 1) for key in keys))
    listing, *reads = await asyncio.gather(*(_failure_of(request, store.name) for request in requests))
    return listing or (reads[0] if reads and all(reads) else None)


async def _failure_of(request: Awaitable[object], bucket: str) -> str | None:
    try:
        await asyncio.wait_for(request, SILENCE_SECONDS)
    except (Refused, Superseded):  # a refusal is quick, and holds no slot
        return None
    except (Unavailable, TimeoutError) as error:
        return str(error) or f"cannot reach the bucket {bucket}: no answer in time"
    return None
