"""The typed settings, and how they are loaded."""

from jsondrop.config.deployment.kafka import Kafka, RegistrySettings, Sasl, Tls
from jsondrop.config.deployment.proxy import proxy_for
from jsondrop.config.deployment.service import SpoolSettings
from jsondrop.config.deployment.storage import Prefixes, Storage, is_object_uri, locate_object
from jsondrop.config.feed.feed import Feed
from jsondrop.config.feed.notices import Expect, NoticeEvent, Notify
from jsondrop.config.feed.output import LATEST, TimestampSettings
from jsondrop.config.feed.parser import ContextSource, ParserSettings, TableColumns
from jsondrop.config.feed.transform import MOST_DIGITS, Explode, FieldSpec, FieldType, Mask, ShapeSettings
from jsondrop.config.feed.verdict import Archive, ControlFile, Limits
from jsondrop.config.globs import expanded, glob_takes, is_never_data
from jsondrop.config.load.files import files_of
from jsondrop.config.load.loader import config_with_feed, load_config
from jsondrop.config.load.yaml_file import write_yaml
from jsondrop.config.secret import AS_GIVEN
from jsondrop.config.section import Section
from jsondrop.config.settings import FeedsConfig, OwnTopic, Settings, changes_outside_feeds
from jsondrop.config.sources import DEFAULT_SOURCE, QueueAccess, SourceConfig, source_of_uri
from jsondrop.config.suggestions import nearest
from jsondrop.config.units import GiB, KiB, MiB, parse_time_or_span
