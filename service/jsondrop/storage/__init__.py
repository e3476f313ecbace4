"""ObjectStore, and the stores behind it."""

from jsondrop.storage.download import CHUNK_BYTES, Download
from jsondrop.storage.internals.tls import drop_root_certificates
from jsondrop.storage.providers import check_store, open_azure_queue, open_store
from jsondrop.storage.queue import Queue
from jsondrop.storage.s3.provision import create_notifying_bucket
from jsondrop.storage.s3.queue import open_queue
from jsondrop.storage.scratch import ScratchDatabase
from jsondrop.storage.store import (
    MAX_KEY_BYTES,
    MAX_NAME_BYTES,
    MoveSteps,
    ObjectStore,
    Refused,
    Taken,
    suppress_refusal,
)
