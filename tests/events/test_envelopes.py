import pytest

from jsondrop.events.envelopes import Notification, read_notifications
from tests.events.bodies import TEST_EVENT, ceph, direct, eventbridge, minio, sns

KEY = "inbox/a b+é.json"


@pytest.mark.parametrize("body", [direct("b", KEY), minio("b", KEY), sns(direct("b", KEY))])
def test_an_encoded_key_is_decoded(body):
    assert read_notifications(body) == [Notification("created", "b", (KEY,))]


@pytest.mark.parametrize("body", [ceph("b", KEY), eventbridge("b", KEY), sns(eventbridge("b", KEY))])
def test_both_spellings_are_tried_where_senders_differ(body):
    assert read_notifications(body) == [Notification("created", "b", (KEY, "inbox/a b é.json"))]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (TEST_EVENT, "test"),
        (sns(TEST_EVENT), "test"),
        (direct("b", KEY, "ObjectRemoved:Delete"), "deletion"),
        (direct("b", KEY, "s3:ObjectRemoved:DeleteMarkerCreated"), "deletion"),
        (eventbridge("b", KEY, "Object Deleted"), "deletion"),
        (direct("b", KEY, "ObjectTagging:Put"), "ignored"),
        ('{"Type": "SubscriptionConfirmation"}', "ignored"),
        (direct("b", "k" * 1025), "unreadable"),
        (sns("hello"), "unreadable"),
        ('{"Records": [7]}', "unreadable"),
        ('{"Records": "\\ud800"}', "unreadable"),
        ("[" * 100_000, "unreadable"),
        (b'{"a": "\xff"}', "unreadable"),
        ("null", "unreadable"),
        ("", "unreadable"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_anything_else_is_named_and_never_raises(body, kind):
    assert [notification.kind for notification in read_notifications(body)] == [kind]
