// What the console reads of usage, invoices and costs, as in /v1/openapi.json.

declare namespace Api {
  interface Use {
    retained_byte_ms: string;
    billable_byte_ms: string;
    bytes_in: number;
    bytes_out: number;
    queue_requests: number;
  }

  interface UsageRow extends Use {
    topic?: string | null;
    account?: string | null;
    from: string;
    to: string;
    provisional: boolean;
    local_byte_ms: string;
    remote_byte_ms: string;
  }

  interface Bill {
    month: string;
    status: "closed" | "preview" | "forecast";
    through: string;
    closed_at: string | null;
    unpriced: string[];
    invoices: Invoice[];
  }

  interface Invoice {
    id: string | null;
    account: string;
    issuer: string;
    currency: string;
    total: string;
    forecast: string | null;
    lines: Line[];
    topics: (Use & { topic: string })[];
    seal: { sha256: string } | null;
  }

  interface Line {
    description: string;
    amount: string;
    usage?: { quantity: string; unit: string; price: string } | null;
  }

  interface WhatIf {
    headline: string;
    findings: string[];
    commands: string[];
    saving: string;
    before: Outcome;
    after: Outcome;
  }

  interface Outcome {
    currency: string;
    monthly_cost: string;
    disk_peak_bytes: number;
    total: { lines: CostLine[] };
  }

  interface CostLine {
    item: string;
    class: string | null;
    title: string;
    quantity: string;
    unit: string;
    amount: string;
  }
}
