"""botocore's descriptions of the services, in a fifth of the memory that it gives them."""

import gzip
import re
import sys
from pathlib import Path
from typing import Any

import msgspec
from botocore.loaders import JSONFileLoader
from msgspec import Raw

# Those that jsondrop calls, and those that botocore may ask for credentials.
_SERVICES = ("s3", "sqs", "sts", "portal.sso", "oidc", "signin")
# Of over a hundred. botocore itself calls HeadBucket and CreateSession.
S3_OPERATIONS = re.compile(
    r"(Get|Put)Object(Tagging|Annotation)?|(Head|Copy|Delete)Object|ListObject(sV2|Versions)|"
    r"(Create|Complete|Abort)MultipartUpload|UploadPart(Copy)?|"
    r"(Create|Head)Bucket|PutBucketNotificationConfiguration|CreateSession"
)
_SHAPE_NAMES = re.compile(rb'"shape":\s*"([^"]+)"').findall

_members = msgspec.json.Decoder(dict[str, Raw]).decode
_elements = msgspec.json.Decoder(list[Raw]).decode


class LeanModels(JSONFileLoader):
    """Plain dicts. What is left out is never built, since freed memory seldom goes back to the system."""

    def load_file(self, file_path: str) -> Any:
        if (plain := Path(f"{file_path}.json")).is_file():
            text = plain.read_bytes()
        elif (packed := Path(f"{file_path}.json.gz")).is_file():
            text = gzip.decompress(packed.read_bytes())
        else:
            return None
        if plain.name == "endpoints.json":
            return _endpoints(text)
        return _service(text) if plain.name == "service-2.json" else _lean(msgspec.json.decode(text))


def _endpoints(text: bytes) -> dict[str, Any]:
    """Less the hundreds of other services."""

    def partition(members: dict[str, Raw]) -> dict[str, Any]:
        services = _members(members.pop("services"))
        return _decoded(members) | {
            "services": _decoded({n: services[n] for n in _SERVICES if n in services})
        }

    whole = _members(text)
    partitions = [partition(_members(each)) for each in _elements(whole.pop("partitions"))]
    return _decoded(whole) | {"partitions": partitions}


def _service(text: bytes) -> dict[str, Any]:
    """Less the manual that is part of it, and what only the unused operations of S3 need."""
    whole = _members(text)
    operations, shapes = _members(whole.pop("operations")), _members(whole.pop("shapes"))
    rest = _decoded(whole)
    if rest["metadata"]["serviceId"] == "S3":
        operations = {name: raw for name, raw in operations.items() if S3_OPERATIONS.fullmatch(name)}
        shapes = _shapes_of(operations, shapes)
    return rest | {
        part: {name: _lean(msgspec.json.decode(raw)) for name, raw in members.items()}
        for part, members in (("operations", operations), ("shapes", shapes))
    }


def _shapes_of(operations: dict[str, Raw], shapes: dict[str, Raw]) -> dict[str, Raw]:
    found, left = {}, list(operations.values())
    while left:
        for name in map(bytes.decode, _SHAPE_NAMES(bytes(left.pop()))):
            if name not in found:
                found[name] = shapes[name]
                left.append(shapes[name])
    return found


def _decoded(members: dict[str, Raw]) -> dict[str, Any]:
    return {name: msgspec.json.decode(raw) for name, raw in members.items()}


def _lean(value: Any) -> Any:
    """Without its documentation, and with each of its many repeated words held once."""
    if isinstance(value, dict):
        for name, member in value.items():
            value[name] = "" if name == "documentation" and isinstance(member, str) else _lean(member)
    elif isinstance(value, list):
        value[:] = map(_lean, value)
    return sys.intern(value) if isinstance(value, str) else value
