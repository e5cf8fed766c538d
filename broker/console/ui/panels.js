// The blocks that pages are laid out from.

import { h } from "./dom.js";

/**
 * @typedef {import("./dom.js").Child} Child
 * @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone
 */

/** @param {string} title @param {{ above?: Child, below?: Child, actions?: Child }} parts */
export function pageHeader(title, { above, below, actions } = {}) {
  return h(
    "div",
    { class: "page-header" },
    h("div", {}, above, h("h1", {}, title), below && h("p", { class: "muted" }, below)),
    actions && h("div", { class: "actions" }, actions),
  );
}

/** @param {string} title @param {Child} body @param {Child} [aside] */
export function card(title, body, aside) {
  const header = h("header", {}, h("h2", {}, title), aside);
  return h("section", { class: "card", "aria-label": title }, header, body);
}

/** @param {Child[]} cards */
export const columns = (...cards) => h("div", { class: "columns" }, cards);

/** @param {Child[]} blocks */
export const stack = (...blocks) => h("div", { class: "stack" }, blocks);

/** @param {[label: string, value: Child, detail?: Child][]} entries */
export function figures(...entries) {
  const tiles = entries.map(([label, value, detail]) =>
    h("div", {}, h("dt", {}, label), h("dd", {}, value), h("dd", { class: "muted" }, detail)),
  );
  return h("dl", { class: "figures" }, tiles);
}

/** @param {Tone} tone @param {string} text */
export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);

/** @param {Tone} tone @param {Child[]} content */
export const notice = (tone, ...content) => h("div", { class: `notice ${tone}` }, content);

/** @param {Child[]} items */
export const bullets = (items) =>
  h(
    "ul",
    {},
    items.map((it) => h("li", {}, it)),
  );

/** @param {Child[]} content */
export const muted = (...content) => h("span", { class: "muted" }, content);

/** @param {string} text */
export const code = (text) => h("code", {}, text);

/** @param {string} href @param {Child} text */
export const link = (href, text) => h("a", { href }, text);

/** @param {string} title @param {Child[]} hint */
export const emptyState = (title, ...hint) =>
  h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, hint));

/** @param {[label: string, href: string, isCurrent: boolean][]} entries */
export function tabs(entries) {
  const links = entries.map(([label, href, isCurrent]) =>
    h("a", { href, "aria-current": isCurrent && "page" }, label),
  );
  return h("nav", { class: "tabs", "aria-label": "Views" }, links);
}
