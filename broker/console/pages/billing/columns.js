// The columns that usage and invoices share.

import { bytes, count, gibHours } from "../../ui/format.js";
import { numeric } from "../../ui/table.js";

/** @type {import("../../ui/table.js").Column<Api.Use>[]} */
const USE = [
  byteTime("Retained GiB-h", (it) => it.retained_byte_ms),
  byteTime("Billable GiB-h", (it) => it.billable_byte_ms, "minor"),
  numeric("In", (it) => it.bytes_in, bytes),
  numeric("Out", (it) => it.bytes_out, bytes, "minor"),
];

/** @type {import("../../ui/table.js").Column<Api.Use>} */
const QUEUE_REQUESTS = numeric("Queue requests", (it) => it.queue_requests, count, "minor");

/** @param {Api.Use[]} rows */
export const hasQueues = (rows) => rows.some((it) => it.queue_requests > 0);

/** @param {Api.Use[]} rows */
export const useColumns = (rows) => (hasQueues(rows) ? [...USE, QUEUE_REQUESTS] : USE);

/**
 * @template Row
 * @param {string} title @param {(row: Row) => string} byteMs
 * @returns {import("../../ui/table.js").Column<Row>}
 */
export function byteTime(title, byteMs, kind = "") {
  return {
    title,
    class: `number ${kind}`,
    cell: (row) => gibHours(byteMs(row)),
    sort: (row) => BigInt(byteMs(row)),
  };
}
