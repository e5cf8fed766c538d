// One queue: how it stands, and what to do about it.

import { apiUrl } from "../../api/client.js";
import { href } from "../../shell/address.js";
import { fetched } from "../../shell/resource.js";
import { button } from "../../ui/controls.js";
import { count, counted } from "../../ui/format.js";
import { bullets, figures, link, notice, pageHeader } from "../../ui/panels.js";
import { whenLoaded } from "../../ui/when-loaded.js";
import { age, isUnattended, queueBadges, trouble } from "./columns.js";
import { discard, redrive } from "./redrive.js";
import { partitionsCard, settingsCard, workersCard } from "./tables.js";

/** @param {string} name */
export function queuePage(name) {
  /** @type {import("../../shell/resource.js").Resource<Api.QueueDetail>} */
  const queue = fetched(apiUrl("queues/describe", { group: name }), 2000);
  const { data } = queue;
  return [
    pageHeader(name, {
      above: link(href(["queues"]), "Queues"),
      below: data && [queueBadges(data), " ", fate(data)],
      actions: data && actions(data),
    }),
    whenLoaded(queue, (it) => [
      warnings(it),
      standing(it),
      partitionsCard(it),
      workersCard(it),
      settingsCard(it),
    ]),
  ];
}

/** @param {Api.QueueDetail} queue */
function actions(queue) {
  const hasLetters = queue.dead_letters > 0;
  // A button that is truly disabled would drop the focus once its letters are gone.
  const state = { "aria-disabled": !hasLetters && "true" };
  return [
    button("Redrive", () => hasLetters && redrive(queue), state),
    button("Discard", () => hasLetters && discard(queue), { class: "bad", ...state }),
  ];
}

/** @param {Api.Queue} queue */
const fate = ({ attempts, dead_letter_topic: topic }) => [
  `A record that is rejected, or fails ${counted(attempts, "attempt")}, `,
  topic ? ["goes to ", link(href(["topics", topic, "records"]), topic)] : "is dropped",
  ".",
];

/** @param {Api.Queue} it */
function warnings(it) {
  const grave = [
    trouble(it),
    it.dropped > 0 && `It gave up ${counted(it.dropped, "offset")} without a dead-letter topic.`,
    it.missed > 0 && `It missed ${counted(it.missed, "offset")}, removed while unfinished.`,
  ].filter(Boolean);
  const all = isUnattended(it) ? [...grave, "Records wait, and no worker is running."] : grave;
  return all.length > 0 && notice(grave.length ? "bad" : "warn", bullets(all));
}

/** @param {Api.QueueDetail} it */
function standing(it) {
  const due = it.dead_letters_due > 0 && `${count(it.dead_letters_due)} more to be written`;
  const events = link(href(["audit"], { type: "queue", group: it.group }), "In the audit trail");
  return figures(
    ["Depth", count(it.depth), "waiting for a worker"],
    ["In flight", count(it.in_flight), "locked for a worker"],
    ["Oldest", age(it.oldest_age_ms), "unfinished record"],
    ["Dead letters", count(it.dead_letters), due || events],
    ["Workers", count(it.worker_count), `on ${counted(it.partitions.length, "partition")}`],
  );
}
