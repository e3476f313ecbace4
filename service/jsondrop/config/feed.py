"""A feed: which files it takes, how they are read and shaped, and what verdict they get."""

import codecs
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, field_validator, model_validator

from jsondrop.config import patterns
from jsondrop.config.section import OneOrMore, Section, spelled
from jsondrop.config.units import Duration, Size

FieldType = Literal["json", "string", "integer", "number", "boolean", "date", "timestamp"]


def _switch(value: object) -> object:
    """`true` takes a block's defaults, and `false` leaves it off."""
    if isinstance(value, bool | str) and (word := str(value).lower()) in ("true", "false"):
        return {} if word == "true" else None  # the environment gives text
    return value


class Limits(Section):
    """What a feed refuses."""

    max_record_bytes: Size = spelled("16MiB", description="A larger record is bad (`too_large`).")
    max_message_bytes: Size = spelled(
        1_000_000,
        description="A larger message, with its key and headers, makes its record bad (`too_large`). "
        "The topic's own limit applies if it is lower.",
    )
    max_depth: int = Field(500, ge=1, le=900, description="A record nested deeper is bad (`too_deep`).")
    max_file_bytes: Size = spelled("1TiB", description="A file that decompresses to more is rejected.")
    max_expansion: int = Field(
        500, ge=1, description="Bytes read or written for each byte stored, once past 256 MiB."
    )


class FieldSpec(Section):
    """One member of the message. A plain path stands for `{path: ...}`."""

    path: str = Field(description="JSONPath of the value.")
    type: FieldType = Field("json", description="What the value is cast to.")
    format: str | None = Field(
        None, description="For `date` and `timestamp`: a strptime format, `epoch_s` or `epoch_ms`."
    )
    timezone: str = Field("UTC", description="The IANA zone of a timestamp that names none.")
    default: JsonValue = Field(None, description="Replaces null.")
    required: bool = Field(False, description="Null makes the record bad (`required`).")

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class Explode(Section):
    """One message for each element of an array. A plain path stands for `{path: ...}`."""

    path: str = Field(description="JSONPath of the array, in the parent as it was before `fields`.")
    fields: dict[str, FieldSpec] | None = Field(None, description="Members taken from each element.")
    keep_other_fields: bool = Field(False, description="With `fields`: the element's other members stay.")
    prefix: str = Field("", description="Goes before each of this level's names.")
    keep_empty: bool = Field(True, description="A missing, null or empty array still gives one message.")
    explode: "Explode | None" = Field(None, description="The next level down.")

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class ContextSource(Section):
    """A context value that comes from where the record lies. Give exactly one of these."""

    wildcard: int | None = Field(None, ge=1, description="The name or index that root's Nth wildcard took.")
    folder: int | None = Field(None, ge=1, description="The key's Nth folder below the inbox.")
    file: Literal["name"] | None = Field(None, description="The file's name.")

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if [self.wildcard, self.folder, self.file].count(None) != 2:
            raise ValueError("give exactly one of wildcard, folder and file")
        return self


class Flatten(Section):
    """Nested objects become top-level members."""

    separator: str = Field("_", description="Joins a parent's name to its child's.")


class ControlFile(Section):
    """Each data file must agree with a control file beside it."""

    extension: str = Field(
        ".ctl", pattern=patterns.EXTENSION, description="Replaces the data file's extension."
    )
    wait: Duration = spelled("1h", description="How long either file waits for the other.")


class Archive(Section):
    """The published messages are also stored in the bucket, as JSON Lines."""

    prefix: str = Field("normalized/", pattern=patterns.FOLDER, description="Where they go; ends in `/`.")
    control_file: bool = Field(True, description="Store their count beside them, in a `.ctl` file.")


class Feed(Section):
    """The files that share a topic and a treatment."""

    match: OneOrMore | None = Field(
        None, description="Globs on the key below the inbox, in any letter case. Default: `<name>/**`."
    )
    topic: str | None = Field(None, pattern=patterns.TOPIC, description="Default: the feed's name.")
    skip_repeats_for: Duration = spelled(
        "7d", description="How long the same bytes under the same key are a repeat. `0s` turns this off."
    )
    ordered: bool = Field(False, description="Publish a file only when no older one is left in the inbox.")
    paused: bool = Field(False, description="Leave the feed's files in the inbox.")
    report: Literal["on_error", "always"] = Field(
        "on_error", description="`always`: processed files get a report beside them too."
    )

    charset: str | None = Field(
        None, description="A Python codec. Default: UTF-8, UTF-16 or UTF-32, told from the first bytes."
    )
    root: OneOrMore = spelled(
        "$", min_length=1, description="Where the records are: paths of names, indexes and wildcards."
    )
    unwrap: bool = Field(True, description="`false`: a selected array is itself one record.")
    context: dict[str, str | ContextSource] = Field(
        {}, description="Members added to each message: a path in the value around the records, or a source."
    )
    join_text: str | None = Field(None, description="Path of strings that are pieces of one JSON text.")
    multiline: bool | None = Field(
        None, description="After a syntax error, `false` goes on at the next line and `true` never does."
    )
    nan_as_null: bool = Field(False, description="Read bare `NaN`, `Infinity` and `-Infinity` as null.")

    parse_json: OneOrMore = Field([], description="Paths of strings that hold JSON text, in order.")
    where: str | None = Field(None, description="A JSONPath filter; other records count as filtered.")
    exclude: OneOrMore = Field([], description="Paths to remove.")
    fields: dict[str, FieldSpec] | None = Field(None, description="The members of the message.")
    keep_other_fields: bool = Field(False, description="With `fields`: the other members stay.")
    explode: Explode | None = Field(None, description="One message for each element of an array.")
    flatten: Annotated[Flatten | None, BeforeValidator(_switch, Flatten | bool | None)] = Field(
        None, description="Nested objects become top-level members."
    )
    clean_names: bool = Field(False, description="In names, all but letters, digits and marks become `_`.")
    schema_file: str | None = Field(
        None, alias="schema", description="A JSON Schema file, relative to the config, for each message."
    )
    key: str | None = Field(None, description="Path, in the message, of the Kafka key.")

    partial_load: bool = Field(False, description="Publish the good records of a file that has bad ones.")
    max_bad_percent: float = Field(
        100, ge=0, le=100, description="With `partial_load`: a greater share of bad records rejects the file."
    )
    min_records: int = Field(0, ge=0, description="Fewer records reject the file.")
    control_file: Annotated[ControlFile | None, BeforeValidator(_switch, ControlFile | bool | None)] = Field(
        None, description="Check each file against a control file."
    )
    archive: Annotated[Archive | None, BeforeValidator(_switch, Archive | bool | None)] = Field(
        None, description="Also store the messages in the bucket."
    )
    limits: Limits = spelled({}, description="What the feed refuses.")

    @field_validator("match")
    @classmethod
    def _usable_globs(cls, globs: list[str] | None) -> list[str] | None:
        if globs is None:
            return None
        if not globs or any(not g or g.startswith(("/", "./", "s3://")) or g.endswith("/") for g in globs):
            raise ValueError("expected a glob on the key below the inbox, such as 'orders/**'")
        if any(g.startswith("!") for g in globs):
            raise ValueError(
                "a glob cannot leave files out; give them to an earlier feed, which may be paused"
            )
        if any("{" in g for g in globs):
            from wcmatch import glob  # slow to load

            try:
                glob.compile(globs, flags=glob.BRACE)
            except Exception:  # its error for this is not public
                raise ValueError("the braces give more than 1,000 patterns; use * or [0-9]") from None
        return globs

    @field_validator("charset")
    @classmethod
    def _known_charset(cls, charset: str | None) -> str | None:
        if charset is None:
            return None
        try:
            "".encode(charset)
            codecs.getincrementaldecoder(charset)
            probed = rb'"\n\u0041'.decode(charset, errors="replace")
        except (LookupError, UnicodeError):
            raise ValueError(f"{charset!r} is no known charset; try windows-1252 or shift_jis") from None
        if probed.startswith('"') and probed != r'"\n\u0041':
            raise ValueError(f"{charset!r} would alter JSON's backslashes; try cp932 or utf-8")
        return charset
