"""Prints the tables of docs/performance.md."""

import argparse
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import (
    avro,
    clouds,
    exports,
    interfaces,
    kept,
    large_files,
    reading,
    records,
    scale,
    scenarios,
    search,
    shaping,
    small_files,
    throughput,
)
from benchmarks.speed.contenders import Contenders
from tests.support.servers import MINIO, WEED, kafka_and_moto, minio, seaweedfs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="only the rows whose name holds one of these")
    parser.add_argument("--runs", type=int, default=3, help="of each contender; the median counts")
    parser.add_argument("--megabytes", type=int, default=200, help="of compact records in each file")
    parser.add_argument("--files", type=int, default=2000, help="in each run of small files")
    parser.add_argument("--real", type=Path, help="a folder of your own JSON files, each repeated to size")
    options = parser.parse_args()
    size = options.megabytes * 10**6

    def wanted(name: str) -> bool:
        return any(word.lower() in name.lower() for word in options.only)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="jsondrop-bench-")))
        moto = cache(lambda: stack.enter_context(kafka_and_moto()))
        weed = cache(lambda: replace(moto(), endpoint_url=stack.enter_context(seaweedfs())))
        on_moto, on_store = Contenders(moto, folder), Contenders(weed if WEED.exists() else moto, folder)
        print(f"Store: {'SeaweedFS' if WEED.exists() else 'moto'}. Rates are for each CPU second.\n")
        real = throughput.real_workloads(options.real) if options.real else []
        for row in large_files.rows(on_store, wanted, real, size, options.runs):
            print(row, flush=True)
        stores = {"moto": on_moto} | ({"SeaweedFS": on_store} if WEED.exists() else {})
        if MINIO.exists():
            start = cache(lambda: replace(moto(), endpoint_url=stack.enter_context(minio(moto()))))
            stores["MinIO"] = Contenders(start, folder)
        for row in small_files.rows(stores, wanted, options.files, options.runs):
            print(row, flush=True)
        print(f"\n{throughput.HEADER}")
        if workloads := [load for load in [*throughput.WORKLOADS, *real] if wanted(load.name)]:
            for row in throughput.rows(on_store, workloads, size, options.runs):
                print(row, flush=True)
        for row in records.rows(on_store, wanted, size, options.runs):
            print(row, flush=True)
        for row in avro.rows(on_store, wanted, size // 2, options.runs):
            print(row, flush=True)
        print(f"\n{scenarios.HEADER}")
        for name, rows in {
            "reading": reading.rows(folder, size // 2, options.runs),
            "decode, drift, discover and the API": exports.rows(folder, size // 2, options.runs),
            "drift in the service": exports.drift_in_the_service(on_store, size, options.runs),
            "workers": scenarios.workers(on_store, size, options.runs),
            "large records": scenarios.large_records(on_store),
            "clouds": clouds.large_file(on_store, size, options.runs),
            "ledger": scale.large_ledger(on_store),
            "kept files": kept.kept_files(on_moto),
            "backlog": scale.backlog(on_store),
            "search": search.rows(on_store),
            "latency": scenarios.latency(on_moto),
            "convert": scenarios.convert_start(on_moto),
        }.items():
            for row in rows if wanted(name) else ():
                print(row, flush=True)
        for row in interfaces.rows(on_store, size // 10, options.runs) if wanted("interfaces") else ():
            print(row, flush=True)
        if wanted("shaping"):
            print("\n".join(shaping.table(folder, bool, size // 50, options.runs, options.real)))


main()
