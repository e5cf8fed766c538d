// What the console reads of topics and records, as in /v1/openapi.json.

declare namespace Api {
  interface Topic {
    topic: string;
    internal: boolean;
    account?: string | null;
    partition_count: number;
    replicas: number;
    offline_partitions: number;
    records: number;
    retained_bytes: number;
    local_bytes: number;
    remote_bytes: number;
    compacted: boolean;
    retention_ms: number | null;
    retention_bytes: number | null;
  }

  interface TopicDetail extends Topic {
    partitions: Partition[];
    settings: Setting[] | null;
  }

  interface Partition {
    partition: number;
    /** -1 while it has none. */
    leader: number;
    replicas: number[];
    in_sync: number[];
    start_offset: number | null;
    local_start_offset: number | null;
    end_offset: number | null;
    local_bytes: number;
    remote_bytes: number;
    pending_bytes: number;
    pending_ms: number | null;
    state: string;
    reason: string;
  }

  interface Setting {
    key: string;
    spelled: string;
    own: boolean;
    doc: string;
  }

  interface Altered {
    begins_compaction: boolean;
    removes: { bytes: number; records: number; unread: { group: string; records: number }[] };
  }

  type Data = string | { base64: string } | null;

  interface LogRecord {
    partition: number;
    offset: number;
    timestamp: string;
    key: Data;
    value: Data;
    headers: { key: string; value: Data }[];
    bytes: number;
    omitted: boolean;
  }

  interface Gap {
    partition: number;
    start_offset: number;
    end_offset: number;
  }

  interface Page {
    records: LogRecord[];
    gaps: Gap[];
    cursor: string;
    more: boolean;
  }
}
