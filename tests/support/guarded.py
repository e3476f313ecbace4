"""A broker with TLS, SASL and ACLs, which a test may also freeze, kill and restart."""

import ipaddress
from datetime import UTC, datetime, timedelta

from confluent_kafka.admin import AclBinding, AclBindingFilter
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from jsondrop.dev.process import LOOPBACK
from tests.support.broker import Broker

USER = "ingest"
PASSWORD = "kafka-secret-4711"
KEY_PASSWORD = "key-secret-0815"

# What docs/kafka.md asks for, each on the prefix of a rig's name.
ACLS = {
    "TOPIC": ("READ", "WRITE", "CREATE", "DESCRIBE_CONFIGS"),
    "GROUP": ("READ",),
    "TRANSACTIONAL_ID": ("WRITE",),
}


def guarded_broker(folder):
    """Its PLAINTEXT listener may do anything. The PEM files are in `folder`."""
    write_certificates(folder)
    plain = f'plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
    logins = {
        "sasl.plain": plain,
        "sasl.oauthbearer": "oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=a;",
        "secure.plain": plain,
        "secure.scram-sha-256": "scram.ScramLoginModule required;",
        "secure.scram-sha-512": "scram.ScramLoginModule required;",
    }
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": "ca.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,OAUTHBEARER",
        "listener.name.secure.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        **{
            f"listener.name.{name}.sasl.jaas.config": f"org.apache.kafka.common.security.{login}"
            for name, login in logins.items()
        },
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
        "connection.failed.authentication.delay.ms": 0,
        "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
        # As many clusters have it, and as brokers before 3.6 behave.
        "auto.create.topics.enable": "true",
        "transaction.partition.verification.enable": "false",
    }
    listeners = {"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_PLAINTEXT", "SECURE": "SASL_SSL"}
    users = [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)]
    return Broker(folder, properties, listeners, users)


def log_in(rig, broker):
    """Has the rig's service connect as USER, with the documented ACLs and no more."""
    sasl = {"mechanism": "PLAIN", "username": USER, "password": PASSWORD}
    rig.configure(kafka={"bootstrap_servers": broker.address("SASL"), "sasl": sasl})
    _add(rig, [(kind, rig.name, "PREFIXED", op, "ALLOW") for kind, ops in ACLS.items() for op in ops])


def allow(rig, topic, operation):
    _add(rig, [("TOPIC", topic, "LITERAL", operation, "ALLOW")])


def deny(rig, name, operation="WRITE", kind="TOPIC"):
    _add(rig, [(kind, name, "PREFIXED", operation, "DENY")])


def lift_denials(rig):
    denials = AclBindingFilter("ANY", None, "ANY", None, None, "ANY", "DENY")
    rig.admin.delete_acls([denials])[denials].result(30)


def _add(rig, rules):
    for kind, name, pattern, operation, permission in rules:
        binding = AclBinding(kind, name, pattern, f"User:{USER}", "*", operation, permission)
        rig.admin.create_acls([binding])[binding].result(30)
    last = AclBindingFilter(kind, name, pattern, None, None, operation, permission)
    rig.wait_until(lambda: rig.admin.describe_acls(last).result(30), "the broker to know the ACLs")


def write_certificates(folder):
    authority = _issue("authority")
    for name, (_, certificate) in {"ca": authority, "other-ca": _issue("stranger")}.items():
        (folder / f"{name}.pem").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    for name, encryption in {
        "broker": serialization.NoEncryption(),
        USER: serialization.BestAvailableEncryption(KEY_PASSWORD.encode()),
    }.items():
        key, certificate = _issue(name, authority)
        pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
        (folder / f"{name}.pem").write_bytes(pem + certificate.public_bytes(serialization.Encoding.PEM))


def _issue(name, authority=None):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    signer, issuer = (authority[0], authority[1].subject) if authority else (key, subject)
    draft = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), now - timedelta(1), now + timedelta(1)
    )
    # Like those of `openssl req -x509`, they lack extensions that Python 3.13 asks for by default.
    draft = draft.add_extension(x509.BasicConstraints(ca=not authority, path_length=None), critical=True)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(LOOPBACK))])
    draft = draft.add_extension(names, critical=False)
    return key, draft.sign(signer, hashes.SHA256())
