"""`jsondrop tail`."""

import asyncio
from contextlib import aclosing, suppress
from pathlib import Path

import click

from jsondrop.cli.terminal import config_option, data_output, known_feed, say, write_json_lines
from jsondrop.config import Settings, load_config
from jsondrop.model import ConfigError
from jsondrop.operate import ValueReader, messages_of


@click.command()
@config_option
@click.argument("feed")
@click.option("-n", "--last", type=click.IntRange(0), metavar="N", help="Only the last N. Default: all.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing new messages, until Ctrl-C.")
@click.option(
    "--topic", metavar="NAME", help="Only this one of the feed's topics, such as its dead letters'."
)
def command(config_path: Path, feed: str, last: int | None, follow: bool, topic: str | None) -> None:
    """Print a feed's committed messages as JSON Lines."""
    settings = load_config(config_path, Settings)
    known_feed(settings, feed)
    if topic is not None and topic not in (topics := settings.topics_of(feed)):
        raise ConfigError(f"the feed {feed} has no topic {topic!r}; give one of: {', '.join(topics)}")
    values = ValueReader(settings.registry, settings.feeds[feed])

    async def show() -> None:
        with data_output() as stream:
            async with aclosing(messages_of(settings, feed, last, say, follow=follow, topic=topic)) as runs:
                async for messages in runs:
                    write_json_lines(stream, await values.as_json(messages))

    with suppress(KeyboardInterrupt):
        asyncio.run(show())
