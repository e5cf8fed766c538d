// What each topic or account used over a range of time.

import { apiUrl } from "../../api/client.js";
import { hrefWith, parameter } from "../../shell/address.js";
import { fetched, loaded } from "../../shell/resource.js";
import { timeChart } from "../../ui/chart.js";
import { choiceFilter, filterForm, textFilter } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { bytes, count, gibHours } from "../../ui/format.js";
import { card, columns, emptyState, figures, link, muted, pageHeader } from "../../ui/panels.js";
import { table } from "../../ui/table.js";
import { whenLoaded } from "../../ui/when-loaded.js";
import { byteTime, hasQueues, useColumns } from "./columns.js";
import { loadReport, STEP_MS, selection } from "./report.js";

/** @typedef {import("./report.js").Report} Report */

const FILTERS = ["range", "from", "to", "topic", "account", "by", "step"];
const RANGES = {
  "": "This month",
  hour: "The last hour",
  day: "The last 24 hours",
  week: "The last 7 days",
  "last-month": "Last month",
  custom: "Other dates",
};

export function usagePage() {
  const filters = /** @type {import("./report.js").Filters} */ (
    Object.fromEntries(FILTERS.map((name) => [name, parameter(name)]))
  );
  const csv = apiUrl("usage/export", { ...selection(filters), format: "csv" });
  const download = h("a", { class: "button", href: csv, download: "usage.csv" }, "Export CSV");
  return [
    pageHeader("Usage", { below: "From the ledger, in UTC.", actions: download }),
    whenLoaded(fetched(apiUrl("usage/status")), ({ period_ms }) => {
      const hasMinutes = period_ms <= STEP_MS.minute;
      const key = `usage ${JSON.stringify(filters)}`;
      const report = loaded(key, (signal) => loadReport(filters, hasMinutes, signal), 15_000);
      return [form(filters.range, hasMinutes), whenLoaded(report, results)];
    }),
  ];
}

/** @param {string} range @param {boolean} hasMinutes */
function form(range, hasMinutes) {
  const steps = {
    "": "Automatic",
    ...(hasMinutes && { minute: "Minute" }),
    hour: "Hour",
    day: "Day",
  };
  return filterForm(
    "Show",
    choiceFilter("Range", "range", RANGES),
    range === "custom" && textFilter("From", "from", { type: "date" }),
    range === "custom" && textFilter("Until before", "to", { type: "date" }),
    choiceFilter("Rows", "by", { "": "By topic", account: "By account" }),
    choiceFilter("Step", "step", steps),
    textFilter("Topic", "topic", { placeholder: "All" }),
    textFilter("Account", "account", { placeholder: "All" }),
  );
}

/** @param {Report} report */
function results(report) {
  if (!report.rows.length) return emptyState("No usage", "Nothing was metered in this range.");
  return [totals(report.rows), charts(report), breakdown(report.rows)];
}

/** @param {Api.UsageRow[]} rows */
function totals(rows) {
  /** @param {keyof Api.Use} field */
  const sum = (field) => rows.reduce((total, it) => total + BigInt(it[field]), 0n);
  /** @type {Parameters<typeof figures>} */
  const queues = hasQueues(rows)
    ? [["Queue requests", count(Number(sum("queue_requests"))), "fetches and acknowledgements"]]
    : [];
  return figures(
    ["Retained", gibHours(sum("retained_byte_ms")), "GiB-hours"],
    ["Billable", gibHours(sum("billable_byte_ms")), "GiB-hours outside the window"],
    ["In", bytes(Number(sum("bytes_in"))), "produced"],
    ["Out", bytes(Number(sum("bytes_out"))), "served to consumers"],
    ...queues,
  );
}

/** @param {Report} report */
function charts({ steps, step }) {
  /** @param {string} title @param {Record<string, (row: Api.UsageRow) => number>} measures */
  const chart = (title, measures) => {
    /** @type {import("../../ui/chart.js").Series[]} */
    const series = Object.entries(measures).map(([name, measure]) => ({
      name,
      points: steps.map((it) => [Date.parse(it.from), measure(it)]),
    }));
    return card(
      title,
      timeChart({ title, series, format: bytes, base: 1024, stepMs: STEP_MS[step] }),
    );
  };
  /** @param {Api.UsageRow} row @param {string} byteMs */
  const mean = (row, byteMs) => Number(byteMs) / (Date.parse(row.to) - Date.parse(row.from) || 1);
  return columns(
    chart(`Mean size, by ${step}`, {
      Retained: (it) => mean(it, it.retained_byte_ms),
      Billable: (it) => mean(it, it.billable_byte_ms),
    }),
    chart(`Traffic, by ${step}`, { In: (it) => it.bytes_in, Out: (it) => it.bytes_out }),
  );
}

/** @param {Api.UsageRow[]} rows */
function breakdown(rows) {
  const by = parameter("by") === "account" ? "account" : "topic";
  /** @param {Api.UsageRow} row */
  const narrowing = ({ [by]: name }) =>
    name ? link(hrefWith({ [by]: name, by: null, page: null }), name) : `(no ${by})`;
  const title = by === "topic" ? "Topic" : "Account";
  const list = table(rows, {
    key: (it) => it[by] ?? "",
    columns: [
      { title, class: "name", cell: narrowing, sort: (it) => it[by] ?? "" },
      ...useColumns(rows),
      byteTime("Disk GiB-h", (it) => it.local_byte_ms, "minor"),
      byteTime("Bucket GiB-h", (it) => it.remote_byte_ms, "minor"),
    ],
  });
  const isOpen = rows.some((it) => it.provisional);
  return card(`By ${by}`, list, isOpen && muted("The last period is still open."));
}
