# The config of deploy/compose.yaml.
storage:
  bucket: landing
  endpoint_url: http://s3:8333

kafka:
  bootstrap_servers: kafka:19092

events:
  # SeaweedFS sends no notifications.
  sweep: {every: 2s}

feeds:
  orders: {}
  sensors: {partial_load: true}
