// How a queue's health is put into words, and shown in a table.

import { href } from "../../shell/address.js";
import { h } from "../../ui/dom.js";
import { count, counted, duration, NONE, sentence } from "../../ui/format.js";
import { badge, link } from "../../ui/panels.js";
import { numeric, table } from "../../ui/table.js";
import { topicLink } from "../topic/columns.js";

const MAX_TOPICS_SHOWN = 3;

/**
 * What a queue and each of its partitions have alike.
 * @type {import("../../ui/table.js").Column<Api.QueueFigures>[]}
 */
export const FIGURES = [
  numeric("Depth", (it) => it.depth),
  numeric("In flight", (it) => it.in_flight, count, "minor"),
  numeric("Oldest", (it) => it.oldest_age_ms, age, "minor"),
  numeric("Dead letters", (it) => it.dead_letters, count, "minor"),
];

/** @type {import("../../ui/table.js").Column<Api.Queue>[]} */
const COLUMNS = [
  {
    title: "Group",
    class: "name",
    cell: (it) => [link(href(["queues", it.group]), it.group), h("small", {}, trouble(it))],
    sort: (it) => it.group,
  },
  { title: "State", cell: queueBadges, sort: (it) => -severity(it) },
  numeric("Workers", (it) => it.worker_count, count, "minor"),
  { title: "Topics", class: "name minor", cell: topics },
  ...FIGURES,
];

/** The worst off come first. @param {Api.Queue[]} queues @param {Node} [empty] */
export function queueTable(queues, empty, prefix = "") {
  const rows = queues.toSorted(
    (a, b) => severity(b) - severity(a) || b.oldest_age_ms - a.oldest_age_ms,
  );
  return table(rows, { columns: COLUMNS, key: (it) => it.group, empty, prefix });
}

/** @param {Api.Queue} it */
export function queueBadges(it) {
  const idle = isUnattended(it) ? "warn" : "plain";
  return [
    badge(it.worker_count ? "good" : idle, it.state),
    it.trouble && badge("bad", it.dead_letters_due ? "letters stuck" : "incomplete"),
    it.dead_letters > 0 && badge("warn", "dead letters"),
    it.dropped > 0 && badge("bad", `dropped ${count(it.dropped)}`),
    it.missed > 0 && badge("bad", `missed ${count(it.missed)}`),
  ];
}

/** @param {Api.QueueFigures} figures */
export function trouble({ trouble, dead_letters_due: due }) {
  if (!trouble) return null;
  const effect = due ? `${counted(due, "dead letter")} cannot be written` : "Figures may be off";
  return sentence(`${effect}: ${trouble}`);
}

/** @param {Api.Queue} it */
export const isUnattended = (it) => it.depth > 0 && it.worker_count === 0;

/** It is 0 when every record is finished. @param {number} ms */
export function age(ms) {
  return ms ? duration(ms) : NONE;
}

/** @param {Api.Queue} queue */
function topics({ topics }) {
  const shown = topics.slice(0, MAX_TOPICS_SHOWN);
  const others = topics.length - shown.length;
  const links = shown.map((it, index) => [index > 0 && ", ", topicLink(it)]);
  return shown.length ? [links, others > 0 && ` and ${counted(others, "other")}`] : NONE;
}

/** Each sign outweighs all that follow it. @param {Api.Queue} it */
function severity(it) {
  const signs = [it.trouble, it.dropped + it.missed, it.dead_letters, isUnattended(it)];
  return signs.reduce((/** @type {number} */ sum, sign) => 2 * sum + (sign ? 1 : 0), 0);
}
