// Records as rows that open.

import { h } from "../../ui/dom.js";
import { bytes, counted, offsets } from "../../ui/format.js";
import { badge, bullets, muted, notice, stack } from "../../ui/panels.js";
import { table } from "../../ui/table.js";
import { inFull, preview } from "./data.js";

const MAX_GAPS = 10;
const MAX_HEADERS = 100;

/** @type {import("../../ui/table.js").Column<Api.LogRecord>[]} */
const COLUMNS = [
  { title: "Time (UTC)", class: "time minor", cell: (it) => it.timestamp.replace(/[TZ]/g, " ") },
  { title: "Partition", class: "number minor", cell: (it) => it.partition },
  { title: "Offset", class: "number", cell: (it) => it.offset },
  { title: "Key", class: "clip", cell: (it) => !it.omitted && preview(it.key) },
  { title: "Value", class: "clip rest", cell: value },
  { title: "Size", class: "number minor", cell: (it) => bytes(it.bytes) },
];

/**
 * @param {Api.LogRecord[]} records
 * @param {Partial<import("../../ui/table.js").Table<Api.LogRecord>>} options
 */
export const recordTable = (records, options) =>
  table(records, {
    columns: COLUMNS,
    key: (it) => `${it.partition}:${it.offset}`,
    details,
    ...options,
  });

/** @param {Api.Gap[]} gaps */
export function gapNotice(gaps) {
  const told = gaps.slice(-MAX_GAPS).map((it) => `Partition ${it.partition}: ${offsets(it)}`);
  if (gaps.length > MAX_GAPS) told.push(`And ${counted(gaps.length - MAX_GAPS, "other range")}`);
  return gaps.length > 0 && notice("warn", "These offsets had been removed:", bullets(told));
}

/** @param {Api.LogRecord} record */
function value(record) {
  if (record.omitted) return badge("warn", "too large to show");
  return record.value === null ? badge("plain", "tombstone") : preview(record.value);
}

/** @param {Api.LogRecord} record */
function details(record) {
  const { partition, offset, timestamp, headers } = record;
  const place = muted(`Partition ${partition} · offset ${offset} · ${timestamp}`);
  if (record.omitted) {
    return stack(place, `It has ${bytes(record.bytes)}. Read it with a Kafka client.`);
  }
  /** @param {string} title @param {Api.Data} data */
  const part = (title, data) => h("div", {}, h("h3", {}, title), inFull(data));
  return stack(
    place,
    part("Key", record.key),
    part("Value", record.value),
    headers.slice(0, MAX_HEADERS).map((it) => part(`Header ${it.key}`, it.value)),
    headers.length > MAX_HEADERS &&
      muted(`And ${counted(headers.length - MAX_HEADERS, "more header")}`),
  );
}
