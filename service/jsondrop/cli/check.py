"""`jsondrop check`."""

from pathlib import Path

import click

from jsondrop.cli.terminal import config_option, printable
from jsondrop.operate.check_config import check_config, load_for_check


@click.command()
@config_option
@click.option("--offline", is_flag=True, help="Only validate; ask no server.")
def command(config_path: Path, offline: bool) -> None:
    """Validate a config, and try all that it needs."""
    for finding in check_config(load_for_check(config_path, offline=offline)):
        click.echo(printable(f"{finding.grade:8} {finding.text}"))
