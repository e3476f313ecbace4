import tempfile

from jsondrop.config.settings import FeedsConfig
from jsondrop.prepare.engine import Engine, Source
from jsondrop.prepare.recipe import compile_feed


def prepare(data, chunk=1 << 20, **settings):
    """The engine after one whole file, its outputs, and the feed's settings."""
    data = data.encode() if isinstance(data, str) else data
    feed = compile_feed(FeedsConfig.model_validate({"feeds": {"f": settings}}), "f")
    engine = Engine(feed, Source("s3://b/inbox/f/a.json", "f/a.json", len(data)), tempfile.TemporaryFile)
    outputs = [output for at in range(0, len(data), chunk) for output in engine.feed(data[at : at + chunk])]
    return engine, [*outputs, *engine.finish()], feed.settings
