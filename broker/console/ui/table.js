// Tables that sort and turn pages through the address, and whose rows may open.

import { amend, parameter } from "../shell/address.js";
import { redraw, retain } from "../shell/screen.js";
import { button } from "./controls.js";
import { h } from "./dom.js";
import { count, NONE } from "./format.js";

const PAGE_ROWS = 50;
const collator = new Intl.Collator("en", { numeric: true });

/** @typedef {import("./dom.js").Child} Child */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {(row: Row) => string | number | bigint} [sort]
 * @property {string} [class] Any of `number`, `name`, `clip`, `time`, and `minor` for wide screens.
 */

/**
 * @template Row
 * @typedef {object} Table
 * @property {Column<Row>[]} columns
 * @property {(row: Row) => string | number} [key]
 * @property {Child} [empty]
 * @property {string} [prefix] Tells its parameters from those of another table on the page.
 * @property {number} [pageRows]
 * @property {(row: Row) => Child} [details]
 * @property {() => void} [onopen]
 */

/** @template Row @param {Row[]} rows @param {Table<Row>} options */
export function table(rows, options) {
  const { columns, empty, details, prefix = "", pageRows = PAGE_ROWS } = options;
  if (!rows.length && empty) return empty;
  const pages = Math.ceil(rows.length / pageRows);
  const page = Math.max(1, Math.min(Math.floor(Number(parameter(`${prefix}page`))) || 1, pages));
  const shown = sorted(rows, columns, prefix).slice((page - 1) * pageRows, page * pageRows);
  const opener = details && h("th", { class: "opener" }, h("span", { class: "unseen" }, "Details"));
  const headings = columns.map((it) => heading(it, prefix));
  const body = shown.map((it) => bodyRows(it, options));
  const grid = h("table", {}, h("thead", {}, h("tr", {}, opener, headings)), h("tbody", {}, body));
  const first = (page - 1) * pageRows;
  const range = `${count(first + 1)}–${count(first + shown.length)} of ${count(rows.length)}`;
  return h(
    "div",
    { class: "table" },
    h("div", { class: "scroller" }, grid),
    pages > 1 && pager(range, page, pages, prefix),
  );
}

/** @template Row @param {Column<Row>} column */
const slug = (column) => column.title.toLowerCase().replaceAll(/\W+/g, "-");

/** @template Row @param {Row[]} rows @param {Column<Row>[]} columns @param {string} prefix */
function sorted(rows, columns, prefix) {
  const order = parameter(`${prefix}sort`);
  const value = columns.find((it) => slug(it) === order.replace(/^-/, ""))?.sort;
  if (!value) return rows;
  const direction = order.startsWith("-") ? -1 : 1;
  return rows.toSorted((one, other) => {
    const [a, b] = [value(one), value(other)];
    if (typeof a === "string" && typeof b === "string") return direction * collator.compare(a, b);
    return direction * (Number(a > b) - Number(a < b));
  });
}

/** @template Row @param {Column<Row>} column @param {string} prefix */
function heading(column, prefix) {
  const properties = { scope: "col", class: column.class };
  if (!column.sort) return h("th", properties, column.title);
  const [up, down, order] = [slug(column), `-${slug(column)}`, parameter(`${prefix}sort`)];
  const [first, second] = column.class?.includes("number") ? [down, up] : [up, down];
  const reorder = () =>
    amend({ [`${prefix}sort`]: order === first ? second : first, [`${prefix}page`]: null });
  const state = (order === up && "ascending") || (order === down && "descending");
  return h("th", { ...properties, "aria-sort": state }, button(column.title, reorder));
}

/** @template Row @param {Row} row @param {Table<Row>} options */
function bodyRows(row, { columns, key: keyOf, details, onopen, prefix = "" }) {
  const key = keyOf?.(row);
  const cells = columns.map((it) => h("td", { class: it.class }, it.cell(row)));
  if (!details) return h("tr", { key }, cells);
  const state = retain(`${prefix}row ${key}`, () => ({ isOpen: false }));
  const toggle = () => {
    state.isOpen = !state.isOpen;
    if (state.isOpen) onopen?.();
    redraw();
  };
  // The button's click bubbles up to the row. A drag that selects text is no click.
  /** @param {{ target: Element }} event */
  const onclick = ({ target }) => {
    if (target.closest("button") || (!target.closest("a") && getSelection()?.isCollapsed)) toggle();
  };
  const named = { "aria-label": "Details", "aria-expanded": String(state.isOpen) };
  const opener = h("td", { class: "opener" }, h("button", { type: "button", ...named }));
  const summary = h("tr", { key, class: "openable", onclick }, opener, cells);
  if (!state.isOpen) return summary;
  const opened = h("td", { colspan: columns.length + 1 }, details(row));
  return [summary, h("tr", { key: `${key} details`, class: "details" }, opened)];
}

/** @param {string} range @param {number} page @param {number} pages @param {string} prefix */
function pager(range, page, pages, prefix) {
  const targets = { First: 1, Previous: Math.max(page - 1, 1), Next: page + 1, Last: pages };
  const buttons = Object.entries(targets).map(([label, wanted]) => {
    const target = Math.min(wanted, pages);
    // A button that is truly disabled would drop the focus on the last page.
    const properties = { "aria-disabled": target === page && "true" };
    return button(label, () => amend({ [`${prefix}page`]: target > 1 && target }), properties);
  });
  return h("nav", { class: "pager", "aria-label": "Pages" }, h("span", {}, range), buttons);
}

/**
 * A column of figures that can be sorted.
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number | null} value
 * @param {(value: number) => string} format
 * @returns {Column<Row>}
 */
export function numeric(title, value, format = count, kind = "") {
  const cell = (/** @type {Row} */ row) => {
    const figure = value(row);
    return figure === null ? NONE : format(figure);
  };
  return { title, class: `number ${kind}`, cell, sort: (row) => value(row) ?? -1 };
}
