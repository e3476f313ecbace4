"""The service's own disk, memory and port."""

from pathlib import Path

from pydantic import Field

from jsondrop.config.secret import Secret
from jsondrop.config.section import Section, spelled
from jsondrop.config.units import Size


class SpoolSettings(Section):
    """Where messages wait for their file's verdict."""

    dir: Path | None = Field(None, description="Default: the system's temporary folder.")
    max_bytes: Size = spelled(
        "8GiB",
        description="Disk for all files, split among `--workers`. A file past it is read twice; "
        "a zip past a worker's share is rejected.",
    )


class LedgerSettings(Section):
    """The memory of finished files."""

    max_entries: int | None = Field(
        None,
        ge=1,
        description="A cap over all partitions; none by default. Past it the oldest are forgotten early, "
        "and their repeats are published again. Kept files do not count, and are never forgotten.",
    )
    accept_loss: bool = Field(
        False, description="Start although the ledger was deleted or cut, and publish the kept files again."
    )


class Http(Section):
    """Metrics, health, the status page and the webhook."""

    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(9464, ge=0, le=65535, description="0 takes a free port, and logs it.")
    password: Secret | None = Field(
        None,
        min_length=1,
        description="For the status page, with any user name. Health, metrics and the webhook need none.",
    )
    command: str | None = Field(
        None,
        min_length=1,
        description="How the page's commands start, such as `kubectl exec deploy/jsondrop -- jsondrop`. "
        "Default: this program's path.",
    )
