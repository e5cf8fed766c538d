// A group's partitions, its members, and the offsets that it missed.

import { href } from "../../shell/address.js";
import { h } from "../../ui/dom.js";
import { count, duration, NONE, offsets, time } from "../../ui/format.js";
import { badge, card, code, emptyState, link } from "../../ui/panels.js";
import { numeric, table } from "../../ui/table.js";
import { offsetLink, topicLink } from "../topic/columns.js";

const CAUSES = { removed: "Removed before it was read", skipped: "Skipped by a consumer" };

/** @param {Api.GroupDetail} group */
export function partitionsCard({ partitions }) {
  const list = table(partitions, {
    key: (it) => `${it.topic} ${it.partition}`,
    columns: [
      { title: "Topic", class: "name", cell: (it) => topicLink(it.topic), sort: (it) => it.topic },
      numeric("Partition", (it) => it.partition, String),
      { title: "Member", class: "name minor", cell: (it) => it.member ?? NONE },
      { title: "Committed", class: "number minor", cell: (it) => offsetLink(it, it.committed) },
      numeric("End", (it) => it.end_offset, String, "minor"),
      numeric("Lag", (it) => it.lag),
      numeric("Behind", (it) => it.behind_ms, duration),
    ],
    empty: emptyState("No partitions", "The group has no offsets and no assignment."),
  });
  return card("Partitions", list);
}

/** @param {Api.GroupDetail} group */
export function membersCard({ members }) {
  const empty = emptyState("No members", "No consumer is running in this group.");
  return card("Members", memberTable(members, "Member", empty));
}

/** @param {Api.Member[]} members @param {string} title What one is called. @param {Node} empty */
export function memberTable(members, title, empty) {
  return table(members, {
    prefix: "members-",
    key: (it) => it.member,
    columns: [
      {
        title,
        class: "name",
        cell: (it) => [code(it.member), h("small", {}, it.instance)],
      },
      { title: "Client", class: "name minor", cell: (it) => it.client_id },
      { title: "Host", class: "minor", cell: (it) => it.host },
      {
        title: "Partitions",
        class: "number",
        cell: (it) =>
          it.partition_count === 0 ? badge("warn", "idle") : count(it.partition_count),
      },
    ],
    empty,
  });
}

/** @param {Api.GroupDetail} group */
export function lossesCard({ group, losses }) {
  const list = table(losses.toReversed(), {
    prefix: "losses-",
    pageRows: 10,
    columns: [
      { title: "Time (UTC)", class: "time minor", cell: (it) => time(it.time) },
      { title: "Partition", class: "name", cell: (it) => `${it.topic}-${it.partition}` },
      { title: "Offsets", class: "time", cell: offsets },
      {
        title: "Count",
        class: "number minor",
        cell: (it) => count(it.end_offset - it.start_offset),
      },
      { title: "Cause", cell: (it) => CAUSES[it.cause] },
    ],
  });
  return card("Missed offsets", list, link(href(["audit"], { group }), "All in the audit trail"));
}
