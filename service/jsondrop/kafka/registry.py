"""A schema registry, through Confluent's REST API."""

import base64
import re
from collections.abc import Iterable
from http import HTTPStatus
from typing import Annotated, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Meta, Struct, structs

from jsondrop.config import MiB, RegistrySettings, Tls
from jsondrop.kafka.auth.endpoint import Endpoint
from jsondrop.kafka.auth.tls import tls_context
from jsondrop.model import SchemaFormat, SubjectSchema, Unavailable, decoded_as

TIMEOUT_SECONDS = 10

_TYPES: dict[SchemaFormat, str] = {"avro": "AVRO", "json_schema": "JSON"}
_MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"
_LARGEST_ANSWER = 8 * MiB
_MOST_REFERENCES = 100
_SHOWN_CHARACTERS = 400
_ADVICE = {
    401: "check registry.username and registry.password",
    403: "check the rights of registry.username",
    409: "the schema is incompatible with the subject's earlier versions",
    422: "the registry takes the schema for invalid, or the subject is read-only",
    429: "the registry limits its requests; `schema: latest` asks before each file, and a schema file once",
}
_CONTEXT = re.compile(r":\.[^:]*:")

T = TypeVar("T")
_Id = Annotated[int, Meta(ge=0, lt=2**31)]


class _Rule(Struct):
    name: str | None = None
    kind: str | None = None
    mode: str | None = None
    disabled: bool | None = None


class _RuleSet(Struct, rename="camel"):
    domain_rules: list[_Rule] | None = None
    encoding_rules: list[_Rule] | None = None


class _Identified(Struct, rename="camel", kw_only=True):
    id: _Id
    rule_set: _RuleSet | None = None


class _Reference(Struct, frozen=True):
    name: str
    subject: str
    version: int


class _Schema(Struct, rename="camel", kw_only=True):
    schema: Annotated[str, Meta(min_length=1)]
    schema_type: str | None = None
    references: list[_Reference] | None = None


class _Version(_Schema, kw_only=True):
    id: _Id
    rule_set: _RuleSet | None = None


class _Compatibility(Struct):
    is_compatible: bool
    messages: list[str] | None = None


class _Refusal(Struct):
    error_code: int
    message: str | None = None


class NotRegistered(Unavailable):
    """The registry has no such subject, version or schema."""


class Registry:
    """Each call raises Unavailable, with what to do about it."""

    def __init__(self, settings: RegistrySettings) -> None:
        """Raises ConfigError."""
        self.url = settings.url.rstrip("/")
        tls = settings.tls if isinstance(settings.tls, Tls) else Tls()
        context = tls_context(tls, "registry.tls") if self.url.startswith("https:") else None
        self._server = Endpoint(f"{self.url}/", "registry.url", context, settings.use_proxy, _LARGEST_ANSWER)
        self._headers = {"Accept": f"{_MEDIA_TYPE}, application/json", "Content-Type": _MEDIA_TYPE}
        if settings.password:
            pair = f"{settings.username}:{settings.password.get_secret_value()}"
            self._headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"

    async def ping(self) -> None:
        await self._ask("reach the registry", "schemas/types", list[str])

    async def complete(self, schema: SubjectSchema) -> SubjectSchema:
        """With its id, and for `latest` its text."""
        if schema.origin == "latest":
            doing = f"read the latest schema of {schema.subject}"
            found = await self._ask(doing, f"subjects/{_quoted(schema.subject)}/versions/latest", _Version)
            if (kind := found.schema_type or "AVRO") != _TYPES[schema.format]:
                raise Unavailable(
                    "registry", f"cannot {doing}: it is {kind[:20]}, but value.format is {schema.format}"
                )
            schema_id = _id_to_write(found, schema.subject)
            references = await self._references(found, schema.subject)
            return structs.replace(schema, id=schema_id, text=found.schema, references=references)
        try:
            # First, since a user who may only read is refused even a schema that is there.
            return structs.replace(schema, id=await self.look_up(schema))
        except NotRegistered:
            if schema.origin == "look_up":
                cause = f"{schema.subject} has no such schema; register it, or remove `register: false`"
                raise NotRegistered("registry", cause) from None
        path = f"subjects/{_quoted(schema.subject)}/versions"
        added = await self._ask(f"register the schema of {schema.subject}", path, _Identified, schema)
        return structs.replace(schema, id=_id_to_write(added, schema.subject))

    async def look_up(self, schema: SubjectSchema) -> int:
        doing = f"look up the schema of {schema.subject}"
        found = await self._ask(doing, f"subjects/{_quoted(schema.subject)}", _Identified, schema)
        return _id_to_write(found, schema.subject)

    async def incompatibility(self, schema: SubjectSchema) -> str | None:
        """Why it would be refused as the subject's next version, as far as the registry says."""
        path = f"compatibility/subjects/{_quoted(schema.subject)}/versions?verbose=true"
        try:
            answer = await self._ask(f"test the schema of {schema.subject}", path, _Compatibility, schema)
        except NotRegistered:
            return None
        reasons = "; ".join(answer.messages or ())[:_SHOWN_CHARACTERS] or "the registry gives no reason"
        return None if answer.is_compatible else reasons

    async def by_id(self, schema_id: int, subjects: Iterable[str] = ()) -> SubjectSchema:
        """Each context has ids of its own. It is that of the first of these subjects which names one."""
        subject = next(filter(_CONTEXT.match, subjects), "")
        path = f"schemas/ids/{schema_id}" + (subject and f"?subject={_quoted(subject)}")
        found = await self._ask(doing := f"read schema {schema_id}", path, _Schema)
        for name, kind in _TYPES.items():
            if kind == (found.schema_type or "AVRO"):
                return SubjectSchema(
                    name, "", found.schema, "look_up", schema_id, await self._references(found, subject)
                )
        raise Unavailable("registry", f"cannot {doing}: it is neither Avro nor JSON Schema")

    async def _references(self, root: _Schema, root_subject: str) -> tuple[tuple[str, str], ...]:
        texts: dict[str, str] = {}
        seen: set[str] = set()

        async def add(schema: _Schema, parent: str) -> None:
            for reference in schema.references or ():
                if reference.name not in seen:
                    seen.add(reference.name)
                    if len(seen) > _MOST_REFERENCES:
                        raise Unavailable("registry", f"a schema has over {_MOST_REFERENCES} references")
                    subject = _beside(parent, reference.subject)
                    path = f"subjects/{_quoted(subject)}/versions/{reference.version}"
                    found = await self._ask(f"read the reference {reference.name}", path, _Schema)
                    await add(found, subject)
                    texts[reference.name] = found.schema

        await add(root, root_subject)
        return tuple(texts.items())

    async def _ask(self, doing: str, path: str, answer: type[T], schema: SubjectSchema | None = None) -> T:
        failed = f"cannot {doing} at {self.url}"
        sent = schema and msgspec.json.encode({"schema": schema.text, "schemaType": _TYPES[schema.format]})
        try:
            status, body = await self._server.request(path, self._headers, sent, TIMEOUT_SECONDS)
        except OSError as error:
            # A server that misses a client certificate may just hang up.
            advice = "; check registry.url and registry.tls" if self._server.tls else ""
            raise Unavailable("registry", f"{failed}: {error}{advice}") from None
        if status == HTTPStatus.OK:
            if (found := decoded_as(answer, body)) is None:
                raise Unavailable("registry", f"{failed}: the answer is not a registry's; check registry.url")
            return found
        refusal = decoded_as(_Refusal, body)
        hint = _ADVICE.get(status) or (status < 500 and not refusal and "check registry.url")
        # A refusal of the credentials may repeat them.
        said = refusal and status not in (401, 403) and (refusal.message or "")[:_SHOWN_CHARACTERS]
        message = f"{failed}: HTTP {status}" + "".join(f"; {part}" for part in (hint, said) if part)
        raise (NotRegistered if refusal and status == 404 else Unavailable)("registry", message)


def _id_to_write(found: _Identified | _Version, subject: str) -> int:
    """Raises Unavailable for a rule that Confluent's serializers would apply, as to encrypt a field."""
    rules = found.rule_set or _RuleSet()
    for rule in (*(rules.domain_rules or ()), *(rules.encoding_rules or ())):
        if rule.kind != "CONDITION" and rule.mode != "READ" and not rule.disabled:
            name = repr((rule.name or "")[:_SHOWN_CHARACTERS])
            cause = f"its rule {name} encrypts or changes messages, which jsondrop cannot do"
            raise Unavailable("registry", f"cannot write to {subject}: {cause}; set another value.subject")
    return found.id


def _beside(parent: str, subject: str) -> str:
    """A reference that names no context is in that of the schema which has it."""
    context = _CONTEXT.match(parent)
    return context[0] + subject if context and not _CONTEXT.match(subject) else subject


def _quoted(subject: str) -> str:
    return quote(subject, safe="")
