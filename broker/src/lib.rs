//! A Kafka-compatible log broker that tiers to object storage and meters retention.
