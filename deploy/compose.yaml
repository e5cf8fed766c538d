# Tierlog with an S3 server, Prometheus and Grafana, for one machine and without logins:
#
#   docker compose --file deploy/compose.yaml up --build --detach
name: tierlog

x-keys: &keys
  AWS_ACCESS_KEY_ID: tierlog
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:-tierlog-secret}

services:
  tierlog:
    build: {context: .., dockerfile: deploy/Dockerfile}
    environment:
      <<: *keys
      AWS_ENDPOINT_URL_S3: http://seaweedfs:8333
      AWS_ALLOW_HTTP: "true"
      TIERLOG_BUCKET_URL: s3://tierlog/logs
      TIERLOG_LISTENERS: INSIDE://:19092,OUTSIDE://:9092
      TIERLOG_ADVERTISED_LISTENERS: INSIDE://tierlog:19092,OUTSIDE://127.0.0.1:9092
      TIERLOG_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT
    ports: ["127.0.0.1:9092:9092", "127.0.0.1:9644:9644"]
    volumes: ["tierlog:/var/lib/tierlog"]
    depends_on:
      bucket: {condition: service_completed_successfully}
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 90s
    restart: unless-stopped

  seaweedfs:
    image: &seaweedfs chrislusf/seaweedfs:4.18
    entrypoint: [weed, server]
    command:
      - -s3
      - -dir=/data
      - -ip=seaweedfs
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
    environment: *keys
    volumes: ["seaweedfs:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://seaweedfs:8333/healthz"]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  bucket:
    image: *seaweedfs
    entrypoint: [sh, -c, "echo s3.bucket.create -name tierlog | weed shell -master=seaweedfs:9333"]
    depends_on:
      seaweedfs: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yaml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tierlog.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/tierlog.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/tierlog.yaml:ro
      - ./grafana/tierlog.json:/etc/grafana/dashboards/tierlog.json:ro
    restart: unless-stopped

volumes:
  tierlog:
  seaweedfs:
  prometheus:
