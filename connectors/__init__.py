"""The outside world: Kafka, files, grid models and model folders."""
