// How a topic is shown in a table.

import { href } from "../../shell/address.js";
import { bytes, count, duration, NONE } from "../../ui/format.js";
import { badge, emptyState, link } from "../../ui/panels.js";
import { numeric } from "../../ui/table.js";

/** @type {Record<string, import("../../ui/table.js").Column<Api.Topic>>} */
export const TOPIC = {
  name: {
    title: "Topic",
    class: "name",
    cell: (it) => [topicLink(it.topic), " ", topicBadges(it)],
    sort: (it) => it.topic,
  },
  account: {
    title: "Account",
    class: "name minor",
    cell: (it) => it.account ?? NONE,
    sort: (it) => it.account ?? "",
  },
  partitions: numeric("Partitions", (it) => it.partition_count, count, "minor"),
  replicas: numeric("Replicas", (it) => it.replicas, count, "minor"),
  records: numeric("Records", (it) => it.records, count, "minor"),
  retained: numeric("Retained", (it) => it.retained_bytes, bytes, "minor"),
  local: numeric("On disk", (it) => it.local_bytes, bytes),
  remote: numeric("In the bucket", (it) => it.remote_bytes, bytes),
  retention: {
    title: "Retention",
    class: "number minor",
    cell: retention,
    sort: (it) => it.retention_ms ?? Infinity,
  },
};

/** @param {string} topic */
export const topicLink = (topic) => link(href(["topics", topic]), topic);

/** @param {{ topic: string, partition: number }} place @param {number | null} offset */
export function offsetLink({ topic, partition }, offset) {
  if (offset === null) return NONE;
  const query = { start: "offset", offset, partitions: partition };
  return link(href(["topics", topic, "records"], query), offset);
}

export const noTopics = () =>
  emptyState("No topics yet", "Create one, or write to one from any Kafka client.");

/** @param {Api.Topic} it */
export const topicBadges = (it) => [
  it.internal && badge("plain", "internal"),
  it.compacted && badge("plain", "compacted"),
  it.offline_partitions > 0 && badge("bad", `${count(it.offline_partitions)} offline`),
];

/** @param {Api.Topic} topic */
export function retention({ retention_ms: ms, retention_bytes: size, compacted }) {
  const limits = [ms !== null && duration(ms), size !== null && bytes(size)];
  return limits.filter(Boolean).join(" or ") || (compacted ? "Last per key" : "No limit");
}
