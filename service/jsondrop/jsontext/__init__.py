"""Raw JSON values, and paths into them."""

from jsondrop.jsontext.budget import CONFIGURED_BYTES, MOST_VALUES, NOT_LINEAR, UNLIMITED, Budget, TooMuch
from jsondrop.jsontext.columns import columns_of
from jsondrop.jsontext.compaction import (
    NON_FINITE,
    compact,
    compact_by_hand,
    deeper_than,
    disguised,
    occurrences,
)
from jsondrop.jsontext.edits import edited, without
from jsondrop.jsontext.jsonpath.column_filter import ColumnFilter, ColumnTest, hashable
from jsondrop.jsontext.jsonpath.hidden import Hidden, may_overlap
from jsondrop.jsontext.jsonpath.paths import (
    MOST_STREAMED_STEPS,
    Path,
    blaming,
    names_read,
    occurs_as_name,
    spell_path,
)
from jsondrop.jsontext.jsonpath.queries import Call, Node, Query, Segment, parts_in
from jsondrop.jsontext.jsonpath.roots import SEARCHED_BYTES, suggest_root, wrapped_root
from jsondrop.jsontext.lookup import Lookup, SharedLookup
from jsondrop.jsontext.picker import (
    MISSING,
    Column,
    Picker,
    arrays_of,
    as_lines,
    decode_each,
    fits_a_struct,
    lines_like,
    non_objects,
    object_lines,
    part_of,
    sizes_of,
    split_lines,
    take,
)
from jsondrop.jsontext.repeats import WaryLookup, loses_no_member
from jsondrop.jsontext.spans import REFUSED, members_of, parts_of, validate, value_end
from jsondrop.jsontext.tokens import CLOSER_OF, GLUE, SCALAR, STRING_BODY, STRING_TOKEN, WHITE, Stretch
from jsondrop.jsontext.values import (
    ARRAY,
    NULL,
    OBJECT,
    STRING,
    Fault,
    Key,
    Location,
    Members,
    Value,
    decode_members,
    element_at,
    elements,
    encodable,
    encode_lines,
    exact,
    exact_decoder,
    kind_of,
    members,
    opening,
    quoted,
    render,
    shown,
    streamed_elements,
    text_of,
    to_json,
)
