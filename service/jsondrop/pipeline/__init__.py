"""Unpack, parser, transform, encode and the spool, to a verdict: the one engine, with no event loop."""

from jsondrop.pipeline.allocator import keep_freed_buffers, return_freed_buffers
from jsondrop.pipeline.control import MAX_CONTROL_BYTES, check_control, stem_of
from jsondrop.pipeline.engine import Engine, Output, Reject, Source, check_size
from jsondrop.pipeline.growth import Growth, Progress
from jsondrop.pipeline.snapshot import CompiledFeed, FeedSnapshot, compile_feed, compile_feeds, compiled_from
from jsondrop.pipeline.spool import MEMORY_FOR_ONE, PIECE_BYTES, Spool, SpoolBudget
from jsondrop.pipeline.stored_settings import SecretChanged, with_stand_ins
from jsondrop.pipeline.verdict import Tally, Verdict, judge
