// The forms that give a queue's dead letters back, or discard them.

import { apiUrl, send } from "../../api/client.js";
import { field, select } from "../../ui/controls.js";
import { openDialog } from "../../ui/dialog.js";
import { h } from "../../ui/dom.js";
import { count, counted, sentence } from "../../ui/format.js";
import { notice } from "../../ui/panels.js";

const PAUSE_MS = 1000;
const OUTCOMES = /** @type {const} */ (["revived", "republished", "lost", "discarded"]);

/** @typedef {Record<(typeof OUTCOMES)[number], number>} Tally */

/** @param {Api.QueueDetail} queue */
export function redrive(queue) {
  const effect =
    "Each record goes back to the workers with all its attempts. One that has left its topic is " +
    "written there again from its letter's copy, and every other group then sees it too.";
  ask(queue, "Redrive", effect);
}

/** @param {Api.QueueDetail} queue */
export function discard(queue) {
  const effect = "They can then no longer be redriven. They stay in their topic until they expire.";
  ask(queue, "Discard", effect);
}

/** @param {Api.QueueDetail} queue @param {"Redrive" | "Discard"} action @param {string} effect */
function ask(queue, action, effect) {
  const discards = action === "Discard";
  const progress = notice("info");
  progress.role = "status";
  openDialog({
    title: `${action} the dead letters of ${queue.group}?`,
    body: [h("p", {}, effect), field("For records of", select("topic", sources(queue))), progress],
    action,
    isDangerous: discards,
    submit: ({ topic }, closed) =>
      run({ group: queue.group, topic: topic || null, discard: discards }, closed, (text) => {
        progress.textContent = text;
      }),
  });
}

/** Labels, by topic. @param {Api.QueueDetail} queue */
function sources({ partitions, dead_letters }) {
  const letters = new Map([["", dead_letters]]);
  for (const { topic, dead_letters } of partitions) {
    if (dead_letters) letters.set(topic, (letters.get(topic) ?? 0) + dead_letters);
  }
  /** @param {[string, number]} entry */
  const choice = ([topic, sum]) => [topic, `${topic || "All topics"} (${counted(sum, "letter")})`];
  return Object.fromEntries([...letters].map(choice));
}

/**
 * Calls until the broker is done or the dialog is closed. The broker keeps the place.
 * @param {object} request @param {AbortSignal} closed @param {(progress: string) => void} show
 */
async function run(request, closed, show) {
  const tally = { revived: 0, republished: 0, lost: 0, discarded: 0 };
  let until = null;
  show("Working…");
  while (!closed.aborted) {
    /** @type {Api.Redriven} */
    const part = await send("POST", apiUrl("queues/redrive"), { ...request, until }).catch(
      (error) => {
        show("");
        if (!Object.values(tally).some(Boolean)) throw error;
        throw new Error(`${sentence(error.message)} ${stopped(tally)}`);
      },
    );
    for (const outcome of OUTCOMES) tally[outcome] += part[outcome];
    until = part.until;
    if (!until) return `Done: ${spelled(tally)}.`;
    const waiting = part.is_waiting ? " Waiting for the workers to catch up." : "";
    show(`So far: ${spelled(tally)}.${waiting} It is safe to cancel.`);
    if (part.is_waiting) await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
  return stopped(tally);
}

/** @param {Tally} tally */
const stopped = (tally) => `Stopped with ${spelled(tally)}. Run it again to go on.`;

/** @param {Tally} tally */
function spelled(tally) {
  const parts = OUTCOMES.filter((it) => tally[it]).map((it) => `${count(tally[it])} ${it}`);
  return parts.join(", ") || "no letters";
}
