"""The base of every block of settings."""

from functools import cache
from typing import Annotated, Any, ClassVar, Literal, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

_BOOLEAN = TypeAdapter(bool)


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


OneOrMore = Annotated[list[str], BeforeValidator(_as_list, json_schema_input_type=str | list[str])]


def spelled(default: object, **options: Any) -> Any:
    """A setting whose default is written as in YAML, which is how the reference page shows it."""
    return Field(default, **options)


class Section(BaseModel):
    """Refuses an unknown key."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        validate_default=True,
        serialize_by_alias=True,
        hide_input_in_errors=True,
    )

    inherits: ClassVar[bool] = False
    """A setting that is left out comes from the block around it, so one that is given counts at any value."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        """The mapping that a short spelling of this block stands for."""
        return {} if value is None else value

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, value: Any) -> Any:
        value = cls.expand_shorthand(value)
        if not isinstance(value, dict):
            return value
        return {name: cls._as_listed(name, given) for name, given in value.items()}

    @classmethod
    def _as_listed(cls, name: str, given: object) -> object:
        """One of a setting's fixed words may be in any letter case, with `-` for `_`."""
        if not (isinstance(given, str) and (known := _fixed_words(cls).get(name))):
            return given
        return known.get(given.lower().replace("-", "_"), given)


@cache
def _fixed_words(block: type[Section]) -> dict[str, dict[str, object]]:
    """Of each setting, by their plainest spelling."""
    return {
        name: {
            str(word).lower().replace("-", "_"): word
            for each in (field.annotation, *get_args(field.annotation))
            if get_origin(each) is Literal
            for word in get_args(each)
        }
        for name, field in block.model_fields.items()
    }


def words(value: object) -> object:
    """One fixed word or a list of them, in any letter case."""
    return [str(word).lower() for word in listed] if isinstance(listed := _as_list(value), list) else value


class PathSection(Section):
    """A block for which a plain path stands."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


def truth_of(value: object) -> bool | None:
    """As for any boolean setting, `yes`, `off` and their like count. None for anything else."""
    try:
        return _BOOLEAN.validate_python(value)
    except ValidationError:
        return None


def switch(value: object) -> object:
    """`true` takes a block's defaults, and `false` leaves it off."""
    truth = truth_of(value)
    return value if truth is None else {} if truth else None
