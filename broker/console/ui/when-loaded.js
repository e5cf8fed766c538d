// Shows a resource, or else that it is loading, or why it failed.

import { button } from "./controls.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";
import { emptyState, stack } from "./panels.js";

/** @type {Record<number, string>} */
const TITLES = {
  400: "That cannot be done",
  401: "You need to log in",
  403: "You are not allowed to see this",
  404: "Not found",
};

/**
 * @template T
 * @param {import("../shell/resource.js").Resource<T>} resource
 * @param {(data: T) => import("./dom.js").Child} view
 */
export function whenLoaded(resource, view, meanwhile = "Loading…") {
  const { data, error } = resource;
  if (data !== undefined) return stack(view(data));
  if (!error) return h("div", { class: "loading", role: "status" }, meanwhile);
  if (error.isOutage) return emptyState("Waiting for the broker", "This loads once it is back.");
  const title = TITLES[error.status];
  const retry = !title && button("Try again", () => resource.refresh());
  const state = emptyState(title ?? "Something went wrong", sentence(error.message), " ", retry);
  return h("div", { role: "alert" }, state);
}
