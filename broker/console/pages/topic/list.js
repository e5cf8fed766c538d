// All topics, and the form that creates one.

import { apiUrl, send } from "../../api/client.js";
import { amend, href, parameter } from "../../shell/address.js";
import { fetched } from "../../shell/resource.js";
import {
  button,
  checkbox,
  field,
  input,
  pairs,
  searchBox,
  searched,
  textarea,
} from "../../ui/controls.js";
import { openDialog } from "../../ui/dialog.js";
import { h } from "../../ui/dom.js";
import { counted } from "../../ui/format.js";
import { card, emptyState, pageHeader } from "../../ui/panels.js";
import { table } from "../../ui/table.js";
import { whenLoaded } from "../../ui/when-loaded.js";
import { noTopics, TOPIC } from "./columns.js";

export function topicsPage() {
  const internal = parameter("internal") === "true";
  /** @type {import("../../shell/resource.js").Resource<Api.Topic[]>} */
  const topics = fetched(apiUrl("topics", { internal }), 5000);
  const found = searched(topics.data ?? [], (it) => it.topic);
  const onchange = () => amend({ internal: !internal, page: null });
  const filters = h(
    "div",
    { class: "actions" },
    checkbox("Internal topics", "internal", { checked: internal, onchange }),
    searchBox("Search topics"),
  );
  const list = whenLoaded(topics, (all) =>
    table(found, {
      columns: Object.values(TOPIC),
      key: (it) => it.topic,
      empty: all.length ? emptyState("No topic matches", "Try a shorter search.") : noTopics(),
    }),
  );
  return [
    pageHeader("Topics", { actions: button("Create topic", create, { class: "primary" }) }),
    card(topics.data ? counted(found.length, "topic") : "Topics", list, filters),
  ];
}

function create() {
  const example = "retention.ms=7d\ncleanup.policy=compact";
  const number = { type: "number", min: 1, placeholder: "The broker's default" };
  openDialog({
    title: "Create a topic",
    body: [
      field("Name", input("topic", { required: true })),
      field("Partitions", input("partitions", number)),
      field("Replicas", input("replicas", number), "Of each partition, each on its own broker."),
      field("Settings", textarea("settings", { placeholder: example }), "One on each line."),
    ],
    action: "Create",
    async submit(values) {
      const { topic } = await send("POST", apiUrl("topics"), {
        topic: values.topic.trim(),
        partitions: Number(values.partitions) || null,
        replicas: Number(values.replicas) || null,
        settings: Object.fromEntries(pairs(values.settings)),
      });
      location.hash = href(["topics", topic]);
      return `Created ${topic}.`;
    },
  });
}
