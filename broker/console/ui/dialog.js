// Modal forms, of one step or of a trial and its confirmation.

import { refreshAll } from "../shell/resource.js";
import { button, field, input, valuesOf } from "./controls.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";
import { toast } from "./toast.js";

/**
 * @typedef {object} Step
 * @property {string} title
 * @property {import("./dom.js").Child} body
 * @property {string} action
 * @property {boolean} [isDangerous]
 * @property {(values: Record<string, string>, closed: AbortSignal) => Promise<Step | string>} submit
 *   Gives the next step, or else a message that says what was done.
 */

/** @param {Step} first */
export function openDialog(first) {
  const dialog = h("dialog", { "aria-labelledby": "dialog-title", "data-address": location.hash });
  const close = () => dialog.close();
  addEventListener("hashchange", close);
  dialog.addEventListener("close", () => {
    removeEventListener("hashchange", close);
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.append(stepForm(first, dialog));
  dialog.showModal();
}

/** A field that holds the form back until it has `name` in it. @param {string} name */
export function typeToConfirm(name) {
  /** @param {{ target: HTMLInputElement }} event */
  const oninput = ({ target }) =>
    target.setCustomValidity(target.value === name ? "" : "The name does not match.");
  return field("Type its name to confirm", input("name", { required: true, oninput }));
}

/** @param {Step} step @param {HTMLDialogElement} dialog */
function stepForm({ title, body, action, isDangerous, submit }, dialog) {
  const problem = h("p", { class: "notice bad", role: "alert" });
  const cancel = button("Cancel", () => dialog.close());
  const confirm = h("button", { class: isDangerous ? "danger" : "primary" }, action);
  const heading = h("h2", { id: "dialog-title" }, title);
  const form = h("form", {}, heading, body, problem, h("footer", {}, cancel, confirm));
  const closing = new AbortController();
  dialog.addEventListener("close", () => closing.abort());
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (confirm.ariaDisabled) return;
    confirm.ariaDisabled = "true";
    try {
      advance(await submit(valuesOf(form), closing.signal), dialog);
    } catch (error) {
      problem.textContent = sentence(/** @type {Error} */ (error).message);
    }
    confirm.ariaDisabled = null;
  };
  return form;
}

/** @param {Step | string} outcome @param {HTMLDialogElement} dialog */
function advance(outcome, dialog) {
  if (typeof outcome === "string") {
    dialog.close();
    toast(outcome);
    // A deletion leaves the page, whose data is then gone and must not be asked for again.
    if (dialog.dataset.address === location.hash) refreshAll();
  } else {
    dialog.replaceChildren(stepForm(outcome, dialog));
    // On Cancel, so that a second Enter does not confirm what has not been read.
    dialog.querySelector("button")?.focus();
  }
}
