"""The requests that every file takes, at a fifth of the S3 client's CPU time.

For each request botocore works out the endpoint and the signing rules anew, through dozens of handlers.
Here it does so for the first request of a kind. The later ones take the Route that it found, and are written
and read by tables from its model. The client's events for a call do not fire.
"""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple
from xml.etree import ElementTree

from aiobotocore.httpchecksum import handle_checksum_body
from botocore.awsrequest import HeadersDict
from botocore.exceptions import ClientError
from botocore.handlers import handle_copy_source_param
from botocore.parsers import RestXMLParser

from jsondrop.storage.s3.internals.connections import Response
from jsondrop.storage.s3.internals.route import Route
from jsondrop.storage.s3.internals.times import parse_time

_METHODS = {
    "GetObject": "get_object",
    "HeadObject": "head_object",
    "CopyObject": "copy_object",
    "DeleteObject": "delete_object",
}

# Any other status may mean that the bucket is in another region, which only the client can follow.
_ON_COURSE = (200, 204, 206, 404, 412)
R2_IF_FREE = "cf-copy-destination-if-none-match"
# The client adds them, and no argument.
_STANDING = ("x-amz-checksum-mode", R2_IF_FREE)
_METADATA = "x-amz-meta-"
_is_metadata = re.compile(_METADATA).match
_READERS: dict[str, Callable[[str], Any]] = {
    "string": str,
    "integer": int,
    "long": int,
    "boolean": "true".__eq__,
    "timestamp": parse_time,
}


class _Operation:
    """Its arguments must be text."""

    def __init__(
        self, model: Any, route: Route, context: Mapping[str, Any], standing: dict[str, str]
    ) -> None:
        self.model = model
        self.route = route
        self.context = context
        self._method = model.http["method"]
        self._standing = standing
        self._arguments = {name: shape.serialization for name, shape in model.input_shape.members.items()}
        self._results = {
            shape.serialization["name"].lower(): (name, _READERS[shape.type_name])
            for name, shape in model.output_shape.members.items()
            if shape.serialization.get("location") == "header"
        }

    async def send(self, arguments: dict[str, Any]) -> Response:
        if "CopySource" in arguments:
            handle_copy_source_param(arguments)
        query, headers = {}, self._standing.copy()
        for name, value in arguments.items():
            place = self._arguments[name]
            if place["location"] == "querystring":
                query[place["name"]] = value
            elif place["location"] != "uri":
                headers[place["name"].lower()] = value
        return await self.route.send(self._method, arguments["Key"], query, headers)

    def read(self, status: int, headers: dict[str, str], body: Any) -> dict[str, Any] | None:
        """None unless it is plainly a success."""
        if status >= 300 or "expires" in headers:
            return None
        answer: dict[str, Any] = {"ResponseMetadata": {"HTTPStatusCode": status, "HTTPHeaders": headers}}
        for header in self._results.keys() & headers.keys():
            name, read = self._results[header]
            answer[name] = read(headers[header])
        metadata = {name.removeprefix(_METADATA): headers[name] for name in filter(_is_metadata, headers)}
        match self.model.name:
            case "GetObject":
                answer["Body"], answer["Metadata"] = body, metadata
            case "HeadObject":
                answer["Metadata"] = metadata
            case "CopyObject" if etag := _etag_of_copy(body):
                answer["CopyObjectResult"] = {"ETag": etag}
            case _ if body:
                return None
        return answer


class Shortcut:
    """Stands in for a client that serves one bucket and makes one attempt at each request."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._operations: dict[str, _Operation] = {}
        self._parser = RestXMLParser(timestamp_parser=parse_time)
        for operation, method in _METHODS.items():
            setattr(self, method, partial(self._call, operation))
            client.meta.events.register(f"before-send.s3.{operation}", _note_headers)
            client.meta.events.register(f"needs-retry.s3.{operation}", self._note_route)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    @property
    def route(self) -> Route | None:
        return next((operation.route for operation in self._operations.values()), None)

    async def _call(self, name: str, **arguments: Any) -> Mapping[str, Any]:
        if not (operation := self._operations.get(name)):
            return await getattr(self._client, _METHODS[name])(**arguments)  # type: ignore[no-any-return]
        response = await operation.send(arguments)
        status, headers, model = response.status, response.headers, operation.model
        raw: dict[str, Any] = {"status_code": status, "headers": headers, "context": {}}
        if status < 300 and model.has_streaming_output:
            raw["body"] = response
            await handle_checksum_body(_Streamed(response), raw, operation.context, model)  # type: ignore[arg-type]
        else:
            raw["body"] = await response.read()
        return operation.read(status, headers, raw["body"]) or await self._parse(model, raw)

    async def _parse(self, model: Any, raw: dict[str, Any]) -> Mapping[str, Any]:
        raw["headers"], extras = HeadersDict(raw["headers"]), dict[str, Any]()
        # These handlers find an error under status 200, and set aside an `Expires` that is no date.
        await self._client.meta.events.emit(
            f"before-parse.s3.{model.name}",
            operation_model=model,
            response_dict=raw,
            customized_response_dict=extras,
        )
        answer = {**self._parser.parse(raw, model.output_shape), **extras}
        if raw["status_code"] not in _ON_COURSE:
            self._operations.pop(model.name, None)
        if raw["status_code"] >= 300:
            raise ClientError(answer, model.name)  # type: ignore[arg-type]
        return answer

    def _note_route(self, response: Any, operation: Any, endpoint: Any, request_dict: Any, **_: Any) -> None:
        if response and response[0].status_code in _ON_COURSE and operation.name not in self._operations:
            url = request_dict["url"].partition("?")[0].removesuffix(request_dict["url_path"])
            context, credentials = request_dict["context"], self._client._get_credentials()
            if route := Route.of(url, sent := context["sent"], credentials, endpoint.http_session):
                standing = {name: text for name, text in sent.items() if name in _STANDING}
                self._operations[operation.name] = _Operation(operation, route, context, standing)


class _Streamed(NamedTuple):
    """All that the client's checksum needs of a response."""

    raw: Response


def _note_headers(request: Any, **_: Any) -> None:
    request.context["sent"] = {
        name: text.decode() if isinstance(text, bytes) else text for name, text in request.headers.items()
    }


def _etag_of_copy(body: bytes) -> str | None:
    try:
        result = ElementTree.fromstring(body)
    except ElementTree.ParseError:
        return None
    space = result.tag.removesuffix("CopyObjectResult")
    return result.findtext(f"{space}ETag") if space != result.tag else None
