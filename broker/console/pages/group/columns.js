// How a group's health is put into words, and shown in a table.

import { href } from "../../shell/address.js";
import { h } from "../../ui/dom.js";
import { count, duration, NONE, rate } from "../../ui/format.js";
import { badge, emptyState, link } from "../../ui/panels.js";
import { numeric } from "../../ui/table.js";

/** From the best to the worst. @type {Record<Api.Trend, import("../../ui/panels.js").Tone>} */
const TONES = {
  caught_up: "good",
  keeping_up: "good",
  draining: "info",
  measuring: "plain",
  falling_behind: "warn",
  stalled: "bad",
};
const TRENDS = Object.keys(TONES);

/** @type {Record<string, import("../../ui/table.js").Column<Api.Group>>} */
export const GROUP = {
  name: {
    title: "Group",
    class: "name",
    cell: (it) => link(href(["groups", it.group]), it.group),
    sort: (it) => it.group,
  },
  status: { title: "Trend", cell: groupBadges, sort: (it) => -severity(it) },
  members: {
    title: "Members",
    class: "number minor",
    cell: members,
    sort: (it) => it.member_count,
  },
  lag: numeric("Lag", (it) => it.lag),
  behind: numeric("Behind", (it) => it.behind_ms, duration, "minor"),
  arrival: numeric("Arriving", (it) => it.arrival_per_second, rate, "minor"),
  consumption: numeric("Consumed", (it) => it.consumption_per_second, rate, "minor"),
  drain: {
    title: "Drains in",
    class: "number minor",
    cell: drain,
    sort: (it) => it.drain_ms ?? Infinity,
  },
  loss: numeric("Loses data in", (it) => it.loss_in_ms, untilLoss, "minor"),
};

export const noGroups = () =>
  emptyState("No groups yet", "A group appears once a consumer joins it or commits an offset.");

/** @param {Api.Group[]} groups */
export const worstFirst = (groups) =>
  groups.toSorted((a, b) => severity(b) - severity(a) || b.behind_ms - a.behind_ms);

/** @param {Api.Group} it */
export function groupBadges(it) {
  return [
    badge(TONES[it.trend], it.trend.replace("_", " ")),
    it.missed > 0 && badge("bad", `missed ${count(it.missed)}`),
    it.near_loss && !it.missed && badge("bad", "about to lose data"),
  ];
}

/** @param {Api.Group} group */
export function drain({ trend, drain_ms }) {
  if (drain_ms === null) return trend === "measuring" ? NONE : "never";
  return drain_ms ? duration(drain_ms) : "no backlog";
}

/** @param {number} ms */
export function untilLoss(ms) {
  return ms < 1000 ? "now" : duration(ms);
}

/** @param {Api.Group} it */
function members(it) {
  const idle = it.idle_members > 0 && badge("warn", `${count(it.idle_members)} idle`);
  return h("span", {}, idle, count(it.member_count));
}

/** Losing records is worse than any trend. @param {Api.Group} it */
function severity(it) {
  const peril = Number(it.near_loss) * 2 + Number(it.missed > 0);
  return peril * TRENDS.length + TRENDS.indexOf(it.trend);
}
