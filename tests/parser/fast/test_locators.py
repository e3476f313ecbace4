import json
import random

from jsondrop.parser import collector
from tests.parser.harness import read

ELEMENTS = ["1", "-0.5", "null", '"é, [x"', '"😀"', "[]", "[ [1] ]", '{"a":\n1}', r'"\ud83d"', "NaN"]


def test_elements_are_found_where_they_were_written(monkeypatch):
    rng, runs, plain = random.Random(1), [], collector.origins_at
    monkeypatch.setattr(collector, "origins_at", lambda *given: runs.append(given[1]) or plain(*given))
    for _ in range(100):
        gaps = rng.choice([[""], [" "], ["", "\t", "\n", "\r\n", "\r"]])
        root, opening, closing = rng.choice([("$", "[", "]\n"), ("é", '{"b":[0],"é":[', "]}\n")])
        text, expected, kinds = "", [], rng.sample(ELEMENTS, 5)
        for _ in range(20):
            text += opening
            for at, element in enumerate(rng.choices(kinds, k=rng.randrange(5))):
                text += rng.choice(gaps) + "," * bool(at) + rng.choice(gaps)
                before = (text + "x").splitlines()
                expected.append((len(before), len(before[-1]), element, None))
                text += element
            text += closing
        assert read(text, root=root, nan_as_null=True).origins == expected, json.dumps(text)
    assert sum(len(extents) > 10 for extents in runs) > 50
