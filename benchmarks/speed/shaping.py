"""Each setting through `convert`, on several kinds of record, in a warm process and with no servers.

A cell gives the rate as a multiple of `json.loads` + `json.dumps`, then as a multiple of the release's.
"""

import argparse
import filecmp
import json
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.speed import data
from tests.support.release import install_release

Feed = dict[str, Any]


def noisy(rng: random.Random, number: int) -> data.Record:
    """About 480 bytes as `json.dumps` writes it, with spaces, escapes and nulls."""
    order = data.order(rng, number)
    order["customer"]["address"]["zip"] = rng.choice([None, "75001", "10115"])
    del order["items"][rng.randint(1, 3) :]
    return order | {
        "channel": rng.choice(["web shop", "by telephone", "at the counter"]),
        "coupon": None,
        "note": rng.choice([None, 'said "leave it"\nat the café', order["note"]]),
        "sent at": time.strftime("%d/%m/%Y 14:%M:%S", time.gmtime(1_735_000_000 + rng.randrange(10**8))),
        "extra": json.dumps({"gift": rng.random() < 0.5, "code": rng.randrange(10**6)}),
    }


def varied(rng: random.Random, number: int) -> data.Record:
    def shuffled(value: Any) -> Any:
        if isinstance(value, dict):
            kept = [name for name in value if name == "id" or rng.random() < 0.9]
            return {name: shuffled(value[name]) for name in rng.sample(kept, len(kept))}
        return list(map(shuffled, value)) if isinstance(value, list) else value

    return shuffled(noisy(rng, number))


def deep(rng: random.Random, number: int) -> data.Record:
    inner = None
    for depth in range(16):
        inner = {"n": rng.randrange(9999), "word": rng.choice(data.WORDS), f"in{depth}": inner}
    return noisy(rng, number) | {"tree": inner}


def wide(rng: random.Random, number: int) -> data.Record:
    columns = {f"column {n}": rng.choice(data.WORDS) if n % 2 else rng.randrange(9999) for n in range(491)}
    return noisy(rng, number) | columns


@dataclass(frozen=True)
class Kind:
    """Some records, and where the feeds find things in them. A row that lacks its path is left blank."""

    name: str
    maker: data.Maker
    leaves: tuple[str, ...] = ("id", "total", "placed", "customer.name", "customer.address.city")
    array: str | None = "items"
    in_element: str | None = "price"
    made_up: bool = True


def real_kind(path: Path) -> Kind:
    records = data.records_in(path)
    leaves, arrays = [], []

    def walk(values: list[Any], place: str) -> None:
        if all(isinstance(value, dict) for value in values):
            for name in values[0]:
                walk([value.get(name) for value in values], f"{place}[{name!r}]")
        elif isinstance(values[0], list) and values[0] and isinstance(values[0][0], dict):
            arrays.append((place, next(iter(values[0][0]))))
        elif all(isinstance(value, str | int | float) for value in values):
            leaves.append(place)

    walk(records, "$")
    array, in_element = arrays[0] if arrays else (None, None)
    return Kind(path.stem, data.repeating(records), tuple(leaves[:5]), array, in_element, made_up=False)


def feeds_of(kind: Kind) -> Iterator[tuple[str, Feed]]:
    first, last = kind.leaves[0], kind.leaves[-1]
    name = last.rpartition("[" if "[" in last else ".")[2].strip("']")
    context = {"context": {"file_name": {"file": "name"}}}
    yield "unchanged", {}
    yield "five fields and a key", {"fields": {f"f{n}": p for n, p in enumerate(kind.leaves)}, "key": "f0"}
    yield "context", context
    yield "context and key", context | {"key": first}
    yield "where", (where := {"where": f"{first if first[0] == '$' else '@.' + first} != 7"})
    yield "where, never found", where | {"fields": {"a": first, "b": "absent"}}
    yield "keep_other_fields", (others := {"fields": {"moved": last}, "keep_other_fields": True})
    yield "exclude", (exclude := {"exclude": last})
    yield "exclude: $..x", {"exclude": f"$..['{name}']"}
    yield "mask", {"mask": {"hide": last}}
    yield "flatten", {"flatten": True}
    yield "clean_names", {"clean_names": True}
    yield "schema", {"schema": "schema.json"}
    yield "exclude, flatten, clean_names", exclude | {"flatten": True, "clean_names": True}
    yield "where, keep_other_fields, schema", where | others | {"schema": "schema.json"}
    if kind.array:
        yield "wildcard path", {"fields": {"a": first, "b": f"{kind.array}[*].{kind.in_element}"}}
        chosen = f"{kind.array}[?@.{kind.in_element} > 50].{kind.in_element}"
        yield "filter path", {"fields": {"a": first, "b": chosen}}
        yield "mask with a filter", {"mask": {"hide": chosen}}
        yield "explode", (explode := {"explode": kind.array})
        yield "explode, exclude, flatten", explode | exclude | {"flatten": True}
    if kind.made_up:
        sent = {"path": "$['sent at']", "type": "timestamp", "format": "%d/%m/%Y %H:%M:%S"}
        yield "time with format and zone", {"fields": {"id": "id", "at": sent | {"timezone": "Europe/Paris"}}}
        yield "epoch", {"fields": {"at": {"path": "id", "type": "timestamp", "format": "epoch_s"}}}
        yield "parse_json", {"parse_json": "extra"}
        yield "expr and keep_other_fields", others | {"fields": {"id": {"expr": "id + 1"}}}
        yield (
            "parse_json, $..x, clean_names",
            {"parse_json": "extra", "exclude": "$..zip", "clean_names": True},
        )


SCHEMA = {
    "type": "object",
    "properties": {
        "id": {"type": ["integer", "string"]},
        "customer": {"properties": {"name": {"type": "string"}}},
        "items": {"type": "array", "items": {"properties": {"price": {"type": "number", "minimum": 0}}}},
    },
}
DAMAGE: dict[str, Callable[[int, str], str]] = {
    "1% bad lines": lambda number, line: line[:-1] + ",}" if number % 100 == 50 else line,
    "all bad: a last comma": lambda number, line: line[:-1] + ",}" if number > 2 else line,
    "all bad: cut": lambda number, line: line[: len(line) * 2 // 3 + number % 9] if number > 2 else line,
    "all bad: Python's repr": lambda number, line: repr(json.loads(line)) if number > 2 else line,
    "all bad: NaN": lambda number, line: line[:-1] + ', "x": NaN}' if number > 2 else line,
    "all bad: a log's prefix": lambda number, line: f"INFO {line}" if number > 2 else line,
    "all bad: Latin-1": lambda number, line: line[:-1] + ', "x": "caf\xe9"}' if number > 2 else line,
    "all bad: no objects": lambda number, line: json.dumps(line) if number > 2 else line,
    "all bad: elements": lambda number, line: json.dumps(line.split(", ")[:8]) if number > 2 else line,
    "all bad: required": lambda number, line: line if number > 2 else line[:-1] + ', "x": 1}',
    "all bad: type": lambda number, line: line[:-1] + (', "x": "n/a"}' if number > 2 else ', "x": 1}'),
}
REFUSING: dict[str, Feed] = {
    "all bad: required": {"fields": {"x": {"path": "x", "required": True}}},
    "all bad: type": {"fields": {"x": {"path": "x", "type": "integer"}}},
}
NEW_IN_THIS_VERSION = ("mask", "expr")


class Warm:
    def __init__(self, stack: ExitStack, *import_path: Path) -> None:
        command = [sys.executable, Path(__file__).with_name("warm.py"), *import_path]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = stack.enter_context(subprocess.Popen(command, text=True, **pipes))

    def seconds(self, *arguments: object) -> float:
        print(json.dumps(list(map(str, arguments))), file=self._process.stdin, flush=True)
        status, seconds = self._process.stdout.readline().split()
        assert status in ("0", "3"), f"{arguments} ended with status {status}"
        return float(seconds)


def round_trip(lines: list[str]) -> float:
    dumps = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode
    started = time.process_time()
    for line in lines:
        dumps(json.loads(line)).encode()
    return time.process_time() - started


def column(
    kind: Kind, folder: Path, contenders: list[Warm], wanted: Callable[[str], bool], size: int, runs: int
) -> Iterator[tuple[str, str]]:
    rng, lines, length = random.Random(7), [], 0
    while length < size:
        lines.append(json.dumps(kind.maker(rng, len(lines) + 1)))
        length += len(lines[-1])
    file, tiny, config = folder / "records.jsonl", folder / "tiny.jsonl", folder / "shaping.yaml"
    (folder / "schema.json").write_text(json.dumps(SCHEMA))
    rival = min(round_trip(lines) for _ in range(max(2, runs)))
    damaged = [(name, {"partial_load": True} | REFUSING.get(name, {})) for name in DAMAGE]
    for name, feed in [*feeds_of(kind), ("discover", {}), *damaged]:
        if not wanted(name):
            continue
        written = list(map(DAMAGE[name], range(len(lines)), lines)) if name in DAMAGE else lines
        tiny.write_text("\n".join(written[:3]))
        file.write_bytes("\n".join(written).encode("latin-1" if "Latin-1" in name else "utf-8"))
        config.write_text(json.dumps({"feeds": {"orders": feed}}))
        taking_part = contenders[: 1 if name.startswith(NEW_IN_THIS_VERSION) else None]
        outputs = [folder / f"out{at}.jsonl" for at in range(len(taking_part))]
        commands = [
            partial(
                contender.seconds,
                *(["discover"] if name == "discover" else ["convert", "-c", config, "-o", out]),
            )
            for contender, out in zip(taking_part, outputs, strict=True)
        ]
        starts = [min(command(tiny) for _ in range(2)) for command in commands]
        # They take turns, so that a slow moment of the machine falls on both.
        rounds = [[command(file) for command in commands] for _ in range(runs)]
        costs = [min(each) - start for each, start in zip(zip(*rounds, strict=True), starts, strict=True)]
        assert name == "discover" or filecmp.cmp(outputs[0], outputs[-1], shallow=False), f"{name} differs"
        yield name, " / ".join(f"{other / costs[0]:.1f}" for other in (rival, *costs[1:]))


def table(
    folder: Path,
    wanted: Callable[[str], bool],
    size: int,
    runs: int,
    real: Path | None,
    kinds: Callable[[str], bool] = bool,
    with_release: bool = True,
) -> Iterator[str]:
    made_up = [Kind("480 bytes", noisy), Kind("varied", varied), Kind("deep", deep), Kind("wide", wide)]
    chosen = [
        kind
        for kind in [*made_up, *map(real_kind, sorted(real.iterdir()) if real else ())]
        if kinds(kind.name)
    ]
    with ExitStack() as stack:
        contenders = [Warm(stack)]
        if with_release:
            release = install_release(folder / "shaping-release").folder
            contenders.append(Warm(stack, release / "service", release / "libraries"))
        columns = [dict(column(kind, folder, contenders, wanted, size, runs)) for kind in chosen]
    yield f"\n| x loads + dumps / x the release | {' | '.join(kind.name for kind in chosen)} |"
    yield "|---|" + "--:|" * len(chosen)
    for name in dict.fromkeys(name for cells in columns for name in cells):
        yield f"| {name} | {' | '.join(cells.get(name, '') for cells in columns)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="only the rows whose name holds one of these")
    parser.add_argument("--kinds", nargs="+", default=[""], help="the same for the columns")
    parser.add_argument("--runs", type=int, default=3, help="of each contender; the best counts")
    parser.add_argument("--megabytes", type=float, default=4)
    parser.add_argument("--real", type=Path, help="a folder of your own JSON files, each repeated to size")
    parser.add_argument("--no-release", action="store_true", help="takes a quarter of the time")
    options = parser.parse_args()

    def holding(words: list[str]) -> Callable[[str], bool]:
        return lambda name: any(word in name for word in words)

    with TemporaryDirectory(prefix="jsondrop-bench-") as folder:
        sizes = int(options.megabytes * 10**6), options.runs
        choices = options.real, holding(options.kinds), not options.no_release
        print("\n".join(table(Path(folder), holding(options.only), *sizes, *choices)))


if __name__ == "__main__":
    main()
