// A key, a value or a header: as JSON, as text, or as bytes.

import { h } from "../../ui/dom.js";
import { count } from "../../ui/format.js";
import { isJson, prettyJson } from "../../ui/json.js";
import { badge, code, muted, stack } from "../../ui/panels.js";

const PREVIEW_CHARACTERS = 200;
const MAX_CHARACTERS = 200_000;
const MAX_HEX_BYTES = 4096;
const ROW_BYTES = 16;

/** @param {Api.Data} given */
export function preview(given) {
  const data = legible(given);
  if (!data) return absent(data);
  if (typeof data === "string") return code(data.slice(0, PREVIEW_CHARACTERS));
  return [badge("info", "binary"), code(hex(firstBytes(data.base64, 2 * ROW_BYTES)))];
}

/** @param {Api.Data} given */
export function inFull(given) {
  const data = legible(given);
  if (!data) return absent(data);
  if (typeof data === "string") {
    return data.length <= MAX_CHARACTERS && isJson(data) ? prettyJson(data) : text(data);
  }
  const shown = firstBytes(data.base64, MAX_HEX_BYTES);
  const label = shown.length < MAX_HEX_BYTES ? "Hex" : `Hex, up to ${count(MAX_HEX_BYTES)} bytes`;
  return stack(
    h("div", {}, muted(label), h("pre", {}, hexDump(shown))),
    h("div", {}, muted("Base64"), text(data.base64)),
  );
}

/** Binary data, such as a small integer, may happen to be UTF-8. @param {Api.Data} data */
function legible(data) {
  if (typeof data !== "string" || !/[^\P{Cc}\t\r\n]/u.test(data)) return data;
  const bytes = Array.from(new TextEncoder().encode(data), (byte) => String.fromCharCode(byte));
  return { base64: btoa(bytes.join("")) };
}

/** @param {string | null} data */
const absent = (data) => muted(data === null ? "null" : "empty");

/** @param {string} whole */
const text = (whole) => [
  h("pre", {}, whole.slice(0, MAX_CHARACTERS)),
  whole.length > MAX_CHARACTERS &&
    muted(`The first ${count(MAX_CHARACTERS)} of ${count(whole.length)} characters.`),
];

/** @param {string} base64 @param {number} most */
function firstBytes(base64, most) {
  const decoded = atob(base64.slice(0, Math.ceil(most / 3) * 4)).slice(0, most);
  return Array.from(decoded, (it) => it.charCodeAt(0));
}

/** @param {number[]} bytes */
const hex = (bytes) => bytes.map((it) => it.toString(16).padStart(2, "0")).join(" ");

/** @param {number[]} bytes */
function hexDump(bytes) {
  const rows = [];
  for (let at = 0; at < bytes.length; at += ROW_BYTES) {
    const row = bytes.slice(at, at + ROW_BYTES);
    const ascii = String.fromCharCode(...row).replace(/[^ -~]/g, ".");
    rows.push(`${at.toString(16).padStart(4, "0")}  ${hex(row).padEnd(3 * ROW_BYTES)} ${ascii}`);
  }
  return rows.join("\n");
}
