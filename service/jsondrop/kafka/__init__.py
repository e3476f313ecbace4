"""The only room that knows aiokafka. Whatever goes wrong in it is raised as Unavailable."""

from jsondrop.kafka.auth.tls import tls_context
from jsondrop.kafka.connection import Cluster
from jsondrop.kafka.creation import Configs
from jsondrop.kafka.group import Member, Term, hosts_in_group, join_group
from jsondrop.kafka.probe import ClusterProbe
from jsondrop.kafka.producer.batches import Batcher, SealedBatch
from jsondrop.kafka.producer.manifest import MANIFEST_KEY
from jsondrop.kafka.producer.sender import Outgoing, Sender
from jsondrop.kafka.producer.transactions import Position, Transaction, TransactionalProducer
from jsondrop.kafka.reader import RUN_RECORDS, Offsets, Record, TopicReader, receipts_in
from jsondrop.kafka.registry import NotRegistered, Registry
from jsondrop.kafka.topics import WEAK_TOPIC_ADVICE, TopicFacts, Topics, partition_of, partitions_of
from jsondrop.kafka.torn import WHY_READ, Part, find_torn
