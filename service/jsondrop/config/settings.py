"""The whole config file."""

import re
from itertools import permutations
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from jsondrop.config import patterns
from jsondrop.config.feed import Feed
from jsondrop.config.section import OneOrMore, Section, spelled
from jsondrop.config.units import Duration, Size


def _no_placeholder(secret: SecretStr) -> SecretStr:
    if re.fullmatch(r"\$\{\w+\}", secret.get_secret_value()):
        raise ValueError("${...} is not expanded; leave this out, and set its JSONDROP_ variable")
    return secret


Secret = Annotated[SecretStr, AfterValidator(_no_placeholder)]


class Prefixes(Section):
    """Where files arrive and where they go. Each ends in `/`."""

    inbox: str = Field("inbox/", pattern=patterns.FOLDER_OR_TOP, description='`""` is the whole bucket.')
    processed: str = Field("processed/", pattern=patterns.FOLDER, description="Files published whole.")
    partial: str = Field(
        "partial/", pattern=patterns.FOLDER, description="Files published less their bad records."
    )
    rejected: str = Field(
        "rejected/", pattern=patterns.FOLDER, description="Files of which nothing was published."
    )


class Storage(Section):
    """The bucket. Credentials come from the usual AWS chain."""

    bucket: str = Field(pattern=patterns.NAME, description="The bucket's name.")
    endpoint_url: str | None = Field(None, pattern=patterns.URL, description="Leave out for AWS.")
    region: str | None = Field(None, pattern=patterns.REGION, description="Default: that of the AWS chain.")
    prefixes: Prefixes = spelled({}, description="Where files arrive and where they go.")


class Topics(Section):
    """How missing topics are created."""

    partitions: int = Field(6, ge=1, description="The work topic's count caps the number of busy workers.")
    replication_factor: int | None = Field(None, ge=1, description="Default: the broker's.")


class Tls(Section):
    """Encryption toward the brokers. `true` trusts the system's authorities."""

    ca_file: Path | None = Field(None, description="PEM file of the authorities to trust.")
    cert_file: Path | None = Field(None, description="PEM client certificate.")
    key_file: Path | None = Field(None, description="Its PEM key.")
    key_password: Secret | None = Field(None, description="The key's password.")

    @model_validator(mode="after")
    def _key_has_certificate(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self


class Sasl(Section):
    """Authentication toward the brokers."""

    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "AWS_MSK_IAM"] = Field(
        description="`AWS_MSK_IAM` needs the `msk` extra, `tls` and `region`."
    )
    username: str | None = Field(None, description="For PLAIN and SCRAM.")
    password: Secret | None = Field(None, description="Best given as `JSONDROP_KAFKA__SASL__PASSWORD`.")
    region: str | None = Field(None, description="The MSK cluster's region.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed = ["region"] if self.mechanism == "AWS_MSK_IAM" else ["username", "password"]
        if missing := [name for name in needed if not getattr(self, name)]:
            raise ValueError(f"{self.mechanism} needs {' and '.join(missing)}")
        return self


class Kafka(Section):
    """The cluster that gets the messages and holds all state."""

    bootstrap_servers: OneOrMore = Field(min_length=1, description="`host:port`, a list or comma-separated.")
    topics: Topics = spelled({}, description="How missing topics are created.")
    compression: Literal["none", "snappy", "zstd", "lz4", "gzip"] = Field(
        "snappy", description="Of the published batches."
    )
    session_timeout: Duration = spelled(
        "15s", ge=1, description="A worker that is silent for this long loses its partitions."
    )
    tls: Tls | bool = Field(False, description="Encryption.")
    sasl: Sasl | None = Field(None, description="Authentication.")

    @property
    def servers(self) -> list[str]:
        return [server.strip() for item in self.bootstrap_servers for server in item.split(",")]

    @model_validator(mode="after")
    def _addresses(self) -> Self:
        if not all(re.fullmatch(patterns.SERVER, server) for server in self.servers):
            raise ValueError("each of bootstrap_servers must be host:port, with no scheme")
        return self


class SqsEvents(Section):
    """Notifications on an SQS queue: direct from S3, through SNS or through EventBridge."""

    queue_url: str = Field(
        pattern=patterns.URL, description="The queue. Its host is the endpoint that is called."
    )


class KafkaEvents(Section):
    """Notifications on a topic of the same cluster."""

    topic: str = Field(pattern=patterns.TOPIC, description="The topic that the store writes to.")


class WebhookEvents(Section):
    """Notifications by `POST /events`."""

    token: Secret = Field(min_length=1, description="The bearer token that callers must send.")


class Sweep(Section):
    """The listing of the inbox that finds whatever no event announced."""

    every: Duration = spelled("60s", gt=0, description="It also runs at start and after a takeover.")


class Events(Section):
    """How new files are noticed. Any mix; with none, the sweep alone finds them."""

    sqs: SqsEvents | None = Field(None, description="Notifications on an SQS queue.")
    kafka: KafkaEvents | None = Field(None, description="Notifications on a Kafka topic.")
    webhook: WebhookEvents | None = Field(None, description="Notifications by HTTP.")
    sweep: Sweep = spelled({}, description="Always on.")


class SpoolSettings(Section):
    """Where messages wait for their file's verdict."""

    dir: Path | None = Field(None, description="Default: the system's temporary folder.")
    max_bytes: Size = spelled(
        "8GiB", description="Disk for all files, split among `--workers`. A file past it is read twice."
    )


class LedgerSettings(Section):
    """The memory of finished files."""

    max_entries: int = Field(
        100_000, ge=1, description="Over all partitions. Past it the oldest are forgotten early."
    )


class Http(Section):
    """Metrics, health, the status page and the webhook."""

    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(9464, ge=0, le=65535, description="0 takes a free port, and logs it.")


class FeedsConfig(Section):
    """A config as `convert` and `dev` need it: the servers may be left out."""

    name: str = Field("jsondrop", pattern=patterns.NAME, description="Names the group and jsondrop's topics.")
    storage: Storage | None = Field(None, description="The bucket.")
    kafka: Kafka | None = Field(None, description="The cluster.")
    events: Events = spelled({}, description="How new files are noticed.")
    spool: SpoolSettings = spelled({}, description="Where messages wait for their file's verdict.")
    ledger: LedgerSettings = spelled({}, description="The memory of finished files.")
    http: Http = spelled({}, description="Metrics, health, the status page and the webhook.")
    feeds: dict[str, Feed] = Field(min_length=1, description="By name. The first that matches takes a file.")

    def own_topic(self, role: Literal["work", "ledger", "receipts", "status"]) -> str:
        return f"{self.name}.{role}"

    def topic_of(self, feed_name: str) -> str:
        return self.feeds[feed_name].topic or feed_name

    @model_validator(mode="after")
    def _usable_topics(self) -> Self:
        taken = {f"{self.name}.{role}" for role in ("work", "ledger", "receipts", "status")}
        taken |= {self.events.kafka.topic} if self.events.kafka else set()
        for name in self.feeds:
            topic = self.topic_of(name)
            if not re.fullmatch(patterns.TOPIC, topic) or topic in (".", ".."):
                raise ValueError(f"feed {name!r} needs a `topic`: {topic!r} is no valid name for one")
            if topic in taken:
                raise ValueError(f"feed {name!r} cannot publish to {topic}, which jsondrop itself uses")
        return self


class Settings(FeedsConfig):
    """A config that the service can run on."""

    storage: Storage = Field(description="The bucket.")
    kafka: Kafka = Field(description="The cluster.")

    @property
    def output_prefixes(self) -> tuple[str, ...]:
        """Everything that jsondrop writes lies under one of these."""
        prefixes = self.storage.prefixes
        archives = {feed.archive.prefix for feed in self.feeds.values() if feed.archive}
        return (prefixes.processed, prefixes.partial, prefixes.rejected, *sorted(archives))

    @model_validator(mode="after")
    def _separate_prefixes(self) -> Self:
        inbox = self.storage.prefixes.inbox
        pairs = [*permutations(self.output_prefixes, 2), *((inbox, out) for out in self.output_prefixes)]
        for inner, outer in pairs:
            if inner.startswith(outer):
                raise ValueError(f"the prefix {inner!r} lies within {outer!r}; give each its own folder")
        return self
