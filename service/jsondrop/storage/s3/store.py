"""ObjectStore on S3."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import UTC
from functools import partial
from typing import Any

from msgspec.structs import replace

from jsondrop.config import Storage
from jsondrop.model import Listed, ObjectVersion, Superseded, Unavailable, replay_marks
from jsondrop.observe import note_retry
from jsondrop.storage.download import Download
from jsondrop.storage.http import PATIENT_ATTEMPTS, Retries
from jsondrop.storage.s3.bulk import Bulk
from jsondrop.storage.s3.client import Answer, aws_client, aws_step
from jsondrop.storage.s3.copy import Copy
from jsondrop.storage.s3.download import S3Download
from jsondrop.storage.s3.internals.listing import parse_objects
from jsondrop.storage.s3.internals.shortcut import R2_IF_FREE, Shortcut
from jsondrop.storage.s3.internals.transport import NeverResending, Transport
from jsondrop.storage.s3.multipart import PART_BYTES, etag_in, write_object
from jsondrop.storage.store import (
    PROBE_PREFIX,
    WRONG_ETAG,
    Look,
    MoveSteps,
    ObjectStore,
    Refused,
    Taken,
    Write,
    suppress_refusal,
)

# Versions are listed newest first, and the one that was deleted is among the first few.
LISTED_VERSIONS = 50
R2_HOST = ".r2.cloudflarestorage.com"

_GONE = ("NoSuchKey", "NoSuchVersion", "PreconditionFailed")

log = logging.getLogger(__name__)


class S3Store(ObjectStore):
    def __init__(self, settings: Storage, client: Any) -> None:
        super().__init__(settings)
        self.client = client
        self._spares_newer: bool | None = None

    async def call(self, doing: str, method: str, **request: Any) -> Answer:
        with aws_step("s3", doing):
            answer: Answer = await getattr(self.client, method)(Bucket=self.name, **request)
        return answer

    async def ping(self, prefix: str = "") -> None:
        doing = f"list {self.uri(prefix)}" if prefix else f"reach the bucket {self.name}"
        await self.call(doing, "list_objects_v2", MaxKeys=1, Prefix=prefix or self._inbox)

    async def pages(self, prefix: str, after: str = "") -> AsyncIterator[list[Listed]]:
        request = {"Prefix": prefix} | ({"StartAfter": after} if after else {})
        while True:
            page = await self._page(request)
            yield [
                Listed(o["LastModified"], o["Key"], o["ETag"], o["Size"]) for o in page.get("Contents", ())
            ]
            if not page.get("IsTruncated"):
                return
            request = {"Prefix": prefix, "ContinuationToken": page["NextContinuationToken"]}

    async def _page(self, request: dict[str, str]) -> Answer:
        """A later page is tried again here: begun anew after each failure, a long listing may never end."""
        ask = partial(self.call, f"list {self.uri(request['Prefix'])}", "list_objects_v2", **request)
        for attempt in range(1, PATIENT_ATTEMPTS) if "ContinuationToken" in request else ():
            try:
                return await ask()
            except Unavailable as error:
                note_retry(error)
                await asyncio.sleep(0.2 * attempt**2)
        return await ask()

    async def head(self, key: str) -> ObjectVersion | None:
        return _version_in(answer, key) if (answer := await self._head(key)) else None

    async def metadata(self, key: str) -> dict[str, str] | None:
        return _metadata_in(answer) if (answer := await self._head(key)) else None

    async def download(self, what: str | ObjectVersion, end: int | None = None) -> Download:
        if isinstance(what, ObjectVersion):
            return S3Download(self._get, what, end, {})
        answer = await self._get(what)
        return S3Download(self._get, _version_in(answer, what), end, answer)

    async def _write(self, write: Write) -> None:
        with suppress_refusal("PreconditionFailed"), aws_step("s3", doing := f"write {write.key}"):
            etag_in(await write_object(self.client, self.name, write), doing)
            return
        raise Taken

    async def copy(self, version: ObjectVersion, target: str, *, if_match: bool = True) -> None:
        pinned = if_match and not version.version_id
        try:
            await Copy(self.client, self.name, version, target, pinned).run()
        except Refused as error:
            # Stores disagree on the code for a failed condition and a missing source, so look.
            if error.status not in (400, 404, 412):
                raise
            if await self.head(target):
                raise Taken from error
            await self._require(version)
            if not (pinned and error.status == 412):
                raise
            # SeaweedFS compares with another ETag than it shows, for some multipart uploads.
            await self.copy(version, target, if_match=False)

    async def copy_back(
        self, version: ObjectVersion, target: str, more_metadata: Mapping[str, str], last_look: Look
    ) -> None:
        async def look_at_both() -> None:
            # Stores disagree on a condition on the source, so a look stands for it.
            await self._require(version)
            await last_look()

        content = await self.read(version, version.size) if version.size <= PART_BYTES else None
        copy = Copy(self.client, self.name, version, target, pinned=False)
        try:
            await copy.rewrite(more_metadata, content, look_at_both)
        except Refused as error:
            if error.status not in (404, 409, 412):
                raise
            await self._require(version)
            raise Taken from error

    async def delete(self, what: str | ObjectVersion) -> bool:
        # By key: to delete a version would make the one before it current again.
        key, condition = (what, {}) if isinstance(what, str) else (what.key, {"IfMatch": what.etag})
        with suppress_refusal(*_GONE):
            await self.call(f"delete {key}", "delete_object", Key=key, **condition)
            return True
        return False

    def in_bulk(self, probe_folder: str) -> MoveSteps:
        return Bulk(self, self.client, probe_folder) if isinstance(self.client, Shortcut) else self

    async def undelete_newer(self, deleted: ObjectVersion, last_look: Look) -> bool:
        if marker := deleted.version_id and await self._marker_over_newer(deleted):
            await last_look()
            doing = f"remove the delete marker of {deleted.key}"
            await self.call(doing, "delete_object", Key=deleted.key, VersionId=marker)
        return bool(marker)

    async def _marker_over_newer(self, deleted: ObjectVersion) -> str | None:
        key = deleted.key
        try:
            if self._spares_newer is None:
                # This writes no probe: on an empty key, only a store that ignores If-Match succeeds.
                nothing = replace(deleted, key=f"{self._inbox}{PROBE_PREFIX}delete", etag=WRONG_ETAG)
                self._spares_newer = not await self.delete(nothing)
            if self._spares_newer:
                return None
            doing = f"list the versions of {key}"
            listing = await self.call(doing, "list_object_versions", Prefix=key, MaxKeys=LISTED_VERSIONS)
        except Refused as error:
            if error.status not in (403, 501):
                raise
            log.warning("cannot tell whether a delete hid a newer upload", extra={"error": str(error)})
            return None
        uploads = [v["VersionId"] for v in listing.get("Versions", ()) if v["Key"] == key]
        markers = (
            m["VersionId"] for m in listing.get("DeleteMarkers", ()) if m["Key"] == key and m["IsLatest"]
        )
        return next(markers, None) if deleted.version_id in uploads[1:] else None

    async def _require(self, version: ObjectVersion) -> None:
        if not await self.still_holds(version):
            raise Superseded

    async def _head(self, key: str) -> Answer | None:
        with suppress_refusal(404, key=key):
            return await self.call(f"look at {key}", "head_object", Key=key)
        return None

    async def _get(self, key: str, **options: str) -> Answer:
        try:
            return await self.call(f"download {key}", "get_object", Key=key, **options)
        except Refused as error:
            if error.code in _GONE or error.status == 416 or error.is_for_length_of(key):
                raise Superseded from error
            if error.code == "InvalidObjectState":
                raise Unavailable(
                    "s3", f"cannot download {key}: it is in cold storage; restore it"
                ) from error
            raise


def _metadata_in(answer: Answer) -> dict[str, str]:
    return {name.lower(): value for name, value in answer.get("Metadata", {}).items()}


def _version_in(answer: Answer, key: str) -> ObjectVersion:
    """From the answer to a HEAD, or to a GET of the whole object."""
    size, headers = answer.get("ContentLength"), answer["ResponseMetadata"]["HTTPHeaders"]
    if size is None and "content-encoding" in headers:  # GCS sends large gzip objects in chunks
        size = headers.get("x-goog-stored-content-length")
    if size is None:
        raise Unavailable("s3", f"cannot read {key} as it is stored: upload it without a Content-Encoding")
    version_id = answer.get("VersionId")
    return ObjectVersion(
        key=key,
        etag=answer["ETag"],
        size=int(size),
        modified=answer["LastModified"].astimezone(UTC),
        version_id=None if version_id == "null" else version_id or None,
        storage_class=answer.get("StorageClass"),
        encryption=answer.get("ServerSideEncryption"),
        kms_key_id=answer.get("SSEKMSKeyId"),
        **replay_marks(_metadata_in(answer)),
    )


def _spell_for_r2(params: dict[str, Any], **_: Any) -> None:
    """R2 has a header of its own for a condition on a copy's target."""
    if condition := params["headers"].get("If-None-Match"):
        params["headers"][R2_IF_FREE] = condition


@asynccontextmanager
async def open_s3(settings: Storage, retries: Retries) -> AsyncIterator[ObjectStore]:
    attempts = PATIENT_ATTEMPTS if retries == "patient" else 1
    session = NeverResending if retries == "never" else Transport
    async with aws_client(
        "s3", settings.endpoint_url, settings.region, attempts, acting_for=settings, http_session_cls=session
    ) as client:
        # With the star it comes before botocore's search for an error, which would parse the page as well.
        client.meta.events.register_first("before-parse.*.ListObjectsV2", parse_objects)
        if R2_HOST in (settings.endpoint_url or ""):
            client.meta.events.register("before-call.s3.CopyObject", _spell_for_r2)
        yield S3Store(settings, Shortcut(client) if retries == "by_caller" else client)
