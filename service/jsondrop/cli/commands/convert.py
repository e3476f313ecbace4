"""`jsondrop convert`: the service's own engine on one file, with no Kafka."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import click

from jsondrop.api import Input, convert
from jsondrop.cli.display import envelopes_of, explain, table_of
from jsondrop.cli.inputs import EXIT_STATUS, named_feed, open_watched
from jsondrop.cli.terminal import FILE, data_output, write_json_lines
from jsondrop.model import ConfigError, as_report
from jsondrop.pipeline import keep_freed_buffers

TABLE_ROWS = 50


@click.command()
@click.argument("file")
@click.option("-c", "--config", "config_path", type=FILE, help="The YAML config that holds the feed.")
@click.option("--feed", "feed_name", metavar="NAME", help="The feed to apply, if the config has several.")
@click.option("-o", "--output", type=FILE, help="Write the messages to this file.")
@click.option("--report", type=FILE, help="Write the receipt to this file.")
@click.option("--limit", type=click.IntRange(0), metavar="N", help="Print only N messages. All are checked.")
@click.option("--table", is_flag=True, help=f"Show a table of the first {TABLE_ROWS}, or of --limit.")
@click.option("--envelope", is_flag=True, help="Print each with its topic, key, timestamp and headers.")
def command(
    file: str,
    config_path: Path | None,
    feed_name: str | None,
    output: Path | None,
    report: Path | None,
    limit: int | None,
    table: bool,
    envelope: bool,
) -> None:
    """Print the messages that FILE would give, with no Kafka.

    FILE is a path, - for standard input, or s3://bucket/key (also az:// and gs://).

    The output is JSON Lines, and nothing for a rejected file. Exits with 0 if it is processed, 3 if partial
    and 4 if rejected.
    """
    keep_freed_buffers()
    gc.set_threshold(50_000)  # records make many short-lived objects, and no cycles
    feed = named_feed(config_path, feed_name)
    output = None if output == Path("-") else output
    if report == Path("-"):
        raise ConfigError("--report needs a file: standard output is for the messages")
    limit = TABLE_ROWS if table and limit is None else limit
    with open_watched(file, feed) as source:
        _check_targets(source, config_path, output, report)
        result = convert(source, feed, limit=limit)
    with result:
        receipt = result.receipt
        if report:
            with _writing(report) as stream:
                stream.write(as_report(receipt))
        if receipt.outcome != "rejected":
            lines = (
                envelopes_of(each, receipt.topic) if envelope else each.lines for each in result.batches()
            )
            with _writing(output) as stream:
                if table:
                    stream.write(table_of(lines, stream.isatty()))
                elif stream.isatty():
                    for some in lines:
                        write_json_lines(stream, some.splitlines())
                else:
                    stream.writelines(lines)
    quotes = not (feed and feed.config.feeds[feed.name].hides_values)
    explain(receipt, result.rejects, None if receipt.outcome == "rejected" else limit, quotes)
    sys.exit(EXIT_STATUS[receipt.outcome])


def _check_targets(source: Input, config_path: Path | None, output: Path | None, report: Path | None) -> None:
    """Before the work, which may be long."""
    read = [found for found in (source.identity, config_path and config_path.stat()) if found]
    for target in filter(None, (output, report)):
        if not target.parent.is_dir():
            raise ConfigError(f"cannot write {target}: its folder does not exist")
        if target.is_file() and any(os.path.samestat(target.stat(), found) for found in read):
            raise ConfigError(f"{target} is also an input, and writing would destroy it; choose another name")
    if output and report and output.resolve() == report.resolve() and not output.is_char_device():
        raise ConfigError(f"-o and --report both name {output}")


@contextmanager
def _writing(path: Path | None) -> Iterator[IO[bytes]]:
    try:
        with data_output(path) as stream:
            yield stream
    except OSError as error:
        raise OSError(f"cannot write {path or 'the output'}: {error.strerror}") from None
