"""The cluster and its schema registry, and how they are reached."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from jsondrop.config import patterns
from jsondrop.config.secret import Secret
from jsondrop.config.section import OneOrMore, Section, spelled
from jsondrop.config.units import Duration


class Topics(Section):
    """How missing topics are created."""

    partitions: int = Field(
        6,
        ge=1,
        description="For each topic that jsondrop creates. It is also the most workers that can be busy; "
        "`jsondrop resize` changes that later.",
    )
    replication_factor: int | None = Field(
        None, ge=1, description="Default: 3, or as many as there are brokers."
    )


class Tls(Section):
    """Encryption toward a server. `true` trusts the system's authorities."""

    ca_file: Path | None = Field(None, description="PEM file of the authorities to trust.")
    cert_file: Path | None = Field(None, description="PEM client certificate.")
    key_file: Path | None = Field(None, description="Its PEM key.")
    key_password: Secret | None = Field(None, description="The key's password.")

    @model_validator(mode="after")
    def _key_has_certificate(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self


_NEEDED = {"AWS_MSK_IAM": ["region"], "OAUTHBEARER": ["token_url", "client_id", "client_secret"]}
_FOR_OAUTH = (*_NEEDED["OAUTHBEARER"], "scope", "extensions", "tls", "use_proxy")


class Sasl(Section):
    """Authentication toward the brokers."""

    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"] = Field(
        description="`AWS_MSK_IAM` needs the `msk` extra, `tls` and `region`."
    )
    username: str | None = Field(None, description="For PLAIN and SCRAM.")
    password: Secret | None = Field(
        None, description="Best given as a file, or as `JSONDROP_KAFKA__SASL__PASSWORD`."
    )
    region: str | None = Field(None, description="The MSK cluster's region.")
    token_url: str | None = Field(
        None, pattern=patterns.BASE_URL, description="For OAUTHBEARER: the token server's endpoint."
    )
    client_id: str | None = Field(None, description="The client that tokens are issued to.")
    client_secret: Secret | None = Field(
        None, description="Best given as a file, or as `JSONDROP_KAFKA__SASL__CLIENT_SECRET`."
    )
    scope: str | None = Field(None, description="Asked for with each token. Several are parted by spaces.")
    extensions: dict[str, str] = Field(
        {}, description="Sent to the broker with the token, such as Confluent Cloud's `logicalCluster`."
    )
    tls: Tls | None = Field(None, description="For an `https` token_url. Default: the system's authorities.")
    use_proxy: bool = Field(False, description="Reach token_url through `HTTPS_PROXY` or `HTTP_PROXY`.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed = _NEEDED.get(self.mechanism, ["username", "password"])
        if missing := [name for name in needed if not getattr(self, name)]:
            raise ValueError(f"{self.mechanism} needs {' and '.join(missing)}")
        if self.mechanism != "OAUTHBEARER" and (idle := [n for n in _FOR_OAUTH if getattr(self, n)]):
            raise ValueError(f"{idle[0]} is only for OAUTHBEARER")
        if not all(
            re.fullmatch(r"(?!auth=)[A-Za-z]+=[ -~]+", f"{k}={v}") for k, v in self.extensions.items()
        ):
            raise ValueError("an extension has a name of letters, other than auth, and a value in ASCII")
        return self


class Kafka(Section):
    """The cluster that gets the messages and holds all state."""

    bootstrap_servers: OneOrMore = Field(min_length=1, description="`host:port`, a list or comma-separated.")
    topics: Topics = spelled({}, description="How missing topics are created.")
    compression: Literal["none", "snappy", "zstd", "lz4", "gzip"] = Field(
        "snappy", description="How the batches of messages are compressed."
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


class RegistrySettings(Section):
    """A schema registry with Confluent's API, for feeds whose `value` is `avro` or `json_schema`."""

    url: str = Field(pattern=patterns.BASE_URL, description="For Apicurio it ends in `/apis/ccompat/v7`.")
    username: str | None = Field(None, description="For basic authentication: a user, or an API key.")
    password: Secret | None = Field(
        None, description="Best given as a file, or as `JSONDROP_REGISTRY__PASSWORD`."
    )
    tls: Tls | bool = Field(False, description="For an `https` URL. Default: the system's authorities.")
    use_proxy: bool = Field(False, description="Reach it through `HTTPS_PROXY` or `HTTP_PROXY`.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("give both username and password, or neither")
        if ":" in (self.username or ""):
            raise ValueError("a username cannot hold a colon; give what follows it as the password")
        if self.tls and not self.url.startswith("https:"):
            raise ValueError("tls needs a url that starts with https://")
        return self
