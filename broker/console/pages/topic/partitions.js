// A topic's partitions: where each is, what it has in either tier, and what it has yet to upload.

import { apiUrl, send, topicRoute } from "../../api/client.js";
import { href } from "../../shell/address.js";
import { cluster } from "../../shell/cluster.js";
import { button, field, input } from "../../ui/controls.js";
import { openDialog } from "../../ui/dialog.js";
import { h } from "../../ui/dom.js";
import { bytes, counted, duration, NONE } from "../../ui/format.js";
import { badge, card, link } from "../../ui/panels.js";
import { numeric, table } from "../../ui/table.js";

/** @type {Record<string, import("../../ui/panels.js").Tone>} */
const TONES = { uploaded: "good", uploading: "info", failing: "bad", offline: "bad" };

/** @type {import("../../ui/table.js").Column<Api.Partition>[]} */
const PLACEMENT = [
  {
    title: "Leader",
    cell: (it) => (it.leader < 0 ? badge("bad", "none") : String(it.leader)),
    sort: (it) => it.leader,
  },
  { title: "Replicas", class: "minor", cell: (it) => it.replicas.join(", ") },
  { title: "In sync", cell: inSync, sort: (it) => it.in_sync.length - it.replicas.length },
];

/** @param {Api.TopicDetail} topic */
export function partitionsTab(topic) {
  /** @param {Api.Partition} it */
  const records = ({ partition }) =>
    link(href(["topics", topic.topic, "records"], { partitions: partition }), partition);
  const isSpread = isInCluster(topic);
  const tier = isSpread ? "minor" : "";
  const list = table(topic.partitions, {
    key: (it) => it.partition,
    columns: [
      { title: "Partition", cell: records, sort: (it) => it.partition },
      ...(isSpread ? PLACEMENT : []),
      numeric("Start", (it) => it.start_offset, String, "minor"),
      numeric("On disk from", (it) => it.local_start_offset, String, "minor"),
      numeric("End", (it) => it.end_offset, String, "minor"),
      numeric("On disk", (it) => it.local_bytes, bytes, tier),
      numeric("In the bucket", (it) => it.remote_bytes, bytes, tier),
      { title: "To upload", class: "number minor", cell: pending, sort: (it) => it.pending_bytes },
      { title: "Upload", cell: upload, sort: (it) => it.state },
    ],
  });
  return card("Partitions", list, !topic.internal && button("Add partitions", () => grow(topic)));
}

/** A tenant may not see the brokers, only where its partitions are. @param {Api.TopicDetail} it */
const isInCluster = (it) =>
  (cluster().data?.brokers.length ?? 1) > 1 ||
  new Set(it.partitions.flatMap((partition) => partition.replicas)).size > 1;

/** @param {Api.Partition} it */
function inSync({ replicas, in_sync }) {
  const [present, absent] = [true, false].map((is) =>
    replicas.filter((node) => in_sync.includes(node) === is).join(", "),
  );
  return [present, " ", absent && badge("warn", `not ${absent}`)];
}

/** @param {Api.Partition} it */
const pending = (it) =>
  it.pending_bytes ? `${bytes(it.pending_bytes)}, ${duration(it.pending_ms)} old` : NONE;

/** @param {Api.Partition} it */
const upload = (it) => [
  badge(TONES[it.state] ?? "plain", it.state),
  h("small", { class: "minor" }, it.reason),
];

/** @param {Api.Topic} topic */
function grow({ topic, partition_count }) {
  const least = partition_count + 1;
  const control = input("partitions", { type: "number", required: true, min: least, value: least });
  const hint = "The number can never shrink, and keys will map to other partitions than before.";
  openDialog({
    title: `Add partitions to ${topic}`,
    body: field("Partitions in all", control, hint),
    action: "Add",
    async submit(values) {
      const partitions = Number(values.partitions);
      await send("PATCH", apiUrl(topicRoute(topic)), { partitions });
      return `${topic} has ${counted(partitions, "partition")}.`;
    },
  });
}
