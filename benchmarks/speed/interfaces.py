"""Every shaping setting through the Python API and through `run`, against the json round trip."""

import json
import random
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import jsondrop
from benchmarks.speed.contenders import PARTITIONS, Contenders
from benchmarks.speed.shaping import SCHEMA, Kind, feeds_of, noisy, round_trip, varied
from benchmarks.speed.worker import Worker
from tests.support.clouds import rig_on


def rows(contenders: Contenders, size: int, runs: int) -> Iterator[str]:
    (schema := contenders.folder / "schema.json").write_text(json.dumps(SCHEMA))
    yield "\n| x loads + dumps | Records | API | `run` |\n|---|---|--:|--:|"
    for kind in (Kind("480 bytes", noisy), Kind("varied", varied)):
        rng = random.Random(7)
        lines = [json.dumps(kind.maker(rng, number + 1)) for number in range(size // 480)]
        (file := contenders.folder / "records.jsonl").write_text("\n".join(lines))
        rival = min(round_trip(lines) for _ in range(runs))
        feeds = {
            name: feed | ({"schema": str(schema)} if "schema" in feed else {})
            for name, feed in feeds_of(kind)
        }
        with rig_on(contenders.addresses, contenders.folder) as rig:
            rig.config["kafka"] = {"bootstrap_servers": contenders.addresses.bootstrap_servers}
            topic = rig.create_topic("orders", PARTITIONS)
            # The worker numbers its files, and the first is an empty one.
            names = (f"orders/{number}.json" for number in range(1, 2 + len(feeds) * runs))
            by_file = [({}, 1), *((feed, runs) for feed in feeds.values())]
            configured = {
                f"feed{at}": feed | {"topic": topic, "match": [next(names) for _ in range(count)]}
                for at, (feed, count) in enumerate(by_file)
            }
            rig.configure(feeds=configured, events={"sweep": {"every": "1h"}})
            with closing(Worker(rig, contenders.program)) as worker:
                for name, feed in feeds.items():
                    api = min(_api_seconds(file, feed) for _ in range(runs))
                    service = min(worker.ingest(file).cpu for _ in range(runs))
                    yield f"| {name} | {kind.name} | {rival / api:.1f} | {rival / service:.1f} |"
            assert not rig.keys("rejected/")


def _api_seconds(file: Path, feed: dict[str, Any]) -> float:
    started = time.process_time()
    with jsondrop.convert(file, feed) as result:
        assert sum(1 for _ in result)
    return time.process_time() - started
