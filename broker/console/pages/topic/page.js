// One topic: its figures, its tabs, and deleting it.

import { apiUrl, send, topicRoute } from "../../api/client.js";
import { href } from "../../shell/address.js";
import { fetched } from "../../shell/resource.js";
import { button } from "../../ui/controls.js";
import { openDialog, typeToConfirm } from "../../ui/dialog.js";
import { h } from "../../ui/dom.js";
import { bytes, count, counted } from "../../ui/format.js";
import { card, emptyState, figures, link, pageHeader, tabs } from "../../ui/panels.js";
import { whenLoaded } from "../../ui/when-loaded.js";
import { groupTable } from "../group/list.js";
import { queueTable } from "../queue/columns.js";
import { recordsTab } from "../records/browser.js";
import { tailTab } from "../records/tail.js";
import { writeRecord } from "../records/write.js";
import { retention, topicBadges } from "./columns.js";
import { partitionsTab } from "./partitions.js";
import { settingsTab } from "./settings.js";

const TABS = [
  { slug: "records", title: "Records", view: recordsTab },
  { slug: "tail", title: "Live tail", view: tailTab },
  { slug: "partitions", title: "Partitions", view: partitionsTab },
  { slug: "groups", title: "Groups", view: groupsTab },
  { slug: "settings", title: "Settings", view: settingsTab },
];

/** @param {string} name @param {string} [slug] */
export function topicPage(name, slug) {
  /** @type {import("../../shell/resource.js").Resource<Api.TopicDetail>} */
  const topic = fetched(apiUrl(topicRoute(name)), 3000);
  const { data } = topic;
  const tab = TABS.find((it) => it.slug === slug) ?? TABS[0];
  return [
    pageHeader(name, {
      above: link(href(["topics"]), "Topics"),
      below: data && [topicBadges(data), data.account && `Account: ${data.account}`],
      actions: data && !data.internal && actions(data),
    }),
    whenLoaded(topic, (it) => [
      figures(
        ["Records", count(it.records), `in ${counted(it.partition_count, "partition")}`],
        ["Retained", bytes(it.retained_bytes), `Retention: ${retention(it)}`],
        ["On disk", bytes(it.local_bytes)],
        ["In the bucket", bytes(it.remote_bytes)],
      ),
      tabs(TABS.map((each) => [each.title, href(["topics", name, each.slug]), each === tab])),
      h("div", { class: "stack", key: tab.slug }, tab.view(it)),
    ]),
  ];
}

/** @param {Api.Topic} topic */
const actions = (topic) => [
  button("Write a record", () => writeRecord(topic), { class: "primary" }),
  button("Delete topic", () => remove(topic), { class: "bad" }),
];

/** @param {Api.Topic} topic */
function groupsTab({ topic }) {
  const empty = emptyState("No consumer groups", "No consumer group reads this topic.");
  const groups = fetched(apiUrl("groups", { topic }), 3000);
  const queues = fetched(apiUrl("queues", { topic }), 3000);
  const groupList = whenLoaded(groups, (all) => groupTable(all, empty));
  const queueList = whenLoaded(queues, (all) => queueTable(all, undefined, "queues-"));
  const hasQueues = Boolean(queues.error) || queues.data?.length > 0;
  return [card("Groups", groupList), hasQueues && card("Queues", queueList)];
}

/** @param {Api.Topic} topic */
function remove({ topic, records, retained_bytes }) {
  const held = `${counted(records, "record")} (${bytes(retained_bytes)})`;
  openDialog({
    title: `Delete ${topic}?`,
    body: [h("p", {}, `Its ${held} will go for good, from disk and bucket.`), typeToConfirm(topic)],
    action: "Delete",
    isDangerous: true,
    async submit() {
      await send("DELETE", apiUrl(topicRoute(topic)));
      location.hash = href(["topics"]);
      return `Deleted ${topic}.`;
    },
  });
}
