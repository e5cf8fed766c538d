// A queue's partitions, its workers and its settings.

import { apiUrl, send } from "../../api/client.js";
import { h } from "../../ui/dom.js";
import { card, emptyState } from "../../ui/panels.js";
import { numeric, table } from "../../ui/table.js";
import { memberTable } from "../group/tables.js";
import { settingsDenied, settingsTable } from "../settings.js";
import { offsetLink, topicLink } from "../topic/columns.js";
import { FIGURES, trouble } from "./columns.js";

/** @param {Api.QueueDetail} queue */
export function partitionsCard({ partitions }) {
  const list = table(partitions, {
    key: (it) => `${it.topic} ${it.partition}`,
    columns: [
      {
        title: "Topic",
        class: "name",
        cell: (it) => [topicLink(it.topic), h("small", { class: "minor" }, trouble(it))],
        sort: (it) => it.topic,
      },
      numeric("Partition", (it) => it.partition, String),
      { title: "Start", class: "number minor", cell: (it) => offsetLink(it, it.start_offset) },
      numeric("End", (it) => it.end_offset, String, "minor"),
      ...FIGURES,
    ],
    empty: emptyState("No partitions", "The group has read no topic that exists."),
  });
  return card("Partitions", list);
}

/** @param {Api.QueueDetail} queue */
export function workersCard({ workers }) {
  const empty = emptyState("No workers", "No worker is running in this group.");
  return card("Workers", memberTable(workers, "Worker", empty));
}

/** @param {Api.QueueDetail} queue */
export function settingsCard({ group, settings }) {
  /** @type {import("../settings.js").Save} */
  const save = async (key, value) => {
    await send("POST", apiUrl("groups/settings"), { group, settings: { [key]: value } });
    return `Changed ${key}.`;
  };
  return card("Settings", settings ? settingsTable(settings, save) : settingsDenied("group"));
}
