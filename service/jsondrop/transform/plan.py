"""Which steps a feed's settings ask for, and in what order."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from jsondrop.config import Feed, ShapeSettings
from jsondrop.jsontext import ColumnFilter, blaming
from jsondrop.transform.fields.computed import Surroundings
from jsondrop.transform.fields.projection import Projection
from jsondrop.transform.layouts.step import joined
from jsondrop.transform.names import CleanNames, FlattenAndClean, FlattenNames
from jsondrop.transform.step import Step, Steps
from jsondrop.transform.steps.context import AddContext
from jsondrop.transform.steps.exclude import Exclude
from jsondrop.transform.steps.mask import MaskValues
from jsondrop.transform.steps.objects import OnlyObjects
from jsondrop.transform.steps.parse_json import ParseJson
from jsondrop.transform.steps.routes import Routes, UnlessTombstone, tombstone_filter
from jsondrop.transform.steps.where import Where

# What a route must not set, if it is to share the feed's steps.
_SHAPING = {*ShapeSettings.model_fields, "context"}


class Shape(NamedTuple):
    """What becomes of the feed's own records, or of one route's."""

    feed: Feed
    steps: Steps


class TransformPlan:
    """Compiled once for all a feed's files."""

    def __init__(
        self,
        feed: Feed,
        schema_text: str | None,
        route_schemas: Sequence[str | None] = (),
        baseline: str | None = None,
    ) -> None:
        """`route_schemas` has each route's. Raises ConfigError, whose text starts with the setting."""
        self.feed = feed
        own_contexts = {at for at, route in enumerate(feed.routes, 1) if "context" in route.model_fields_set}
        self.shapes: list[Shape] = []
        """The feed's own, then each route's."""
        self.context = dict(feed.context)
        """All that the parser must find, for any route."""
        filters, texts = [], dict(enumerate((schema_text, *route_schemas)))
        for at, (_, settings) in enumerate(feed.by_route("")):
            text = texts.get(at)
            suffix = f" of routes.{at - 1}" if at in own_contexts else ""
            self.context |= {name + suffix: source for name, source in settings.context.items()}
            given = feed.routes[at - 1].model_fields_set if at else _SHAPING
            with blaming_route(at):
                filters += [ColumnFilter(feed.routes[at - 1].where, "where")] if at else []
                if given & _SHAPING or (text is not None and "tombstone" in given):
                    steps = Steps(_shape(settings, text, suffix if own_contexts else None), joined)
                else:
                    steps = self.shapes[0].steps
            self.shapes.append(Shape(settings, steps))
        self._filters = filters
        shapes = [shape.steps for shape in self.shapes]
        later: list[Step] = [Routes(filters, shapes)] if filters else shapes[0].steps
        self._selection = list(_selection(feed, later, baseline))
        self.steps = Steps([*self._selection, *later], joined)
        self.every_step = [
            *self.steps.steps,
            *(s for each in dict.fromkeys(shapes) for s in each.steps if filters),
        ]
        self.explodes = any(shape.feed.explode for shape in self.shapes)
        self.changes_nothing = all(step.only_looks for step in self.steps.steps)

    def check(self) -> None:
        """Raises ConfigError for what a new config may not hold."""
        Steps(self._selection).check()
        for at, shape in enumerate(self.shapes):
            with blaming_route(at):
                shape.steps.check()
                if at:
                    self._filters[at - 1].check()


def blaming_route(route: int) -> AbstractContextManager[None]:
    """Counted from 1, with 0 for the feed itself."""
    return blaming(f"routes.{route - 1}", ".") if route else nullcontext()


def _selection(feed: Feed, later: list[Step], baseline: str | None) -> Iterator[Step]:
    """What a record says, and whether it is wanted."""
    if feed.decode == "dynamodb":
        from jsondrop.transform.decode.dynamodb import DecodeDynamoDb

        yield DecodeDynamoDb()
    if feed.decode == "mongodb":
        from jsondrop.transform.decode.mongodb import DecodeMongoDb

        yield DecodeMongoDb()
    for path in feed.parse_json:
        yield ParseJson(path, feed)
    if baseline is not None:
        from jsondrop.transform.drift.step import FindDrift

        yield FindDrift(feed, baseline)
    if feed.where is not None:
        yield Where(feed.where, Steps(later))


def _shape(feed: Feed, schema_text: str | None, context_suffix: str | None) -> Iterator[Step]:
    """What becomes of a record that is wanted."""
    largest = max(feed.limits.max_message_bytes, feed.limits.max_record_bytes)
    context = AddContext(feed, context_suffix)
    around = Surroundings(feed.limits.max_message_bytes, feed.context, context.completed)
    projection = Projection(feed, largest, around) if feed.fields is not None or feed.explode else None
    if feed.exclude:
        yield Exclude(feed.exclude)
    if feed.mask:
        yield MaskValues(feed.mask, feed)
    if not projection or all(path.needs_object for path in projection.levels[0].paths):
        yield OnlyObjects(feed)
    if projection:
        yield projection
    if feed.context:
        yield context
    cleaner = CleanNames(feed.limits.max_message_bytes) if feed.clean_names else None
    if feed.flatten:
        separator = feed.flatten.separator
        yield FlattenAndClean(separator, largest, cleaner) if cleaner else FlattenNames(separator, largest)
    elif cleaner:
        yield cleaner
    if schema_text is not None:
        from jsondrop.transform.steps.schema import CheckSchema  # slow to load

        check = CheckSchema(schema_text, feed.limits.max_message_bytes)
        tombstone = tombstone_filter(feed)
        yield UnlessTombstone(tombstone, check) if tombstone else check
