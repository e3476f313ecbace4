"""TLS and SASL on a real broker, with the ACLs that the docs ask for; and MSK's token."""

import asyncio
import base64
import json
import ssl
from urllib.parse import parse_qs, urlsplit

import pytest

from jsondrop.config.deployment.kafka import Kafka
from jsondrop.kafka.connection import Cluster
from jsondrop.kafka.topics import Topics
from jsondrop.model.errors import ConfigError, Unavailable
from tests.support.deliveries import LARGE, assert_arrived_once, lines
from tests.support.guarded import KEY_PASSWORD, PASSWORD, USER, log_in
from tests.support.patched import patched


def access(broker, listener, ca=None, mechanism=None, password=PASSWORD, certificate=False):
    tls = {"ca_file": str(broker.folder / f"{ca}.pem")} if ca else False
    if certificate:
        tls |= {"cert_file": str(broker.folder / f"{USER}.pem"), "key_password": KEY_PASSWORD}
    sasl = mechanism and {"mechanism": mechanism, "username": USER, "password": password}
    return {"bootstrap_servers": broker.address(listener), "tls": tls, "sasl": sasl}


async def test_each_way_of_connecting_commits_a_transaction(
    broker, rig, cluster_of, open_producer, monkeypatch
):
    def as_on_python_3_13(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_on_python_3_13)
    log_in(rig, broker)
    ways = [
        access(broker, "TLS", "ca"),
        access(broker, "MUTUAL", "ca", certificate=True),
        access(broker, "SASL", mechanism="PLAIN"),
        *(access(broker, "SECURE", "ca", name) for name in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")),
    ]
    for number, way in enumerate(ways):
        topic = await Topics(cluster_of(**way)).ensure(rig.topic("orders"))
        transaction = await (await open_producer(**way)).begin()
        await transaction.add(topic, 0, [None], [b"%d" % number])
        await transaction.commit()
    assert rig.records() == list(range(len(ways)))


@pytest.mark.parametrize(
    ("way", "cause"),
    [
        (("SECURE", "ca", "PLAIN", "wrong-secret"), "Invalid username or password"),
        (("SECURE", "ca", "SCRAM-SHA-512", "wrong-secret"), "invalid credentials"),
        (("SASL", None, "SCRAM-SHA-256"), "UnsupportedSaslMechanism"),
        (("TLS", "other-ca"), "certificate verify failed"),
        (("MUTUAL", "ca"), "kafka.tls"),
        (("TLS",), "kafka.tls"),
        (("PLAINTEXT", "ca"), "kafka.tls"),
        (("SASL",), "kafka.sasl"),
        (("PLAINTEXT", None, "PLAIN"), "kafka.sasl"),
    ],
)
async def test_a_refused_connection_names_its_cause(broker, way, cause):
    topics = Topics(Cluster(Kafka.model_validate(access(broker, *way))))
    with pytest.raises(Unavailable, match=cause) as refusal:
        await topics.describe("any")
    assert "secret" not in str(refusal.value)


def test_a_wrong_key_password_is_a_config_error(broker):
    way = access(broker, "MUTUAL", "ca", certificate=True)
    way["tls"]["key_password"] = "wrong"
    with pytest.raises(ConfigError, match="key_password"):
        Cluster(Kafka.model_validate(way))


def test_the_documented_acls_suffice_and_no_secret_shows_anywhere(broker, rig, receiver):
    log_in(rig, broker)
    way = access(broker, "SECURE", "ca", "SCRAM-SHA-512", certificate=True)
    events = {"webhook": {"token": "hook-secret"}, "kafka": {"topic": rig.topic("events")}}
    feed = {"notify": {"url": f"{receiver.url}/hook", "on": "processed"}, "expect": {"every": "1h"}}
    rig.configure({"orders": feed}, kafka=way, events=events)
    rig.env["AWS_SECRET_ACCESS_KEY"] = "aws-secret"
    rig.put("inbox/orders/a.jsonl", lines(LARGE))
    service = rig.start(**patched(small_transactions=True))
    rig.wait_for_empty_inbox()
    assert_arrived_once(rig, "inbox/orders/a.jsonl", lines(LARGE))
    rig.wait_until(lambda: any(state.get("sent") for state in rig.records("notices")), "the notice")
    assert len(receiver.taken("/hook")) == 1 and service.metric("jsondrop_feed_overdue") == 0
    assert "AuthorizationFailed" not in service.output()
    refused = rig.start(wait=False, env={"JSONDROP_KAFKA__SASL__PASSWORD": "wrong-secret"})
    refused.wait_until(lambda: "invalid credentials" in refused.output())

    shown = [one.request(path)[1] for one in (service, refused) for path in ("/", "/metrics", "/readyz")]
    for topic in ("ledger", "status", "work", "receipts"):
        shown += [json.dumps(message.json) for message in rig.messages(topic) if message.value]
    assert any('"recipe": {' in text for text in shown)
    for secret in (PASSWORD, KEY_PASSWORD, "hook-secret", "aws-secret", "wrong-secret"):
        assert not any(secret in text for text in [*shown, service.output(), refused.output()])


async def test_an_msk_token_is_a_signed_request_to_connect(aws_environment, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "aws-secret")
    sasl = {"mechanism": "AWS_MSK_IAM", "region": "eu-west-1"}
    options = Cluster(Kafka(bootstrap_servers="127.0.0.1:9", tls=True, sasl=sasl)).brokers._options
    assert (options["security_protocol"], options["sasl_mechanism"]) == ("SASL_SSL", "OAUTHBEARER")

    # Signing is done here, and sends nothing.
    tokens, signings = options["sasl_oauth_token_provider"], []
    monkeypatch.setattr(tokens, "_sign", lambda sign=tokens._sign: signings.append(1) or sign())
    [token] = set(await asyncio.gather(*(tokens.token() for _ in range(20))))
    assert len(signings) == 1
    url = base64.urlsafe_b64decode(token + "===").decode()
    query = parse_qs(urlsplit(url).query)
    assert query["Action"] == ["kafka-cluster:Connect"]
    assert query["X-Amz-Credential"][0].endswith("/eu-west-1/kafka-cluster/aws4_request")
    assert query["X-Amz-Signature"] and "aws-secret" not in url
