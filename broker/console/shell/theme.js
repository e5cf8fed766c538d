// Light or dark: the system's choice until the user makes another, which is remembered.

import { h } from "../ui/dom.js";
import { redraw } from "./screen.js";

const KEY = "tierlog.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const { dataset } = document.documentElement;

export function applyTheme() {
  system.addEventListener("change", redraw);
  withStorage((storage) => {
    dataset.theme = storage.getItem(KEY) ?? "";
  });
}

export function themeSwitch() {
  const systems = system.matches ? "dark" : "light";
  const other = (dataset.theme || systems) === "dark" ? "light" : "dark";
  const onclick = () => {
    const choice = other === systems ? "" : other;
    dataset.theme = choice;
    withStorage((storage) => storage.setItem(KEY, choice));
    redraw();
  };
  return h("button", { type: "button", class: "theme", onclick }, `Use ${other} theme`);
}

/** @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // A browser may forbid storage. The choice then lasts until the page is closed.
  }
}
