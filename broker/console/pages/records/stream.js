// Follows a topic, and keeps its newest records.

import { ApiError, apiUrl, get, topicRoute } from "../../api/client.js";
import { redraw } from "../../shell/screen.js";

export const MAX_ROWS = 100;
const RETRY_MS = 1000;

export class Stream {
  /** Newest first. @type {Api.LogRecord[]} */
  records = [];
  /** @type {Api.Gap[]} */
  gaps = [];
  received = 0;
  /** @type {"connecting" | "live" | "paused" | "ended"} */
  state = "connecting";
  failure = "";
  #route;
  #query;
  /** @type {EventSource | undefined} */
  #source;
  #timer = 0;

  /** @param {string} topic @param {string} partitions @param {AbortSignal} signal */
  constructor(topic, partitions, signal) {
    this.#route = topicRoute(topic);
    this.#query = { partitions, after: "" };
    signal.addEventListener("abort", () => this.#disconnect());
    // What is read is billed, so nothing is read for a tab that nobody sees.
    const follow = () => {
      if (document.hidden) this.#disconnect();
      else if (this.isFollowing) this.resume();
    };
    document.addEventListener("visibilitychange", follow, { signal });
    this.resume();
  }

  get isFollowing() {
    return this.state === "connecting" || this.state === "live";
  }

  pause() {
    this.#disconnect();
    if (this.isFollowing) this.#become("paused");
  }

  /** Goes on after the last record that came, or from the end if the stream had failed. */
  resume() {
    this.#disconnect();
    if (this.state === "ended") [this.records, this.gaps, this.#query.after] = [[], [], ""];
    const source = new EventSource(apiUrl(`${this.#route}/tail`, this.#query));
    source.addEventListener("message", ({ data }) => this.#take(JSON.parse(data)));
    source.addEventListener("failure", ({ data }) => this.#end(JSON.parse(data).error));
    source.addEventListener("error", () => this.#recover(source));
    this.#source = source;
    this.#become("connecting");
  }

  /** @param {Api.Page} page */
  #take({ records, gaps, cursor }) {
    this.#query.after = cursor;
    this.received += records.length;
    this.records = [...records.toReversed(), ...this.records].slice(0, MAX_ROWS);
    this.gaps = [...this.gaps, ...gaps].slice(-MAX_ROWS);
    this.#become("live");
  }

  /**
   * The browser reconnects by itself, unless it was refused. It does not say why, so a plain read
   * finds that out.
   * @param {EventSource} source
   */
  async #recover(source) {
    this.#become("connecting");
    if (source.readyState !== EventSource.CLOSED) return;
    const probe = apiUrl(`${this.#route}/records`, { ...this.#query, from: "end", limit: 1 });
    const outcome = await get(probe).catch((error) => error);
    if (source !== this.#source) return;
    if (outcome instanceof ApiError && !outcome.isOutage) this.#end(outcome.message);
    else this.#timer = setTimeout(() => this.resume(), RETRY_MS);
  }

  /** @param {string} failure */
  #end(failure) {
    this.#disconnect();
    this.failure = failure;
    this.#become("ended");
  }

  #disconnect() {
    clearTimeout(this.#timer);
    this.#source?.close();
    this.#source = undefined;
  }

  /** @param {Stream["state"]} state */
  #become(state) {
    this.state = state;
    redraw();
  }
}
