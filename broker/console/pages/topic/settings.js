// A topic's settings. A change is tried first, and needs a confirmation if it removes records.

import { apiUrl, send, topicRoute } from "../../api/client.js";
import { href } from "../../shell/address.js";
import { button, checkbox, field, input } from "../../ui/controls.js";
import { openDialog } from "../../ui/dialog.js";
import { h } from "../../ui/dom.js";
import { bytes, counted, NONE } from "../../ui/format.js";
import { badge, bullets, card, code, emptyState, link, notice } from "../../ui/panels.js";
import { table } from "../../ui/table.js";

/** @param {Api.TopicDetail} topic */
export function settingsTab({ topic, settings, internal }) {
  if (!settings) {
    return emptyState("You are not allowed to see this", "It takes DescribeConfigs on the topic.");
  }
  /** @param {Api.Setting} it */
  const editor = (it) =>
    !internal &&
    button("Edit", () => edit(topic, it), { class: "small", "aria-label": `Edit ${it.key}` });
  const ownFirst = settings.toSorted((a, b) => Number(b.own) - Number(a.own));
  const list = table(ownFirst, {
    key: (it) => it.key,
    columns: [
      { title: "Setting", class: "name", cell: described },
      { title: "Value", class: "name", cell: value },
      { title: "Change", class: "number", cell: editor },
    ],
  });
  return card("Settings", list, link(href(["what-if"], { topic }), "Price other settings"));
}

/** @param {Api.Setting} it */
const described = (it) => [code(it.key), h("small", { class: "minor" }, it.doc)];

/** @param {Api.Setting} it */
const value = (it) => [code(it.spelled || NONE), " ", it.own && badge("info", "set here")];

/** @param {string} topic @param {Api.Setting} setting */
function edit(topic, { key, spelled, doc, own }) {
  openDialog({
    title: `Edit ${key}`,
    body: [
      field("Value", input("value", { value: spelled }), doc),
      own && checkbox("Go back to the default", "reset"),
    ],
    action: "Save",
    async submit(values) {
      const settings = { [key]: values.reset ? null : values.value.trim() };
      const url = apiUrl(topicRoute(topic));
      const apply = () => send("PATCH", url, { settings }).then(() => `Changed ${key}.`);
      const losses = consequences(await send("PATCH", url, { settings, dry_run: true }));
      if (!losses.length) return apply();
      return {
        title: "This removes records",
        body: [notice("bad", bullets(losses)), h("p", {}, "They cannot be brought back.")],
        action: "Remove and save",
        isDangerous: true,
        submit: apply,
      };
    },
  });
}

/** @param {Api.Altered} trial */
function consequences({ removes, begins_compaction }) {
  const { records, unread } = removes;
  return [
    records > 0 && `${counted(records, "record")} (${bytes(removes.bytes)}) will go at once.`,
    ...unread.map((it) => `The group ${it.group} has not read ${counted(it.records, "record")}.`),
    begins_compaction && "Compaction will remove all but the last record of each key.",
  ].filter(Boolean);
}
