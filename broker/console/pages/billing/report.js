// Asks the ledger for a range of usage: in total, and step by step.

import { apiUrl, get } from "../../api/client.js";

/**
 * @typedef {Record<"range" | "from" | "to" | "topic" | "account" | "by" | "step", string>} Filters
 * @typedef {{ rows: Api.UsageRow[], steps: Api.UsageRow[], step: string }} Report
 */

/** @type {Record<string, number>} */
export const STEP_MS = { minute: 60_000, hour: 3_600_000, day: 86_400_000 };
const RANGE_MS = new Map(Object.entries({ ...STEP_MS, week: 7 * STEP_MS.day }));
const FEW_HOURS = 2;
const MANY_HOURS = 96;

/** What a report and its export have in common. @param {Filters} filters */
export function selection({ range, from, to, topic, account }) {
  const now = new Date();
  const iso = (/** @type {number} */ ms) => new Date(ms).toISOString();
  const month = (/** @type {number} */ ago) =>
    iso(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - ago));
  if (range === "custom") return { topic, account, from, to };
  if (range === "last-month") return { topic, account, from: month(1), to: month(0) };
  const ms = RANGE_MS.get(range);
  return { topic, account, from: ms && iso(now.getTime() - ms) };
}

/**
 * @param {Filters} filters @param {boolean} hasMinutes @param {AbortSignal} signal
 * @returns {Promise<Report>}
 */
export async function loadReport(filters, hasMinutes, signal) {
  const chosen = selection(filters);
  /** @param {string} by @returns {Promise<Api.UsageRow[]>} */
  const ask = (by) => get(apiUrl("usage", { ...chosen, by }), signal);
  const first = filters.step || "hour";
  const [rows, steps] = await Promise.all([ask(filters.by || "topic"), ask(first)]);
  const step = filters.step || fittingStep(steps, hasMinutes);
  return { rows, step, steps: step === first ? steps : await ask(step) };
}

/** @param {Api.UsageRow[]} hours @param {boolean} hasMinutes */
function fittingStep(hours, hasMinutes) {
  if (!hours.length) return "hour";
  const span = Date.parse(hours[hours.length - 1].to) - Date.parse(hours[0].from);
  if (hasMinutes && span <= FEW_HOURS * STEP_MS.hour) return "minute";
  return span > MANY_HOURS * STEP_MS.hour ? "day" : "hour";
}
