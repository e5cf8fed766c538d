image:
  # Build deploy/Dockerfile and push it to a registry of yours.
  repository: tierlog
  # The chart's appVersion when empty.
  tag: ""
  pullSecrets: []

# 1, or 0 to stop the broker.
replicas: 1

bucket:
  # Such as s3://logs/prod. When empty, the bucket is a folder on the volume.
  url: ""
  # A Secret whose keys become variables, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  secret: ""

# Any broker setting, such as `log.retention.ms: 30d`. An unknown one stops the start.
settings: {}

# That of the listener on port 9092: PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.
protocol: PLAINTEXT

# A Secret whose keys become files in /etc/tierlog/secrets, for certificates and passwords.
filesSecret: ""

# Further variables, such as `AWS_REGION: eu-west-1`.
env: {}

# Whether an empty volume is filled from the bucket.
restore: false

volume:
  size: 20Gi
  # The cluster's default when empty.
  storageClass: ""

resources:
  requests:
    cpu: 500m
    memory: 1Gi

# For a cloud's workload identity, in place of bucket.secret.
serviceAccountName: ""
clusterDomain: cluster.local
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}
  # Fields of its endpoint, such as basicAuth and tlsConfig.
  endpoint:
    interval: 15s
