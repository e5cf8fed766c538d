// Data from the broker, kept fresh for as long as it is on the screen.

import { ApiError, get } from "../api/client.js";
import { redraw, retain } from "./screen.js";

const RETRY_MS = 2000;
/** Waiting this many times as long as an answer took keeps a large cluster's load small. */
const REST_FACTOR = 10;
const MAX_REST_MS = 30_000;

/** @type {Set<Resource<any>>} */
const active = new Set();

/** @template T */
export class Resource {
  /** The last answer, which outlasts an outage. @type {T | undefined} */
  data;
  /** @type {ApiError | undefined} */
  error;
  #load;
  #everyMs;
  #attempt = new AbortController();
  #timer = 0;

  /** @param {(signal: AbortSignal) => Promise<T>} load @param {number} everyMs 0 for once. */
  constructor(load, everyMs) {
    this.#load = load;
    this.#everyMs = everyMs;
  }

  async refresh() {
    this.stop();
    this.#attempt = new AbortController();
    const [signal, began] = [this.#attempt.signal, performance.now()];
    try {
      this.data = await this.#load(signal);
      this.error = undefined;
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof ApiError)) throw error;
      this.error = error;
      if (!error.isOutage) this.data = undefined;
    }
    if (signal.aborted) return;
    redraw();
    const rest = Math.min(REST_FACTOR * (performance.now() - began), MAX_REST_MS);
    if (this.error?.isOutage) this.#refreshIn(RETRY_MS);
    else if (this.#everyMs && !this.error?.isDenial) this.#refreshIn(Math.max(this.#everyMs, rest));
  }

  stop() {
    this.#attempt.abort();
    clearTimeout(this.#timer);
  }

  /** @param {number} ms */
  #refreshIn(ms) {
    const { signal } = this.#attempt;
    this.#timer = setTimeout(() => {
      if (!document.hidden) this.refresh();
      else document.addEventListener("visibilitychange", () => this.refresh(), { signal });
    }, ms);
  }
}

/**
 * @template T
 * @param {string} key
 * @param {(signal: AbortSignal) => Promise<T>} load
 * @returns {Resource<T>}
 */
export function loaded(key, load, everyMs = 0) {
  return retain(key, (signal) => {
    const resource = new Resource(load, everyMs);
    active.add(resource);
    signal.addEventListener("abort", () => {
      active.delete(resource);
      resource.stop();
    });
    resource.refresh();
    return resource;
  });
}

/** @param {string} url @returns {Resource<any>} */
export const fetched = (url, everyMs = 0) => loaded(url, (signal) => get(url, signal), everyMs);

export function refreshAll() {
  for (const resource of active) if (!resource.error?.isDenial) resource.refresh();
}

export const outage = () => [...active].find((it) => it.error?.isOutage)?.error;
