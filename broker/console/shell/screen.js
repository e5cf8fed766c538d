// Draws the whole console from one function, again whenever something has changed.

import { patch } from "../ui/patch.js";

/** @type {Map<string, { value: any, life: AbortController }>} */
const retained = new Map();
/** @type {Set<string>} */
const wanted = new Set();
let draw = () => {};
let isScheduled = false;

/** @param {HTMLElement} root @param {() => Element} view */
export function mount(root, view) {
  draw = () => {
    wanted.clear();
    patch(root, view());
    for (const [key, { life }] of retained) {
      if (wanted.has(key)) continue;
      retained.delete(key);
      life.abort();
    }
  };
  addEventListener("hashchange", draw);
  draw();
}

export function redraw() {
  if (isScheduled) return;
  isScheduled = true;
  requestAnimationFrame(() => {
    isScheduled = false;
    draw();
  });
}

/**
 * State that lasts for as long as every drawing asks for it. Then its signal aborts, so no page
 * has to clean up after itself.
 * @template T
 * @param {string} key
 * @param {(signal: AbortSignal) => T} create
 * @returns {T}
 */
export function retain(key, create) {
  wanted.add(key);
  if (!retained.has(key)) {
    const life = new AbortController();
    retained.set(key, { value: create(life.signal), life });
  }
  return retained.get(key)?.value;
}
