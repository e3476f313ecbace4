"""Each contender runs once on a fresh bucket and topic, and the messages that arrived are counted."""

import compileall
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.speed.measuring import Cost, measure
from benchmarks.speed.worker import Worker
from jsondrop.dev.servers import Addresses
from tests.support.clouds import rig_on
from tests.support.release import install_release
from tests.support.rig import JSONDROP, Rig

KEY = "inbox/orders/data.json"
PARTITIONS = 6
_READ_AHEAD = ("-X", "queued.min.messages=2000000", "-X", "queued.max.messages.kbytes=1000000")


@cache
def release_program(folder: Path) -> tuple[str, ...]:
    """Stands for the `jsondrop` of release 0.1.0."""
    release = install_release(folder / "release")
    compileall.compile_dir(release.folder / "service", quiet=1)
    return release.program


@dataclass(frozen=True)
class Contenders:
    servers: Callable[[], Addresses]
    """Starts them when a row first needs them."""
    folder: Path
    program: tuple[str, ...] = JSONDROP

    @property
    def addresses(self) -> Addresses:
        return self.servers()

    @property
    def release(self) -> "Contenders":
        """The same, with release 0.1.0 as `jsondrop`."""
        return replace(self, program=release_program(self.folder))

    def jsondrop(
        self,
        files: Mapping[str, Path],
        feed: dict[str, Any],
        messages: int,
        workers: int = 1,
        **sections: Any,
    ) -> Cost:
        with self.configured(files, feed, messages, **sections) as rig:
            command = ["run", "-c", rig.config_path, "--once", "--workers", workers]
            cost = measure([*self.program, *command], rig.env)
            assert not rig.keys("inbox/")
            return cost

    @contextmanager
    def worker(self, feed: dict[str, Any], messages: int, **sections: Any) -> Iterator[Worker]:
        """A running one. `messages` must have arrived by the end."""
        with (
            self.configured({}, feed, messages, events={"sweep": {"every": "1h"}}, **sections) as rig,
            closing(Worker(rig, self.program)) as worker,
        ):
            yield worker

    def plain(self, file: Path, shape: str, work: str, messages: int) -> Cost:
        with self._rig({KEY: file}, messages) as rig:
            places = [self.addresses.endpoint_url, rig.bucket, KEY, self.addresses.bootstrap_servers]
            command = ["-m", "benchmarks.speed.plain", *places, rig.topic("orders"), shape, work]
            return measure([sys.executable, *command], rig.env)

    def plain_avro(self, file: Path, registry: str, schema: Path, messages: int) -> Cost:
        with self._rig({KEY: file}, messages) as rig:
            places = [self.addresses.endpoint_url, rig.bucket, KEY, self.addresses.bootstrap_servers]
            command = ["-m", "benchmarks.speed.plain_avro", *places, rig.topic("orders"), registry, schema]
            return measure([sys.executable, *command], rig.env)

    def kcat(self, lines: Path, messages: int) -> Cost:
        with self._rig({}, messages) as rig:
            headers = [
                "-H",
                f"jsondrop.source=s3://{rig.bucket}/{KEY}",
                "-H",
                f"jsondrop.id={'0' * 20}:123456",
            ]
            return measure(
                [*self._kcat_on(rig), "-P", "-p", 0, "-z", "snappy", *headers, "-l", lines], rig.env
            )

    @contextmanager
    def configured(
        self, files: Mapping[str, Path], feed: dict[str, Any], messages: int, **sections: Any
    ) -> Iterator[Rig]:
        with self._rig(files, messages, [route["topic"] for route in feed.get("routes", ())]) as rig:
            if routes := feed.get("routes"):
                named = [each | {"topic": rig.create_topic(each["topic"], PARTITIONS)} for each in routes]
                feed = feed | {"routes": named}
            rig.configure(feeds={"orders": feed}, **sections)
            yield rig

    @contextmanager
    def _rig(self, files: Mapping[str, Path], messages: int, routes: Sequence[str] = ()) -> Iterator[Rig]:
        with rig_on(self.addresses, self.folder) as rig:
            rig.config["kafka"] = {"bootstrap_servers": self.addresses.bootstrap_servers}  # the defaults
            rig.create_topic("orders", PARTITIONS)
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(lambda key: rig.put(key, files[key].read_bytes()), files))
            yield rig
            arrived = 0
            for topic in ("orders", *routes):
                read = [*self._kcat_on(rig, topic), "-C", "-e", "-q", *_READ_AHEAD, "-f", "."]
                arrived += len(subprocess.run(read, capture_output=True, check=True, timeout=600).stdout)
            assert arrived == messages, f"{arrived:,} messages arrived, not {messages:,}"

    def _kcat_on(self, rig: Rig, topic: str = "orders") -> list[str]:
        return ["kcat", "-b", self.addresses.bootstrap_servers, "-t", rig.topic(topic)]
