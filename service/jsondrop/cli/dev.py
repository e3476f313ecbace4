"""`jsondrop dev`"""

import signal
import time
from contextlib import suppress
from pathlib import Path

import click


@click.command("dev")
@click.option("--servers-only", is_flag=True, help="Only the servers; DIR/servers.json says where they are.")
@click.option("--dir", "folder", type=click.Path(file_okay=False, path_type=Path), required=True)
def command(servers_only: bool, folder: Path) -> None:
    """Try jsondrop on a local Kafka, S3 and SQS."""
    from jsondrop.dev.servers import local_servers

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), local_servers(folder) as servers:
        while True:
            servers.check()
            time.sleep(0.2)
