apiVersion: v2
name: tierlog
description: A Kafka-compatible log broker that tiers to object storage and meters retention
version: 0.1.0
appVersion: 0.1.0
