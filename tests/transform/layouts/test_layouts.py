"""What is learned of the first records must not be believed of an odd one."""

import pytest

from jsondrop.transform import transformer
from tests.transform.harness import plan_of
from tests.transform.test_quick_ways import outcome

ODD_RECORDS = [
    b'{"id":1,"id":2,"to":{"pin":1},"l":[{"n":1}]}',
    rb'{"\u0069d":1,"id":2,"to":{"pin":1,"p\u0069n":2},"l":[{"n":1,"n":2}]}',
    b'{"id":{"a b":{"pin":1}},"to":{"pin":[{"c d":1}]},"l":[{"n":{"pin":{}}}]}',
    b'{"id":2,"to":null,"l":[]}',
    b'{"id":[{"a b":1}],"to":[{"c d":1}],"l":{"e f":[{"g h":",{"}]}}',
    b'{"id":2,"to":{"PIN":1},"l":[{"n":{"a b":1}}]}',
    b'{"id":2,"to":{"a b":1,"a-b":2},"l":[{"n":1}]}',
    b'{"id":2,"to":{},"l":[{},{"n":1,"n":2}]}',
    b'{"id":{"\x7f":0,"pin":1,"a b":2},"to":{"\x7f":0,"pin":1},"l":[]}',
    rb'{"\u007f":0,"id":2,"to":"\u007f","l":[{"n":1,"n":2}]}',
    b'{"to":{"pin":1},"id":2,"l":[{"n":1}]}',
    b'{"id":"x",":":":y",",":",","to":{"pin":1},"to_pin":2,"l":[{"id":1}]}',
    b'{"id":2,"to":{"pin":1},"l":[%b{"n":1}]}' % (b'{"n":1},' * 9000),
]


@pytest.mark.parametrize(
    "feed",
    [
        {"where": "@.id == 2 && @.to.pin"},
        {"exclude": "to.pin"},
        {"exclude": "$..pin"},
        {"mask": {"hide": "l[?@.n == 2].n"}},
        {"flatten": True},
        {"clean_names": True},
        {"explode": "l"},
        {"explode": "l", "flatten": True},
        {"mask": {"hide": "to.pin"}, "flatten": True, "clean_names": True},
    ],
)
def test_one_odd_record_does_not_pass_for_a_usual_one(feed, monkeypatch, worked):
    plan, usual = plan_of(**feed), [b'{"id":2,"to":{"pin":1},"l":[{"n":1}]}'] * 6
    files = [[usual, [*usual, odd]] for odd in ODD_RECORDS]
    quick = [outcome(plan, batches) for batches in files]
    assert worked
    monkeypatch.setattr(transformer.Transformer, "_by_batch", lambda *_: None)
    assert [outcome(plan, batches) for batches in files] == quick
