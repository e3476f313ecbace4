"""One entry of `fields`: where its value comes from, and what it becomes."""

import json
from collections.abc import Iterable
from typing import Any

from msgspec import Raw

from jsondrop.config import FieldSpec
from jsondrop.jsontext import NULL, Fault, Lookup, Path, Value, render, shown
from jsondrop.model import ConfigError, FileWarning
from jsondrop.transform.fields.casts import compile_cast
from jsondrop.transform.scope import Scope


class Field:
    def __init__(self, name: str, spec: FieldSpec, setting: str, largest: int) -> None:
        """`largest` bounds an array of selected values, which may overlap. Raises ConfigError."""
        self.name = name
        self.path = Path.of("$" if spec.path is None else spec.path, f"{setting}.path")
        self.cast = compile_cast(spec, setting)
        self.required = spec.required
        self.default = _default(spec, setting)
        self.type = spec.type
        self.largest = largest
        self._has_default = spec.default is not None
        self._setting = setting
        self.only_moves = spec.expr is None and not (self.cast or self.required or self._has_default)

    @property
    def paths(self) -> list[Path]:
        """Where it looks."""
        return [self.path]

    @property
    def optional(self) -> list[Path]:
        """Those of them that may well find nothing."""
        return self.paths if self.default != b"null" else []

    def find(self, lookup: Lookup, scope: Scope) -> Any:
        return scope.find(self.path, lookup)

    def check(self) -> None:
        """Raises ConfigError for what a new config may not hold."""
        if self.path.keys is None and (self.required or self._has_default):
            option = "default" if self._has_default else "required"
            problem = f"{self.path.text} gives an array, which is never null; remove it, or select one value"
        elif self._has_default and self.default == b"null":
            option, problem = "default", f"blank text is null as type: {self.type}; remove it"
        elif self._has_default and self.required:
            option, problem = "required", "default replaces every null; remove one of the two"
        else:
            return
        raise ConfigError(f"{self._setting}.{option}: this does nothing, since {problem}")

    def finish(self, found: "Value | Iterable[Value] | None", scope: Scope) -> Value:
        """Takes what `find` gives. Raises Fault."""
        if self.path.keys is None:
            return self._array(found or (), scope)  # type: ignore[arg-type]
        if found is None or found == NULL:
            return Raw(self.finish_text(scope, b"null"))
        return Raw(self.finish_text(scope, render(found))) if self.cast else found  # type: ignore[arg-type,return-value]

    def finish_text(self, scope: Scope, text: bytes) -> bytes:
        """The same for the text of a lone value. Raises Fault."""
        result = self.converted(text, scope)
        if result != b"null":
            return result
        if self.required and self.default == b"null":
            state = "missing or null" if text == b"null" else "blank"
            raise Fault("required", f"the field {self.name} is required, but {self.path.text} is {state}")
        return self.default

    def converted(self, text: bytes, scope: Scope) -> bytes:
        """Only the cast. Raises Fault."""
        if not self.cast:
            return text
        try:
            result = self.cast.convert(text)
        except ValueError as error:
            raise Fault("type", f"the field {self.name} is no {self.type}: {shown(text)}; {error}") from None
        doubt = self.cast.doubt
        if doubt and b'"1973' > result > b'"1970' and self not in scope.memory and (why := doubt(text)):
            scope.memory[self] = FileWarning("odd_time", f"{self._setting}: {why}", self.path.text)
        return result

    def _array(self, values: Iterable[Value], scope: Scope) -> Raw:
        text = bytearray()
        for value in values:
            text += b"," + self.converted(render(value), scope)
            if len(text) > self.largest:
                raise Fault("too_large", f"the field {self.name} is larger than limits.max_message_bytes")
        return Raw(b"[%b]" % bytes(text[1:]))


def _default(spec: FieldSpec, setting: str) -> bytes:
    """Cast as the field's values are. It may also be spelled as the result, whatever the `format`."""
    if spec.default is None:
        return b"null"
    try:
        text = json.dumps(spec.default, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except ValueError:
        raise ConfigError(
            f"{setting}.default: put a number this large in quotes, with type: number"
        ) from None
    value = text.encode(errors="backslashreplace")
    problem = None
    for spelling in (spec, spec.model_copy(update={"format": None})):
        cast = compile_cast(spelling, setting)
        try:
            return cast.convert(value) if cast else value
        except ValueError as error:
            problem = problem or error
    raise ConfigError(f"{setting}.default: {shown(text)} is no {spec.type}; {problem}")
