import asyncio
import json
import signal
import ssl
from collections import Counter
from types import SimpleNamespace

import aiohttp
import pytest
import uvloop

from jsondrop.config.units import MiB
from jsondrop.ingest.slots import Slot, Slots
from jsondrop.pipeline.allocator import return_freed_buffers
from jsondrop.runtime import memory
from jsondrop.storage.internals.tls import drop_root_certificates
from tests.runtime.test_reload import reload, said
from tests.storage.s3.internals.test_connections import OK, serving
from tests.support.deliveries import lines
from tests.support.guarded import write_certificates
from tests.support.patched import patched
from tests.support.waiting import within

BUSY, IDLE = (0.9, 20), (0.01, 0)
AT_REST = Counter(FileTask=0, Engine=0, Change=0, Response=0, Partition=2, AIOKafkaConsumer=1)
STEADY = ("CompiledFeed", "Feed", "Router", "StructMeta", "AIOKafkaProducer", "ScratchDatabase")


def test_reloads_takeovers_and_errors_leave_nothing_behind(rig):
    proxy, counts = rig.use_proxy(), rig.folder / "census"
    rig.configure(events={"sweep": {"every": "1h"}})
    often = {f"runtime.memory.{name}": 0.2 for name in ("COLLECT_SECONDS", "REST_SECONDS", "COLLECT_SHARE")}
    service = rig.start(**patched(census=str(counts), rejoins=True, lost_answers=[1, 2], constants=often))

    def census(names):
        counts.unlink(missing_ok=True)
        service.process.send_signal(signal.SIGUSR1)
        service.wait_until(counts.exists)
        return Counter({name: json.loads(counts.read_text()).get(name, 0) for name in names})

    def storm(number):
        feeds = {"orders": {"fields": {"id": "n"}, "key": "id", "skip_repeats_for": f"{number}h"}}
        reload(rig, service, feeds | {"routed": {"routes": [{"where": "@.n > 1", "topic": rig.topic("b")}]}})
        cut = proxy.cut(after=100)
        rig.put(f"inbox/orders/{number}.jsonl", lines(30))
        joined = len(said(service, "partitions assigned"))
        service.process.send_signal(signal.SIGUSR2)
        service.wait_until(lambda: len(said(service, "partitions assigned")) > joined)
        rig.wait_for_empty_inbox()
        within(30, lambda: census(AT_REST) == AT_REST)
        assert cut.hits and census(AT_REST) == AT_REST

    storm(1)
    before = census(STEADY)
    assert all(before.values())
    storm(2)
    within(30, lambda: not census(STEADY) - before)
    assert not census(STEADY) - before
    assert "cannot commit" in service.output()


async def acts_of(chore, seconds, monkeypatch):
    """The seconds in which it collects or shrinks. Each has its CPU time, and the MiB that it touches."""
    used, acts = SimpleNamespace(seconds=0, cpu=0, bytes=0), []

    async def sleep(_):
        if used.seconds == len(seconds):
            raise asyncio.CancelledError
        cpu, touched = seconds[used.seconds]
        vars(used).update(seconds=used.seconds + 1, cpu=used.cpu + cpu, bytes=used.bytes + touched * MiB)

    clock = SimpleNamespace(process_time=lambda: used.cpu, monotonic=lambda: used.seconds)
    monkeypatch.setattr(memory, "asyncio", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr(memory, "time", clock)
    monkeypatch.setattr(memory, "gc", SimpleNamespace(collect=lambda: acts.append(used.seconds)))
    monkeypatch.setattr(memory, "_touched_bytes", lambda: used.bytes)
    monkeypatch.setattr(memory, "return_freed_buffers", lambda: acts.append(used.seconds))
    with pytest.raises(asyncio.CancelledError):
        await chore
    return acts


async def test_cycles_are_collected_at_rest_unless_none_comes(monkeypatch):
    seconds = [*[BUSY] * 12, *[IDLE] * 11, *[BUSY] * 31]
    assert await acts_of(memory.collect_cycles(), seconds, monkeypatch) == [13, 23, 53]


async def test_the_heap_shrinks_at_rest_once_it_has_grown_but_not_soon_after_a_large_file(monkeypatch):
    slots, seconds = Slots(), [BUSY, BUSY, IDLE, IDLE, (0.01, 3), (0.01, 3), *[IDLE] * 9, BUSY]
    assert await acts_of(memory.shrink_at_rest(slots), seconds, monkeypatch) == [3, 6]

    monkeypatch.setattr("jsondrop.ingest.slots.time", SimpleNamespace(monotonic=lambda: 2))
    await (slot := Slot(slots)).take(100 * MiB)
    slot.release()
    assert await acts_of(memory.shrink_at_rest(slots), seconds, monkeypatch) == [13]


def test_freed_buffers_go_back_to_the_system_from_between_others():
    buffers = [b"." * size for _ in range(200) for size in (100_000, 50_000)]
    del buffers[::2]
    return_freed_buffers()
    before = memory._touched_bytes()
    buffers += [b"." * size for size in [100_000] * 200]
    assert memory._touched_bytes() - before > 10 * MiB


@pytest.mark.parametrize("check", [True, False])
def test_aiohttps_root_certificates_load_when_needed_and_no_check_is_lost(monkeypatch, tmp_path, check):
    for name in ("_SSL_CONTEXT_VERIFIED", "_SSL_CONTEXT_UNVERIFIED"):
        monkeypatch.setattr(aiohttp.connector, name, getattr(aiohttp.connector, name))
    write_certificates(tmp_path)
    (tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)).load_cert_chain(tmp_path / "broker.pem")

    async def get(trusted):
        drop_root_certificates()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / trusted))
        async with (
            serving(OK, tls=tls) as server,
            aiohttp.ClientSession() as session,
            session.get(server.url, ssl=check) as response,
        ):
            return await response.read()

    assert uvloop.run(get("ca.pem")) == b"ok"
    with pytest.raises(aiohttp.ClientConnectorCertificateError):
        uvloop.run(get("other-ca.pem"))
