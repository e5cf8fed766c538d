// Buttons, labelled fields, and the forms that keep filters in the address.

import { amend, hrefWith, parameter } from "../shell/address.js";
import { refreshAll } from "../shell/resource.js";
import { h } from "./dom.js";

/**
 * @typedef {import("./dom.js").Child} Child
 * @typedef {import("./dom.js").Properties} Properties
 */

/** @param {Child} label @param {() => void} onclick @param {Properties} properties */
export const button = (label, onclick, properties = {}) =>
  h("button", { type: "button", onclick, ...properties }, label);

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export function field(label, control, hint) {
  const labelled = h("label", {}, h("span", {}, label), control);
  return h("div", { class: "field", key: label }, labelled, hint && h("small", {}, hint));
}

/** @param {string} name @param {Properties} properties */
export const input = (name, properties = {}) =>
  h("input", { name, autocomplete: "off", spellcheck: "false", ...properties });

/** @param {string} name @param {Properties} properties */
export const textarea = (name, properties = {}) =>
  h("textarea", { name, rows: 3, spellcheck: "false", ...properties });

/** @param {string} name @param {Record<string, string>} choices Labels, by value. */
export function select(name, choices, chosen = "") {
  const options = Object.entries(choices).map(([value, label]) =>
    h("option", { value, key: value, selected: value === chosen }, label),
  );
  return h("select", { name }, options);
}

/** @param {string} label @param {string} name @param {Properties} properties */
export const checkbox = (label, name, properties = {}) =>
  h("label", { class: "check" }, input(name, { type: "checkbox", ...properties }), label);

/** @param {string} label @param {string} name @param {Properties} properties */
export const textFilter = (label, name, properties = {}) =>
  field(label, input(name, { value: parameter(name), ...properties }));

/** @param {string} label @param {string} name @param {Record<string, string>} choices */
export function choiceFilter(label, name, choices) {
  const control = select(name, choices, parameter(name));
  control.onchange = (event) =>
    /** @type {HTMLSelectElement} */ (event.target).form?.requestSubmit();
  return field(label, control);
}

/** @param {string} id @param {string[]} values */
export const suggestions = (id, values) =>
  h(
    "datalist",
    { id },
    values.map((value) => h("option", { value })),
  );

/** Filters as the user types. @param {string} label */
export function searchBox(label) {
  /** @param {{ target: HTMLInputElement }} event */
  const oninput = ({ target }) => amend({ q: target.value, page: null });
  const shown = { "aria-label": label, placeholder: label, value: parameter("q") };
  return input("q", { type: "search", oninput, ...shown });
}

/** @template Row @param {Row[]} rows @param {(row: Row) => string} text */
export function searched(rows, text) {
  const sought = parameter("q").trim().toLowerCase();
  return rows.filter((row) => text(row).toLowerCase().includes(sought));
}

/** Puts its fields into the address. @param {string} action @param {Child[]} fields */
export function filterForm(action, ...fields) {
  /** @param {SubmitEvent & { target: HTMLFormElement }} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const target = hrefWith({ ...valuesOf(event.target), page: null, after: null });
    if (target === location.hash) refreshAll();
    else location.hash = target;
  };
  return h("form", { class: "filters", onsubmit }, fields, h("button", { key: action }, action));
}

/** @param {HTMLFormElement} form @returns {Record<string, string>} */
export const valuesOf = (form) =>
  Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)]));

/** Reads lines of `name=value`. @param {string} text */
export function pairs(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  return lines.map((line) => {
    const [name, ...value] = line.split("=");
    if (!value.length) throw new Error(`"${line}" is not of the form name=value`);
    return [name.trim(), value.join("=").trim()];
  });
}
