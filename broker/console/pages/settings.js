// The table of a topic's or a queue's settings, and the form that edits one.

import { button, checkbox, field, input } from "../ui/controls.js";
import { openDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { NONE } from "../ui/format.js";
import { badge, code, emptyState } from "../ui/panels.js";
import { table } from "../ui/table.js";

/**
 * A value of null goes back to the default.
 * @typedef {(key: string, value: string | null) => Promise<import("../ui/dialog.js").Step | string>} Save
 */

/** @param {Api.Setting[]} settings @param {Save} [save] Without it, nothing can be edited. */
export function settingsTable(settings, save) {
  /** @param {Api.Setting} it */
  const editor = (it) =>
    save &&
    button("Edit", () => edit(it, save), { class: "small", "aria-label": `Edit ${it.key}` });
  const ownFirst = settings.toSorted((a, b) => Number(b.own) - Number(a.own));
  return table(ownFirst, {
    prefix: "settings-",
    key: (it) => it.key,
    columns: [
      { title: "Setting", class: "name", cell: described },
      { title: "Value", class: "name", cell: value },
      { title: "Change", class: "number", cell: editor },
    ],
  });
}

/** @param {"topic" | "group"} owner */
export const settingsDenied = (owner) =>
  emptyState("You are not allowed to see this", `It takes DescribeConfigs on the ${owner}.`);

/** @param {Api.Setting} it */
const described = (it) => [code(it.key), h("small", { class: "minor" }, it.doc)];

/** @param {Api.Setting} it */
const value = (it) => [code(it.spelled || NONE), " ", it.own && badge("info", "set here")];

/** @param {Api.Setting} setting @param {Save} save */
function edit({ key, spelled, doc, own }, save) {
  openDialog({
    title: `Edit ${key}`,
    body: [
      field("Value", input("value", { value: spelled }), doc),
      own && checkbox("Go back to the default", "reset"),
    ],
    action: "Save",
    submit: (values) => save(key, values.reset ? null : values.value.trim()),
  });
}
