"""The files of a run. Each record names its upload and its number, so the checker trusts no header."""

import gzip
from dataclasses import dataclass, replace

FEEDS = {
    "plain": {},
    "keyed": {"key": "customer"},
    "lenient": {"partial_load": True},
    "strict": {},
}
_RECORD = b'{"upload":%d,"n":%d,"customer":"c%d","note":"nothing lost"}'


@dataclass(frozen=True)
class Delivery:
    number: int
    feed: str
    key: str
    records: int
    bad_record: int | None = None

    @property
    def outcome(self):
        if not self.bad_record:
            return "processed"
        return "partial" if self.feed == "lenient" else "rejected"

    @property
    def published(self):
        """The numbers of the records that must reach Kafka."""
        numbers = () if self.outcome == "rejected" else range(1, self.records + 1)
        return [n for n in numbers if n != self.bad_record]

    def record(self, n):
        return _RECORD % (self.number, n, n % 97)

    def body(self):
        records = [self.record(n) for n in range(1, self.records + 1)]
        if self.bad_record:
            records[self.bad_record - 1] = b'{"comma":1,}'
        if self.key.endswith(".json"):
            return b"[\n" + b",\n".join(records) + b"\n]"
        text = b"\n".join(records) + b"\n"
        return gzip.compress(text, 1, mtime=0) if self.key.endswith(".gz") else text

    def overwrite(self, number):
        """Of another size, by which the checker tells the receipts of one key apart."""
        return replace(self, number=number, records=self.records + 100)


def plan_rounds(random, rounds, files, records):
    """Each round has one large file, first, with most of its records; the others are small."""
    files_each, records_each = -(-files // rounds), -(-records // rounds)
    plan = []
    for first in range(0, rounds * files_each, files_each):
        sizes = [random.randint(4, max(4, records_each // files_each // 2)) for _ in range(files_each - 1)]
        large = _delivery(random, first, ["plain", "keyed", "lenient"], records_each - sum(sizes))
        plan.append([large, *(_delivery(random, first + n, FEEDS, size) for n, size in enumerate(sizes, 1))])
    return plan


def _delivery(random, number, feeds, records):
    feed = random.choice(list(feeds))
    bad = feed in ("lenient", "strict") and random.random() < 0.7
    key = f"inbox/{feed}/{number}.{random.choice(['jsonl', 'jsonl', 'json', 'jsonl.gz'])}"
    return Delivery(number, feed, key, records, random.randint(records // 2, records) if bad else None)
