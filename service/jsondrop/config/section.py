"""The base of every block of settings."""

from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


OneOrMore = Annotated[list[str], BeforeValidator(_as_list, json_schema_input_type=str | list[str])]


def spelled(default: object, **options: Any) -> Any:
    """A setting whose default is written as in YAML, which is how the reference page shows it."""
    return Field(default, **options)


class Section(BaseModel):
    """Refuses an unknown key, and suggests the nearest known one."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        validate_default=True,
        serialize_by_alias=True,
        hide_input_in_errors=True,
    )

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        """The mapping that a short spelling of this block stands for."""
        return {} if value is None else value

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, value: Any) -> Any:
        value = cls.expand_shorthand(value)
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in value if isinstance(value, dict) else ():
            if key not in known:
                nearest = get_close_matches(str(key).lower(), known, n=1, cutoff=0.5)
                hint = f"did you mean {nearest[0]!r}?" if nearest else f"known here: {', '.join(known)}"
                raise ValueError(f"unknown setting {key!r}; {hint}")
        return value
