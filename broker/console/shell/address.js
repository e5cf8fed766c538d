// The part of the URL after `#`, which holds the page and all its filters.

import { queryString } from "../api/client.js";
import { redraw } from "./screen.js";

/** @typedef {import("../api/client.js").Query} Query */

function parts() {
  const [, route = "", search = ""] = location.hash.match(/^#\/?([^?]*)\??(.*)$/) ?? [];
  return { route, query: new URLSearchParams(search) };
}

export function path() {
  const segments = parts().route.split("/");
  try {
    return segments.map(decodeURIComponent);
  } catch {
    return segments;
  }
}

/** @param {string} name */
export const parameter = (name) => parts().query.get(name) ?? "";

/** @param {string[]} segments @param {Query} query */
export const href = (segments, query = {}) =>
  `#/${segments.map(encodeURIComponent).join("/")}${queryString(query)}`;

/** This page, with some parameters changed. @param {Query} changes */
export const hrefWith = (changes) =>
  href(path(), { ...Object.fromEntries(parts().query), ...changes });

/** Changes parameters without adding a step for the Back button. @param {Query} changes */
export function amend(changes) {
  history.replaceState(null, "", hrefWith(changes));
  redraw();
}
