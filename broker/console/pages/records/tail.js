// Shows a topic's records as they are written.

import { retain } from "../../shell/screen.js";
import { button, filterForm } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { capitalized, counted, sentence } from "../../ui/format.js";
import { badge, card, emptyState, muted, notice } from "../../ui/panels.js";
import { chosenPartitions, partitionsFilter } from "./partitions.js";
import { MAX_ROWS, Stream } from "./stream.js";
import { gapNotice, recordTable } from "./table.js";

const TONES = /** @type {const} */ ({
  connecting: "warn",
  live: "good",
  paused: "plain",
  ended: "bad",
});

/** @param {Api.Topic} topic */
export function tailTab(topic) {
  const { list, note } = chosenPartitions(topic);
  const create = (/** @type {AbortSignal} */ signal) => new Stream(topic.topic, list, signal);
  const stream = retain(`tail ${topic.topic} ${list}`, create);
  const body = [
    stream.state === "ended" && notice("bad", sentence(stream.failure)),
    gapNotice(stream.gaps),
    recordTable(stream.records, {
      pageRows: MAX_ROWS,
      onopen: () => stream.pause(),
      empty: stream.isFollowing && emptyState("Waiting for records", "New ones appear here."),
    }),
  ];
  return [
    filterForm("Follow", partitionsFilter()),
    note,
    card("Live tail", body, controls(stream)),
  ];
}

/** @param {Stream} stream */
function controls(stream) {
  const { state, received } = stream;
  const kept = received > MAX_ROWS ? `, of which the last ${MAX_ROWS} are shown` : "";
  return h(
    "div",
    { class: "actions" },
    muted(counted(received, "record"), kept),
    h("span", { role: "status" }, badge(TONES[state], capitalized(state))),
    stream.isFollowing
      ? button("Pause", () => stream.pause())
      : button(state === "ended" ? "Start again" : "Resume", () => stream.resume()),
  );
}
