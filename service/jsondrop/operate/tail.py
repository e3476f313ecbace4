"""A feed's committed messages, and their values as JSON whatever their format."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Sequence
from functools import lru_cache
from operator import attrgetter

from jsondrop.config import Feed, RegistrySettings, Settings
from jsondrop.encode import ValueFormat, value_format
from jsondrop.events import Route, Router
from jsondrop.kafka import Cluster, Record, Registry, TopicReader, Topics
from jsondrop.model import SOURCE_HEADER, TOMBSTONE, WIRE_PREFIX, ConfigError, Unavailable, key_in


async def messages_of(
    settings: Settings,
    feed: str,
    last: int | None,
    say: Callable[[str], None],
    *,
    follow: bool,
    topic: str | None = None,
) -> AsyncGenerator[list[bytes]]:
    """Of `topic`, or of the feed's own and its routes'. Close it with `contextlib.aclosing`."""
    routes = settings.feeds[feed].by_route(settings.topic_of(feed))
    names = [topic] if topic else list(dict.fromkeys(name for name, _ in routes))
    cluster, wanted = Cluster(settings.kafka), {name: _of_feed(settings, feed, name) for name in names}
    newest: list[Record] = []
    ends: dict[str, dict[int, int]] = {}
    for name in names:
        if not (facts := await Topics(cluster).describe(name)):
            say(f"The topic {name} does not exist yet: `jsondrop run` creates it.")
            continue
        async with TopicReader(cluster, facts) as reader:
            ends[name] = await reader.ends(stable=True)
            if last is None:
                async for records in reader.to_end(ends[name]):
                    yield _values(filter(wanted[name], records))
            elif last:
                newest += await _newest(reader.newest_first(ends[name]), wanted[name], last)
    if last and newest:
        yield _values(sorted(newest, key=attrgetter("timestamp"))[-last:] if names[1:] else newest)
    if not follow:
        return
    streams = {name: _follow(cluster, name, ends.get(name)) for name in names}
    waits = {asyncio.ensure_future(anext(stream)): name for name, stream in streams.items()}
    try:
        while True:
            for done in (await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED))[0]:
                name = waits.pop(done)
                yield _values(filter(wanted[name], done.result()))
                waits[asyncio.ensure_future(anext(streams[name]))] = name
    finally:
        for wait in waits:
            wait.cancel()
        await asyncio.gather(*waits, return_exceptions=True)
        for stream in streams.values():
            await stream.aclose()


async def _newest(
    records: AsyncIterator[Record], wanted: Callable[[Record], bool], count: int
) -> list[Record]:
    found = []
    async for record in records:
        found += [record] if wanted(record) else []
        if len(found) == count:
            break
    return found[::-1]


async def _follow(
    cluster: Cluster, name: str, ends: dict[int, int] | None
) -> AsyncGenerator[Sequence[Record]]:
    """With no `ends` the topic was missing, so all that it will hold is new."""
    while not (facts := await Topics(cluster).describe(name)):
        await asyncio.sleep(1)
    async with TopicReader(cluster, facts) as reader:
        if ends is None:
            async for records in reader.to_end(ends := await reader.ends(stable=True)):
                yield records
        reader.positions = ends
        async for records in reader.follow():
            yield records


def _values(records: Iterable[Record]) -> list[bytes]:
    return [TOMBSTONE if record.value is None else record.value for record in records]


def _of_feed(settings: Settings, feed: str, topic: str) -> Callable[[Record], bool]:
    """Where feeds share a topic, a message's source tells them apart."""
    if sum(topic in settings.topics_of(name) for name in settings.feeds) == 1:
        return lambda record: record.value is not None or SOURCE_HEADER in dict(record.headers)
    router = Router(settings.source_of(feed))

    @lru_cache(maxsize=1024)
    def is_ours(source: bytes) -> bool:
        route = router.route(key_in(uri := source.decode(errors="replace")))
        return uri.startswith(router.source.bucket_uri) and isinstance(route, Route) and route.feed == feed

    def wanted(record: Record) -> bool:
        return is_ours(dict(record.headers).get(SOURCE_HEADER, b""))

    return wanted


class ValueReader:
    def __init__(self, settings: RegistrySettings | None, feed: Feed | None = None) -> None:
        self._registry = settings and Registry(settings)
        values = [each.value for _, each in feed.by_route("")] if feed else []
        self._subjects = [value.subject for value in values if value and value.subject]
        self._formats: dict[int, ValueFormat] = {}

    async def as_json(self, values: list[bytes]) -> list[bytes]:
        """No JSON text starts with a zero, as the wire format does. Raises Unavailable or ConfigError."""
        return [
            await self._decoded(v) if v[:1] == b"\0" and len(v) >= WIRE_PREFIX.size else v for v in values
        ]

    async def _decoded(self, value: bytes) -> bytes:
        _, schema_id = WIRE_PREFIX.unpack_from(value)
        if not self._registry:
            raise ConfigError(
                f"a message has the schema {schema_id}; add `registry` to the config to read it"
            )
        try:
            if schema_id not in self._formats:
                self._formats[schema_id] = value_format(await self._registry.by_id(schema_id, self._subjects))
            return self._formats[schema_id].as_json(value)
        except (ValueError, ConfigError) as error:
            raise Unavailable(
                "registry", f"cannot read a message by its schema {schema_id}: {error}"
            ) from None
