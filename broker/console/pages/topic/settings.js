// A topic's settings. A change is tried first, and needs a confirmation if it removes records.

import { apiUrl, send, topicRoute } from "../../api/client.js";
import { href } from "../../shell/address.js";
import { h } from "../../ui/dom.js";
import { bytes, counted } from "../../ui/format.js";
import { bullets, card, link, notice } from "../../ui/panels.js";
import { settingsDenied, settingsTable } from "../settings.js";

/** @param {Api.TopicDetail} topic */
export function settingsTab({ topic, settings, internal }) {
  if (!settings) return settingsDenied("topic");
  const list = settingsTable(settings, internal ? undefined : saver(topic));
  return card("Settings", list, link(href(["what-if"], { topic }), "Price other settings"));
}

/** @param {string} topic @returns {import("../settings.js").Save} */
const saver = (topic) => async (key, value) => {
  const settings = { [key]: value };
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
};

/** @param {Api.Altered} trial */
function consequences({ removes, begins_compaction }) {
  const { records, unread } = removes;
  return [
    records > 0 && `${counted(records, "record")} (${bytes(removes.bytes)}) will go at once.`,
    ...unread.map((it) => `The group ${it.group} has not read ${counted(it.records, "record")}.`),
    begins_compaction && "Compaction will remove all but the last record of each key.",
  ].filter(Boolean);
}
