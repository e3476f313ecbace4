"""Drop JSON files into an S3 bucket; their records reach Kafka exactly once."""
