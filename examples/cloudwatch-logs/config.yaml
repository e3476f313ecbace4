# Firehose stores a subscription's batches back to back, each gzipped, and gzips the whole again if its
# own compression is on. None of that needs a setting; input.json is what is inside.
feeds:
  cloudwatch-logs:
    where: "@.messageType == 'DATA_MESSAGE'" # the others only test that the stream can be reached
    fields:
      group: logGroup
      stream: logStream
    explode:
      path: logEvents
      keep_empty: false
      fields:
        id: id
        at: {path: timestamp, type: timestamp, format: epoch_ms}
        message: message
    key: stream
