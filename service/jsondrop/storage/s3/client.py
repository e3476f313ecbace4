"""How AWS clients are made, and how their failures are reported."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Literal
from urllib.parse import urlsplit

import aiohttp
from aiobotocore.config import AioConfig
from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError

from jsondrop.config import Storage
from jsondrop.storage.http import CONNECT_TIMEOUT_SECONDS, CONNECTIONS, READ_TIMEOUT_SECONDS, unreachable
from jsondrop.storage.s3.credentials import session_for
from jsondrop.storage.s3.internals.times import use_quick_times
from jsondrop.storage.s3.internals.transport import Transport
from jsondrop.storage.store import Refused

Service = Literal["s3", "sqs"]
Answer = Mapping[str, Any]

# Such as those of its VPC and FIPS endpoints.
_AWS_DOMAINS = (".amazonaws.com", ".amazonaws.com.cn", ".api.aws")


class aws_step:
    """Raises what fails inside as Refused or Unavailable."""

    def __init__(self, service: Service, doing: str) -> None:
        self._service, self._doing = service, doing

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if isinstance(error, ClientError):
            detail, meta = error.response.get("Error", {}), error.response.get("ResponseMetadata", {})
            code, status = detail.get("Code", ""), meta.get("HTTPStatusCode", 0)
            message = f"cannot {self._doing}: {code}: {detail.get('Message', '')}"
            raise Refused(self._service, message, status, code) from error
        if error and isinstance(error, (BotoCoreError, ResponseParserError, aiohttp.ClientError, OSError)):
            raise unreachable(self._service, self._doing, error) from error


@asynccontextmanager
async def aws_client(
    service: Service,
    endpoint_url: str | None,
    region: str | None,
    attempts: int = 1,
    *,
    acting_for: Storage | None = None,
    **tuning: Any,
) -> AsyncIterator[Any]:
    """`acting_for` is the source whose credentials it uses."""
    session = session_for(acting_for)
    use_quick_times(session)
    options: dict[str, Any] = {
        "http_session_cls": Transport,
        "max_pool_connections": CONNECTIONS,
        "connect_timeout": CONNECT_TIMEOUT_SECONDS,
        "parameter_validation": False,
        "read_timeout": READ_TIMEOUT_SECONDS,
        # Our own retries back off, hold no slot and show in the metrics.
        "retries": {"mode": "standard", "total_max_attempts": attempts},
        **tuning,
    }
    if endpoint_url and not (urlsplit(endpoint_url).hostname or "").endswith(_AWS_DOMAINS):
        # Other stores than AWS mishandle its newer checksums.
        options |= dict.fromkeys(
            ("request_checksum_calculation", "response_checksum_validation"), "when_required"
        )
    async with AsyncExitStack() as stack:
        with aws_step(service, f"set up the {service.upper()} client"):
            region = region or session.get_config_variable("region") or "us-east-1"
            client: Any = await stack.enter_async_context(
                session.create_client(
                    service, endpoint_url=endpoint_url, region_name=region, config=AioConfig(**options)
                )
            )
        yield client
