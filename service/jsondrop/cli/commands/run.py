"""`jsondrop run`."""

import os
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from jsondrop.cli.terminal import config_option
from jsondrop.model import printable


@click.command()
@config_option
@click.option("--once", is_flag=True, help="End when the files that are in the inbox now are done.")
@click.option("--watch", is_flag=True, help="Reload the feeds when their files change, as SIGHUP does.")
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    default=1,
    metavar="N",
    help="Worker processes, one core each. Default: 1.",
)
def command(config_path: Path, once: bool, watch: bool, workers: int) -> None:
    """Run the service."""
    # One that comes during the start waits until the service can reload.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    # aiohttp's few lists of callbacks need no C++ library, which takes 1 MiB.
    os.environ["FROZENLIST_NO_EXTENSIONS"] = "1"
    with ExitStack() as stack:
        if workers > 1:
            # prometheus_client reads this as it is imported, so the imports below must follow it.
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="jsondrop-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        from jsondrop.observe import start_logging
        from jsondrop.runtime import Service, run_until_signal

        start_logging()
        failing = run_until_signal(Service(config_path, workers, once=once, watch=watch).run)
    for key, cause in failing.items():
        click.echo(printable(f"jsondrop: {key} keeps failing: {cause}"), err=True)
    sys.exit(1 if failing else 0)
