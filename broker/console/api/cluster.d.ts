// What the console reads of the cluster and its audit trail, as in /v1/openapi.json.

declare namespace Api {
  interface Cluster {
    bucket: string;
    demo: boolean;
    time: string;
    brokers: Broker[];
    controller: number | null;
    offline_partitions: number;
    under_replicated_partitions: number;
    moving_partitions: number;
    topics: number;
    partitions: number;
    groups: number;
    retained_bytes: number;
    local_bytes: number;
    remote_bytes: number;
    warnings: Warning[];
  }

  interface Broker {
    node: number;
    state: string;
    draining: boolean;
    leaders: number;
    replicas: number;
    rack: string | null;
    version: string;
    listeners: string[];
    uptime_ms: number;
    connections: number;
    disk_used_bytes: number;
    disk_budget_bytes: number;
    produced_bytes: number;
    fetched_bytes: number;
  }

  interface Warning {
    area: string;
    message: string;
    command: string;
  }

  interface AuditEvent {
    id: string;
    type: string;
    subject: string;
    time: string;
    data: { who?: { principal: string }; [key: string]: unknown };
  }
}
