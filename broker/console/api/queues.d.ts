// What the console reads of queues, as in /v1/openapi.json.

declare namespace Api {
  interface QueueFigures {
    depth: number;
    in_flight: number;
    oldest_age_ms: number;
    dead_letters: number;
    dead_letters_due: number;
    dropped: number;
    missed: number;
    trouble: string | null;
  }

  interface Queue extends QueueFigures {
    group: string;
    state: string;
    worker_count: number;
    topics: string[];
    attempts: number;
    dead_letter_topic: string | null;
  }

  interface QueueDetail extends Queue {
    partitions: QueuePartition[];
    workers: Member[];
    settings: Setting[] | null;
  }

  interface QueuePartition extends QueueFigures {
    topic: string;
    partition: number;
    start_offset: number | null;
    end_offset: number | null;
  }

  interface Redriven {
    revived: number;
    republished: number;
    lost: number;
    discarded: number;
    until: object[] | null;
    is_waiting: boolean;
  }
}
