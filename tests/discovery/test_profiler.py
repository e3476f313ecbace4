"""The type that is made from a profile, held to the plain decoding."""

import random

import pytest

from jsondrop.discovery import profile, profiler
from jsondrop.discovery.profile import Profile
from jsondrop.discovery.profiler import Profiler
from jsondrop.discovery.structure.head import head_of
from jsondrop.discovery.structure.outline import outline_of
from jsondrop.discovery.structure.root import locate, locate_among

NAMES = ["a", "b", "c", "é", "a b", ""]
ODD_NAMES = ["a", "new", r"\u0061", r"q\"", r"\ud83d"]
SCALARS = ["1", "1.5", "true", "null", '"x"', r'"\u00e9:"', '"2024-01-05"', '"2024-01-05T10:00:00Z"']
ODD_VALUES = [*SCALARS, "-0", "1.0", "1e400", "9" * 30, r'"\ud83d"', "{}", "[]", "[[1]]", '{"a":1,"a":2}']


def random_layout(rng, depth):
    if depth > 3 or rng.random() < 0.2 * depth:
        return rng.choice(SCALARS)
    if rng.random() < 0.25:
        return [random_layout(rng, depth + 1)]
    return {name: random_layout(rng, depth + 1) for name in rng.sample(NAMES, rng.randint(1, 4))}


def random_text(rng, layout, odd, absent):
    if rng.random() < odd:
        return rng.choice(ODD_VALUES)
    if isinstance(layout, str):
        return layout
    if isinstance(layout, list):
        return f"[{','.join(random_text(rng, layout[0], odd, absent) for _ in range(rng.randint(0, 2)))}]"
    pairs = [(name, inner) for name, inner in layout.items() if rng.random() >= absent]
    pairs += [(rng.choice(ODD_NAMES), "1")] * (rng.random() < odd)
    return "{" + ",".join(f'"{n}":{random_text(rng, inner, odd, absent)}' for n, inner in pairs) + "}"


def told(batches):
    adder = Profiler(root := Profile(positions=[]))
    for batch in batches:
        adder.add(batch)
    return [
        (trail, list(p.kinds.items()), p.complete, p.repeats, p.spelled_as, p.looks_like_timestamp)
        for start in (root, *(root.positions or ()))
        for trail, p in start.walk(())
    ]


def test_records_of_known_paths_give_the_same_profile_by_their_type(monkeypatch):
    rng, typed, add_known = random.Random(1), [], profile._add_known
    monkeypatch.setattr(profile, "_add_known", lambda *given: typed.append(1) or add_known(*given))
    monkeypatch.setattr(profiler, "_BATCHES_FOR_A_TYPE", 5)
    for _ in range(200):
        layout, odd, absent = random_layout(rng, 0), rng.choice([0.002, 0.02]), rng.choice([0, 0, 0.2])
        batches = [[random_text(rng, layout, odd, absent).encode() for _ in range(4)] for _ in range(10)]
        monkeypatch.setattr(profiler, "_BYTES_FOR_A_PATH", 10**9)
        plain = told(batches)
        monkeypatch.setattr(profiler, "_BYTES_FOR_A_PATH", 1)
        assert told(batches) == plain, batches
    assert len(typed) > 2000


@pytest.mark.parametrize(
    "later",
    [b'{"a":1}', b'{"rows":[{"a":1}]}', b'[{"a":1}]', b"1", b'{"a":["%b"]}' % (b"x" * 2_200_000)],
    ids=len,
)
@pytest.mark.parametrize(
    "first", [b'{"a":[{}],"b":2}', b'{"rows":[{"a":1}]}', b'{"a":{"S":"x"},"b":{"N":"1"}}']
)
def test_the_first_of_several_values_decides_only_if_the_others_could_not(first, later):
    assert locate_among([first, later]) == locate([outline_of(first), outline_of(later)], is_document=False)


@pytest.mark.parametrize(
    ("odd", "size"), [(b'{"a":2}', 24), (b'{"a":', None), (b'{"a":"\xe9"}', None), (b"[]", None)]
)
def test_the_head_is_short_only_if_the_first_lines_are_sound_objects(odd, size):
    text = b'{"a":1}\n%b\n' % odd + b'{"a":3}\n' * 100
    assert head_of([text], None, 3) == text[:size]
