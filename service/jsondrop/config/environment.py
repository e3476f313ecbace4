"""Variables such as `JSONDROP_KAFKA__BOOTSTRAP_SERVERS`, which outrank the config file."""

import json
import os
import re
from contextlib import suppress
from typing import Any

from pydantic import SecretStr

from jsondrop.config.section import Section
from jsondrop.config.structure import choices_of, sections_from, settings_of, type_below
from jsondrop.errors import ConfigError

PREFIX = "JSONDROP_"


def apply_environment(data: dict[str, Any], model: type[Section]) -> dict[tuple[str, ...], str]:
    """Changes `data`. Returns each variable that was used, by the place that it set."""
    used = {}
    # A block is set before the settings within it.
    for variable in sorted((name for name in os.environ if name.upper().startswith(PREFIX)), key=len):
        steps = variable[len(PREFIX) :].lower().split("__")
        if len(steps) > 1 or steps[0] in settings_of(model):
            used[_set(data, model, steps, os.environ[variable])] = variable
        else:
            _refuse_a_slip(variable, model)
    return used


def _set(data: dict[str, Any], annotation: Any, steps: list[str], text: str) -> tuple[str, ...]:
    # A variable's name has no letter case, dots or dashes, but a feed's may.
    name = next((key for key in data if re.sub(r"[.-]", "_", str(key).lower()) == steps[0]), steps[0])
    annotation = type_below(annotation, name)
    if not steps[1:]:
        data[name] = _merged(data.get(name), _value(text, annotation))
        return (name,)
    # A copy, because a YAML anchor lets several feeds share one block.
    data[name] = dict(data[name]) if isinstance(data.get(name), dict) else {}
    return (name, *_set(data[name], annotation, steps[1:], text))


def _value(text: str, annotation: Any) -> Any:
    if text.startswith(("{", "[")) and choices_of(annotation) not in ([str], [SecretStr]):
        with suppress(ValueError):  # such as the address [::1]:9092
            return json.loads(text)
    return text


def _merged(base: Any, override: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    return base | {key: _merged(base.get(key), value) for key, value in override.items()}


def _refuse_a_slip(variable: str, model: type[Section]) -> None:
    """Other names are let be: Kubernetes sets several for each Service whose name starts with jsondrop."""
    for place, section in sections_from(model):
        for name in settings_of(section):
            meant = PREFIX + f"{place}.{name}".upper().replace(".", "__")
            if meant.replace("__", "_") == variable.upper() and not os.environ[variable].startswith("tcp://"):
                raise ConfigError(f"{variable} sets nothing; did you mean {meant}?")
