"""Sizes such as `16MiB` and durations such as `90s`."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import BeforeValidator, Field, WithJsonSchema

KiB, MiB, GiB, TiB = 1 << 10, 1 << 20, 1 << 30, 1 << 40

_BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12}
_BYTES |= {"kib": KiB, "mib": MiB, "gib": GiB, "tib": TiB}
_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def _quantity(value: object, units: Mapping[str, float], expected: str) -> float:
    found = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) ?([a-z]*)", str(value).strip().lower())
    if not found or found[2] not in units:
        raise ValueError(f"expected {expected}")
    return float(found[1]) * units[found[2]]


def parse_size(value: object) -> int:
    return int(_quantity(value, _BYTES, "a size in bytes or with a unit, such as 16MiB"))


def parse_duration(value: object) -> float:
    """Seconds."""
    return _quantity(value, _SECONDS, "a duration such as 90s, 15m, 1h or 7d")


def _schema(number: str, units: Mapping[str, float]) -> WithJsonSchema:
    # A JSON Schema's patterns have no flag for letter case.
    spellings = ("".join(f"[{letter}{letter.upper()}]" for letter in unit) for unit in units if unit)
    pattern = rf"^[0-9]+(\.[0-9]+)? ?({'|'.join(spellings)})?$"
    return WithJsonSchema({"type": [number, "string"], "minimum": 0, "pattern": pattern})


Size = Annotated[int, Field(gt=0), BeforeValidator(parse_size), _schema("integer", _BYTES)]
Duration = Annotated[float, BeforeValidator(parse_duration), _schema("number", _SECONDS)]
