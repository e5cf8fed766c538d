image:
  # Build deploy/Dockerfile and push it to a registry of yours.
  repository: tierlog
  # The chart's appVersion when empty.
  tag: ""
  pullSecrets: []

# The number of brokers. More than 1 needs etcd.endpoints: see values.cluster.yaml.
replicas: 1

etcd:
  # Such as [https://etcd:2379]. With any, the brokers form a cluster, and each one's node.id is
  # its pod's ordinal. This cannot be turned on or off for a release that is installed.
  endpoints: []
  # The user to log in as, if any.
  user: ""
  # A Secret with the files below.
  secret: ""
  # Its key for that user's password.
  passwordKey: password
  # Its key for the authorities to trust, in PEM. The system's when empty.
  truststoreKey: ""
  # Its key for the private key and the certificate to show to etcd, in one PEM file.
  keystoreKey: ""

# These count only with etcd.endpoints.
cluster:
  # How long a broker serves before its pod is ready, and so before the next one may be stopped.
  catchUpSeconds: 30
  # Or OnDelete, to restart each pod yourself.
  updateStrategy: RollingUpdate
  # The node labels to spread pods over, and what to do with a pod that would make that uneven.
  spread:
    topology.kubernetes.io/zone: ScheduleAnyway
    kubernetes.io/hostname: DoNotSchedule

bucket:
  # Such as s3://logs/prod. When empty, the bucket is a folder on the volume, which a cluster cannot use.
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

# Whether an empty volume is filled from the bucket. It needs replicas: 1.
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
