// Indents JSON token by token, since parsing it would round long numbers and drop repeated keys.

import { h } from "./dom.js";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"(?:\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|[^\s{}[\],]+/g;
const MAX_COLOURED_TOKENS = 5000;
const MAX_INDENT = 40;

/** @param {string} text */
export function isJson(text) {
  try {
    return typeof JSON.parse(text) === "object";
  } catch {
    return false;
  }
}

/** @param {string} json */
export function prettyJson(json) {
  const tokens = json.match(TOKEN) ?? [];
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  const pieces = tokens.map((token) => {
    const [opens, closes] = ["{[".includes(token), "}]".includes(token)];
    depth += Number(opens) - Number(closes);
    if (opens || token === ",") return { text: token + newline() };
    if (closes) return { text: newline() + token };
    if (token.endsWith(":")) return { text: `${token} `, kind: "name" };
    return { text: token, kind: token.startsWith('"') ? "string" : "literal" };
  });
  const content =
    tokens.length > MAX_COLOURED_TOKENS
      ? pieces.map((it) => it.text).join("")
      : pieces.map(({ text, kind }) => (kind ? h("span", { class: `json-${kind}` }, text) : text));
  return h("pre", {}, content);
}
