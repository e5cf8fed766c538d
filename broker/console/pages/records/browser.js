// Reads a topic's records a page at a time.

import { apiUrl, get, topicRoute } from "../../api/client.js";
import { hrefWith, parameter } from "../../shell/address.js";
import { loaded } from "../../shell/resource.js";
import { button, choiceFilter, filterForm, textFilter } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { counted } from "../../ui/format.js";
import { card, emptyState, muted } from "../../ui/panels.js";
import { whenLoaded } from "../../ui/when-loaded.js";
import { chosenPartitions, partitionsFilter } from "./partitions.js";
import { gapNotice, recordTable } from "./table.js";

/** @typedef {import("../../api/client.js").Query} Query */

const PAGE_RECORDS = 50;
const LATEST_IN_ALL = 500;
const MAX_LATEST_PAGES = 8;
const STARTS = { "": "Latest", start: "From the start", offset: "An offset", time: "A time" };

/** @param {Api.Topic} topic */
export function recordsTab(topic) {
  const { list: partitions, size, note } = chosenPartitions(topic);
  const [start, after] = [parameter("start"), parameter("after")];
  const each = Math.max(1, Math.min(PAGE_RECORDS, Math.floor(LATEST_IN_ALL / size)));
  const isLatest = !start && !after;
  const route = `${topicRoute(topic.topic)}/records`;
  const query = { partitions, from: position(start), after, limit: PAGE_RECORDS };
  const url = apiUrl(route, isLatest ? { partitions, from: -each } : query);
  /** @type {import("../../shell/resource.js").Resource<Api.Page>} */
  const page = loaded(url, (signal) =>
    isLatest ? latest(route, partitions, size, each, signal) : get(url, signal),
  );
  const order = isLatest
    ? `Up to ${counted(each, "record")} from the end of each partition, newest first`
    : "Oldest first";
  const refresh = button("Refresh", () => page.refresh());
  const aside = h("div", { class: "actions" }, muted(order), nextPage(page.data), refresh);
  return [filters(start), note, card("Records", whenLoaded(page, records), aside)];
}

/** @param {string} start */
function filters(start) {
  return filterForm(
    "Read",
    choiceFilter("Start at", "start", STARTS),
    start === "offset" &&
      textFilter("Offset", "offset", { type: "number", min: 0, placeholder: 0 }),
    start === "time" &&
      textFilter("Time or age", "time", {
        placeholder: "10m, or 2026-11-01T08:00:00Z",
        class: "wide",
      }),
    partitionsFilter(),
  );
}

/** @param {string} start */
function position(start) {
  if (start === "offset") return parameter("offset") || "0";
  return start === "time" ? parameter("time") || "10m" : "start";
}

/**
 * Large records do not all fit, and then it is the newest that matter.
 * @param {string} route @param {string} partitions @param {number} size @param {number} each
 * @param {AbortSignal} signal @returns {Promise<Api.Page>}
 */
async function latest(route, partitions, size, each, signal) {
  const page = await toTheEnd(route, { partitions, from: -each, limit: each * size }, signal);
  if (!page.more || each === 1) return page;
  const fewer = Math.min(each - 1, Math.floor(page.records.length / size));
  return latest(route, partitions, size, Math.max(1, fewer), signal);
}

/**
 * The broker fills a page oldest first and up to a size, so large records take several.
 * @param {string} route @param {Query & { limit: number }} query @param {AbortSignal} signal
 * @returns {Promise<Api.Page>}
 */
async function toTheEnd(route, query, signal) {
  /** @type {Api.Page[]} */
  const pages = [];
  let [after, limit, more] = ["", query.limit, true];
  while (more && limit > 0 && pages.length < MAX_LATEST_PAGES) {
    const page = await get(apiUrl(route, { ...query, after, limit }), signal);
    pages.push(page);
    [after, limit, more] = [page.cursor, limit - page.records.length, page.more];
  }
  const records = pages.flatMap((it) => it.records).reverse();
  return { records, gaps: pages.flatMap((it) => it.gaps), cursor: after, more: more && limit > 0 };
}

/** @param {Api.Page} page */
function records({ records, gaps }) {
  const empty = emptyState("No records here", "Start earlier, write one, or watch the live tail.");
  return [gapNotice(gaps), recordTable(records, { empty })];
}

/** It stays while a page loads, and so keeps the focus. @param {Api.Page | undefined} page */
function nextPage(page) {
  if (!parameter("start") && !parameter("after") && !page?.more) return null;
  const turn = () => {
    if (page?.more) location.hash = hrefWith({ after: page.cursor, page: null });
  };
  return button("Next page", turn, { "aria-disabled": !page?.more && "true" });
}
