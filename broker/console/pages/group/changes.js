// The forms that move a group's offsets, after a trial, and that delete it.

import { apiUrl, send } from "../../api/client.js";
import { href } from "../../shell/address.js";
import { field, input, select } from "../../ui/controls.js";
import { openDialog } from "../../ui/dialog.js";
import { h } from "../../ui/dom.js";
import { count, counted, NONE } from "../../ui/format.js";
import { muted, notice } from "../../ui/panels.js";
import { table } from "../../ui/table.js";

const MAX_MOVES_SHOWN = 10;

/** @param {Api.Group} group */
export function seek(group) {
  const topics = {
    "": "All of its topics",
    ...Object.fromEntries(group.topics.map((it) => [it, it])),
  };
  const forms = "start, end, an offset, -N for N before the end, a time, or an age such as 10m.";
  openDialog({
    title: `Move the offsets of ${group.group}`,
    body: [
      stillRunning(group),
      field("Move to", input("to", { required: true }), forms),
      field("Topic", select("topic", topics)),
      field("Partitions", input("partitions", { placeholder: "All, or 0,3,8-11" })),
    ],
    action: "Preview",
    async submit({ to, topic, partitions }) {
      const url = apiUrl("groups/seek");
      const request = {
        group: group.group,
        to,
        topics: topic ? [topic] : [],
        partitions: partitions || null,
      };
      return {
        title: "Move these offsets?",
        body: preview(await send("POST", url, { ...request, dry_run: true })),
        action: "Move",
        isDangerous: true,
        submit: async () =>
          `Moved ${counted((await send("POST", url, request)).length, "offset")}.`,
      };
    },
  });
}

/** @param {Api.Group} group */
export function removeGroup(group) {
  const effect = "Its offsets will be forgotten. A consumer then starts by its auto.offset.reset.";
  openDialog({
    title: `Delete ${group.group}?`,
    body: [stillRunning(group), h("p", {}, effect)],
    action: "Delete",
    isDangerous: true,
    async submit() {
      await send("DELETE", apiUrl("groups", { group: group.group }));
      location.hash = href(["groups"]);
      return `Deleted ${group.group}.`;
    },
  });
}

/** @param {Api.Group} group */
const stillRunning = ({ member_count }) =>
  member_count > 0 && notice("warn", `Stop its ${counted(member_count, "member")} first.`);

/** @param {Api.Move[]} moves */
function preview(moves) {
  const lag = moves.reduce((sum, it) => sum + it.lag, 0);
  const others = moves.length - MAX_MOVES_SHOWN;
  return [
    h("p", {}, `The lag of ${counted(moves.length, "partition")} will be ${count(lag)}.`),
    table(moves.slice(0, MAX_MOVES_SHOWN), {
      columns: [
        { title: "Partition", class: "name", cell: (it) => `${it.topic}-${it.partition}` },
        { title: "From", class: "number", cell: (it) => it.from ?? NONE },
        { title: "To", class: "number", cell: (it) => it.to },
        { title: "Lag", class: "number", cell: (it) => count(it.lag) },
      ],
    }),
    others > 0 && muted(`And ${counted(others, "other")}.`),
  ];
}
