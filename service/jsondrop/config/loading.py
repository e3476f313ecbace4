"""From a YAML file and the environment to settings, or to one clear message."""

import os
import re
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import yaml
from pydantic import ValidationError

from jsondrop.config.patterns import PATTERN_MEANINGS
from jsondrop.config.settings import FeedsConfig
from jsondrop.errors import ConfigError

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

ENV_PREFIX = "JSONDROP_"

Config = TypeVar("Config", bound=FeedsConfig)

_PLAIN_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(?:0|[1-9][0-9]*)",
    "float": r"-?(?:0|[1-9][0-9]*)\.[0-9]+(?:[eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    """Keeps `no`, `007` and `2024-01-31` as text, which YAML 1.1 would alter, and refuses a repeated key."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{p})$")) for tag, p in _PLAIN_SCALARS.items()]
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is given twice", key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


def load_config(path: Path, model: type[Config]) -> Config:
    """Raises ConfigError. Files that the config names come back with absolute paths."""
    data = _merged(_read_yaml(path), _from_environment(model))
    _anchor_files(data, path.absolute().parent)
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = dict.fromkeys(_describe(problem) for problem in _telling(error.errors()))
        raise ConfigError(f"{path}: " + "\n  ".join(problems)) from None


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        data = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise ConfigError(f"cannot read the config {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a secret.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{path}{line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise ConfigError(f"{path}: not valid YAML: save it as UTF-8 text") from None
    if not isinstance(data, dict):
        raise ConfigError(f"{path}: expected settings such as `feeds:` at the top level")
    return data


def _from_environment(model: type[FeedsConfig]) -> dict[str, Any]:
    if not any(name.upper().startswith(ENV_PREFIX) for name in os.environ):
        return {}  # spares `convert` a slow import
    from pydantic_settings import EnvSettingsSource, SettingsError

    class Source(EnvSettingsSource):
        def decode_complex_value(self, field_name: str, field: Any, value: Any) -> Any:
            is_json = value.startswith(("{", "["))
            return super().decode_complex_value(field_name, field, value) if is_json else value

    try:
        return Source(model, env_prefix=ENV_PREFIX, env_nested_delimiter="__", case_sensitive=False)()  # type: ignore[arg-type]
    except SettingsError as error:
        raise ConfigError(f"a {ENV_PREFIX} variable is not valid JSON: {error}") from None


def _merged(base: Any, override: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    # Variables reach us in lower case, and feeds may be named in any.
    spelling = {str(key).lower(): key for key in base}
    merged = dict(base)
    for key, value in override.items():
        name = key if key in base else spelling.get(key, key)
        merged[name] = _merged(base.get(name), value)
    return merged


def _anchor_files(data: dict[str, Any], folder: Path) -> None:
    def block(parent: Any, name: str) -> dict[str, Any]:
        child = parent.get(name)
        return child if isinstance(child, dict) else {}

    feeds, tls = block(data, "feeds"), block(block(data, "kafka"), "tls")
    places = [(block(feeds, name), "schema") for name in feeds]
    places += [(tls, "ca_file"), (tls, "cert_file"), (tls, "key_file"), (block(data, "spool"), "dir")]
    for parent, name in places:
        if isinstance(parent.get(name), str):
            parent[name] = str(folder / parent[name])


def _is_union_arm(step: object) -> bool:
    return step in ("str", "bool", "Tls") or "[" in str(step)


def _telling(problems: list["ErrorDetails"]) -> list["ErrorDetails"]:
    """A union fails once for each arm; that a block is no plain text or switch tells nothing."""
    return [p for p in problems if p["loc"][-1:] not in (("str",), ("bool",))] or problems


def _describe(problem: "ErrorDetails") -> str:
    place = ".".join(str(step) for step in problem["loc"] if not _is_union_arm(step))
    match problem["type"]:
        case "missing":
            message = "this setting is required"
        case "model_type" | "dict_type":
            message = "expected a block of `name: value` settings"
        case "string_type":
            message = "expected text; put the value in quotes"
        case "string_pattern_mismatch":
            message = f"expected {PATTERN_MEANINGS[problem['ctx']['pattern']]}"
        case _:
            message = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
