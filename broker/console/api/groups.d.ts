// What the console reads of groups, as in /v1/openapi.json.

declare namespace Api {
  type Trend = "caught_up" | "keeping_up" | "draining" | "measuring" | "falling_behind" | "stalled";

  interface Group {
    group: string;
    type: string;
    state: string;
    topics: string[];
    member_count: number;
    idle_members: number;
    lag: number;
    behind_ms: number;
    arrival_per_second: number | null;
    consumption_per_second: number | null;
    trend: Trend;
    drain_ms: number | null;
    loss_in_ms: number | null;
    headroom_ms: number | null;
    over_threshold: boolean;
    near_loss: boolean;
    missed: number;
  }

  interface GroupDetail extends Group {
    advice: string[];
    members: Member[];
    partitions: PartitionLag[];
    losses: Loss[];
  }

  interface Member {
    member: string;
    instance?: string | null;
    client_id: string;
    host: string;
    partition_count: number | null;
  }

  interface PartitionLag {
    topic: string;
    partition: number;
    member: string | null;
    committed: number | null;
    end_offset: number;
    lag: number | null;
    behind_ms: number | null;
  }

  interface Loss extends Gap {
    time: string;
    cause: "removed" | "skipped";
    topic: string;
  }

  interface Move {
    topic: string;
    partition: number;
    from: number | null;
    to: number;
    lag: number;
  }
}
