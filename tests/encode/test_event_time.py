"""A column of timestamps at once."""

import random
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest

from jsondrop.config.feed.output import TimestampSettings
from jsondrop.encode.event_time import EventTime
from jsondrop.jsontext.values import Fault
from jsondrop.model.messages import TopicLimits


@pytest.mark.parametrize("count", [1, 15, 16, 40])
@pytest.mark.parametrize("odd", [None, 1772359200250, 2**32 * 1000 - 1000, 2**32 * 1000, 2**34 * 1000])
def test_whole_seconds_give_their_own_times_whatever_stands_among_them(count, odd):
    times = [1772359200000 + 86_401_000 * n for n in range(count - 1)] + [odd or 0]
    epoch, event_time = datetime(1970, 1, 1, tzinfo=UTC), EventTime(TimestampSettings(path="at"))
    texts = [b'"%b"' % (epoch + timedelta(milliseconds=time)).isoformat().encode() for time in times]
    with patch.object(event_time, "of_text", None):
        assert event_time.of_column(texts, TopicLimits(1)) == times


def _one_by_one(event_time, text):
    try:
        return event_time.of_text(text, TopicLimits(1))
    except Fault:
        return None


@pytest.mark.parametrize("places", [0, 1, 3, 6, 7, 9])
@pytest.mark.parametrize("zone", ["Z", "+", "-"])
def test_times_that_are_spelled_alike_need_no_cast_and_give_what_each_gives_alone(places, zone):
    rng = random.Random(places)
    event_time = EventTime(TimestampSettings(path="at", timezone="Europe/Oslo"))

    def spelled(parts):
        fraction = "." + rng.choice(["9" * places, "0" * places, f"{rng.randrange(10**places):0{places}}"])
        form = '"{:04}-{:02}-{:02}T{:02}:{:02}:{:02}' + (fraction if places else "") + zone
        return (form + ('"' if zone == "Z" else '{:02}:{:02}"')).format(*parts).encode()

    usual = [(1971, 9998), (1, 12), (1, 28), (0, 23), (0, 59), (0, 59), (0, 23), (0, 59)]
    odd = [(0, 1, 1969, 1970, 9999), (0, 2, 13), (0, 29, 30, 31, 32), (24,), (60,), (60, 61), (24, 99), (60,)]
    good = [spelled([rng.randint(*bounds) for bounds in usual]) for _ in range(50)]
    expected = [_one_by_one(event_time, text) for text in good]
    with patch.object(event_time, "_cast", None):
        assert event_time.of_column(good, TopicLimits(1)) == expected

    for at, numbers in enumerate(odd):
        for number in numbers:
            for parts in (
                [2024, 2, 1, 0, 0, 0, 1, 0],
                [1970, 1, 1, 0, 0, 0, 1, 0],
                [9999, 12, 31, 23, 59, 59, 1, 0],
            ):
                text = spelled([*parts[:at], number, *parts[at + 1 :]])
                alone = _one_by_one(event_time, text)
                assert event_time.of_column([good[0], text], TopicLimits(1)) == [expected[0], alone], text
