import asyncio
import gc
import json
import signal
import ssl
from collections import Counter
from types import SimpleNamespace

import aiohttp
import pytest
from yarl import URL

from jsondrop.config.units import MiB
from jsondrop.pipeline.allocator import return_freed_buffers
from jsondrop.runtime import memory
from tests.runtime.test_reload import reload, said
from tests.support.deliveries import lines
from tests.support.patched import patched
from tests.support.waiting import within

AT_REST = Counter(FileTask=0, Engine=0, Change=0, Response=0, Partition=2, AIOKafkaConsumer=1)
STEADY = ("CompiledFeed", "Feed", "Router", "StructMeta", "AIOKafkaProducer", "ScratchDatabase")


def test_reloads_takeovers_and_errors_leave_nothing_behind(rig):
    proxy, counts = rig.use_proxy(), rig.folder / "census"
    rig.configure(events={"sweep": {"every": "1h"}})
    often = {"runtime.memory.COLLECT_SECONDS": 0.2, "runtime.memory.COLLECT_SHARE": 1}
    service = rig.start(**patched(census=str(counts), rejoins=True, lost_answers=[1, 3], constants=often))

    def census(names):
        counts.unlink(missing_ok=True)
        service.process.send_signal(signal.SIGUSR1)
        service.wait_until(counts.exists)
        return Counter({name: json.loads(counts.read_text()).get(name, 0) for name in names})

    def storm(number):
        feeds = {"orders": {"fields": {"id": "n"}, "key": "id", "skip_repeats_for": f"{number}h"}}
        reload(rig, service, feeds | {"routed": {"routes": [{"where": "@.n > 1", "topic": rig.topic("b")}]}})
        rig.put(f"inbox/orders/{number}.jsonl", lines(30))
        proxy.cut(after=100)
        joined = len(said(service, "partitions assigned"))
        service.process.send_signal(signal.SIGUSR2)
        service.wait_until(lambda: len(said(service, "partitions assigned")) > joined)
        rig.wait_for_empty_inbox()
        within(30, lambda: census(AT_REST) == AT_REST)
        assert census(AT_REST) == AT_REST

    storm(1)
    before = census(STEADY)
    assert all(before.values())
    storm(2)
    within(30, lambda: not census(STEADY) - before)
    assert not census(STEADY) - before
    assert "cannot download" in service.output() and "cannot commit" in service.output()


async def test_the_heap_shrinks_only_at_rest_and_after_it_has_grown(monkeypatch):
    seconds = [(0.9, 20), (0.9, 20), (0.01, 0), (0.01, 0), (0.01, 3), (0.01, 3), (0.9, 20)]
    """In each, the CPU time and the MiB that are newly touched."""
    used, shrunk_in = SimpleNamespace(seconds=0, cpu=0, bytes=0), []

    async def sleep(_):
        if used.seconds == len(seconds):
            raise asyncio.CancelledError
        cpu, touched = seconds[used.seconds]
        vars(used).update(seconds=used.seconds + 1, cpu=used.cpu + cpu, bytes=used.bytes + touched * MiB)

    monkeypatch.setattr(memory, "asyncio", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr(memory, "time", SimpleNamespace(process_time=lambda: used.cpu))
    monkeypatch.setattr(memory, "_touched_bytes", lambda: used.bytes)
    monkeypatch.setattr(memory, "return_freed_buffers", lambda: shrunk_in.append(used.seconds))
    with pytest.raises(asyncio.CancelledError):
        await memory.shrink_at_rest()
    assert shrunk_in == [3, 6]


def test_freed_buffers_go_back_to_the_system_from_between_others():
    buffers = [b"." * size for _ in range(200) for size in (100_000, 50_000)]
    del buffers[::2]
    return_freed_buffers()
    before = memory._touched_bytes()
    buffers += [b"." * size for size in [100_000] * 200]
    assert memory._touched_bytes() - before > 10 * MiB


async def test_aiohttps_second_set_of_root_certificates_goes_and_no_check_with_it(monkeypatch):
    monkeypatch.setattr(
        aiohttp.connector, "_SSL_CONTEXT_UNVERIFIED", aiohttp.connector._SSL_CONTEXT_UNVERIFIED
    )
    monkeypatch.setattr(memory, "keep_freed_buffers", lambda: None)
    for name in ("freeze", "set_threshold"):
        monkeypatch.setattr(gc, name, lambda *_: None)
    memory.tune_memory()
    async with aiohttp.TCPConnector() as connector:
        requests = (
            aiohttp.ClientRequest("GET", URL("https://localhost"), ssl=check) for check in (True, False)
        )
        checked, unchecked = map(connector._get_ssl_context, requests)
    assert checked is unchecked and checked.verify_mode == ssl.CERT_REQUIRED
