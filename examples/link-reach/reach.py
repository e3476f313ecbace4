"""Ranks the links of one dropped file by reach, and stores the ranking in the file's bucket.

Needs boto3, confluent-kafka and duckdb. The S3 credentials and endpoint come from the usual AWS settings.
"""

import argparse
import json
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import boto3
import duckdb
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition

RANKING = """
    SELECT link, sum(followers)::BIGINT AS reach, count(DISTINCT post) AS posts,
           list(DISTINCT user ORDER BY user) AS users
    FROM read_json($messages, format = 'newline_delimited',
                   columns = {post: 'VARCHAR', user: 'VARCHAR', followers: 'BIGINT', link: 'VARCHAR'})
    GROUP BY link
    ORDER BY reach DESC, link
"""


def read(consumer, topic, partitions):
    """The partitions' committed messages, from their start and without end."""
    consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in partitions])
    while True:
        if (message := consumer.poll(1)) is None:
            continue
        if message.error():
            raise KafkaException(message.error())
        yield message


def wait_for_receipt(consumer, topic, source):
    partitions = consumer.list_topics(topic, timeout=30).topics[topic].partitions
    if not partitions:
        sys.exit(f"there is no topic {topic}")
    receipts = (json.loads(message.value()) for message in read(consumer, topic, partitions))
    return next(r for r in receipts if r["source"] == source and not r["repeat_of"])


def messages_of(consumer, receipt):
    """The receipt is committed with the file's last messages, and says where they end."""
    ends = {int(partition): end for partition, end in receipt["end_offsets"].items()}
    messages = read(consumer, receipt["topic"], list(ends))
    while ends:
        message = next(messages)
        if (
            dict(message.headers() or ())
            .get("jsondrop.id", b"")
            .startswith(f"{receipt['file_id']}:".encode())
        ):
            yield message.value()
        if message.offset() + 1 >= ends.get(message.partition(), 0):
            ends.pop(message.partition(), None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="where the file was dropped: s3://bucket/inbox/link-reach/input.jsonl")
    parser.add_argument("--bootstrap-servers", default="127.0.0.1:9092")
    parser.add_argument("--receipts", default="jsondrop.receipts", help="the receipts topic")
    options = parser.parse_args()
    settings = {
        "bootstrap.servers": options.bootstrap_servers,
        "group.id": "link-reach",
        "enable.auto.commit": False,
        "isolation.level": "read_committed",
    }
    with closing(Consumer(settings)) as consumer, TemporaryDirectory() as folder:
        receipt = wait_for_receipt(consumer, options.receipts, options.source)
        if receipt["outcome"] == "rejected":
            sys.exit(f"the file was rejected: {receipt['errors'][0]['message']}")
        messages, ranking = Path(folder, "messages.jsonl"), Path(folder, "ranking.jsonl")
        with messages.open("wb") as file:
            file.writelines(value + b"\n" for value in messages_of(consumer, receipt))
        duckdb.execute(
            f"COPY ({RANKING}) TO $ranking (FORMAT json)",
            {"messages": str(messages), "ranking": str(ranking)},
        )
        bucket, key = options.source.split("/")[2], f"reach/{receipt['file_id']}.jsonl"
        boto3.client("s3").upload_file(str(ranking), bucket, key)
    print(f"s3://{bucket}/{key}")


if __name__ == "__main__":
    main()
