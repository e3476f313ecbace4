"""Rows to Kafka messages. No I/O, no clock."""

from jsondrop.encode.derived_schema import avro_name, derive_schema
from jsondrop.encode.encoder import Encoder
from jsondrop.encode.records import (
    FRAME_BYTES,
    MOST_RECORDS,
    PlainRecords,
    bare_bodies,
    framed,
    headed_tombstone,
    message_bodies,
)
from jsondrop.encode.target import Target
from jsondrop.encode.value import ValueFormat, value_format
