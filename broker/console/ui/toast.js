// A short message that something was done.

import { h } from "./dom.js";

const SHOWN_MS = 5000;

/** @param {string} message */
export function toast(message) {
  const note = h("p", {}, message);
  document.getElementById("toast")?.replaceChildren(note);
  setTimeout(() => note.remove(), SHOWN_MS);
}
