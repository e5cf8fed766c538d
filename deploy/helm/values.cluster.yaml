# Three brokers on an etcd that you run. Copy this, and put your own names in.
replicas: 3

bucket:
  url: s3://logs/prod
  secret: bucket-keys

etcd:
  endpoints:
    - https://etcd-0.etcd.etcd.svc:2379
    - https://etcd-1.etcd.etcd.svc:2379
    - https://etcd-2.etcd.etcd.svc:2379
  user: tierlog
  secret: etcd-login
  truststoreKey: ca.crt

settings:
  default.replication.factor: 3
  min.insync.replicas: 2
  cluster.tls.enable: true
