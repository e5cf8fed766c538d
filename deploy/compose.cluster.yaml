# Three brokers and etcd, with the rest of compose.yaml, for one machine and without logins:
#
#   docker compose --file deploy/compose.cluster.yaml up --build --detach
name: tierlog-cluster

x-broker: &broker
  extends: {file: compose.yaml, service: tierlog}
  depends_on:
    bucket: {condition: service_completed_successfully}
    etcd: {condition: service_healthy}

x-settings: &settings
  TIERLOG_ETCD_ENDPOINTS: http://etcd:2379
  TIERLOG_DEFAULT_REPLICATION_FACTOR: 3
  TIERLOG_MIN_INSYNC_REPLICAS: 2

services:
  # Brokers find each other on port 9645 of the host that their first listener advertises.
  tierlog-1:
    <<: *broker
    environment:
      <<: *settings
      TIERLOG_NODE_ID: 1
      TIERLOG_ADVERTISED_LISTENERS: INSIDE://tierlog-1:19092,OUTSIDE://127.0.0.1:9092
    ports: !override ["127.0.0.1:9092:9092", "127.0.0.1:9644:9644"]
    volumes: ["tierlog-1:/var/lib/tierlog"]

  tierlog-2:
    <<: *broker
    environment:
      <<: *settings
      TIERLOG_NODE_ID: 2
      TIERLOG_ADVERTISED_LISTENERS: INSIDE://tierlog-2:19092,OUTSIDE://127.0.0.1:9192
    ports: !override ["127.0.0.1:9192:9092", "127.0.0.1:9744:9644"]
    volumes: ["tierlog-2:/var/lib/tierlog"]

  tierlog-3:
    <<: *broker
    environment:
      <<: *settings
      TIERLOG_NODE_ID: 3
      TIERLOG_ADVERTISED_LISTENERS: INSIDE://tierlog-3:19092,OUTSIDE://127.0.0.1:9292
    ports: !override ["127.0.0.1:9292:9092", "127.0.0.1:9844:9644"]
    volumes: ["tierlog-3:/var/lib/tierlog"]

  # One member is enough for one machine. Across machines, run three.
  etcd:
    image: quay.io/coreos/etcd:v3.5.21
    entrypoint: [etcd]
    command:
      - --data-dir=/var/lib/etcd
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
      - --listen-peer-urls=http://127.0.0.1:2380
    volumes: ["etcd:/var/lib/etcd"]
    healthcheck:
      test: [CMD, etcdctl, endpoint, health]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  seaweedfs:
    extends: {file: compose.yaml, service: seaweedfs}

  bucket:
    extends: {file: compose.yaml, service: bucket}

  prometheus:
    extends: {file: compose.yaml, service: prometheus}
    command: [--config.file=/etc/prometheus/prometheus.cluster.yaml, --storage.tsdb.path=/prometheus]

  grafana:
    extends: {file: compose.yaml, service: grafana}

volumes:
  tierlog-1:
  tierlog-2:
  tierlog-3:
  etcd:
  seaweedfs:
  prometheus:
