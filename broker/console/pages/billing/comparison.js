// The answer to a what-if: a month before and after, line by line.

import { barChart } from "../../ui/chart.js";
import { h } from "../../ui/dom.js";
import { bytes, NONE } from "../../ui/format.js";
import { bullets, card, columns, figures, notice } from "../../ui/panels.js";
import { table } from "../../ui/table.js";

/** @typedef {{ title: string, before?: Api.CostLine, after?: Api.CostLine }} Pair */

/** @param {Api.WhatIf} answer */
export function comparison({ headline, findings, commands, saving, before, after }) {
  const { currency } = before;
  const isDearer = saving.startsWith("-");
  const pairs = paired(before, after);
  const title = `A month, in ${currency}`;
  const bars = pairs
    .map((it) => ({ label: it.title, values: [it.before?.amount ?? "0", it.after?.amount ?? "0"] }))
    .filter((it) => it.values.some(Number));
  const lines = table(pairs, {
    columns: [
      { title: "Line", class: "name", cell: (it) => it.title },
      { title: "Before", class: "number", cell: (it) => amount(it.before) },
      { title: "After", class: "number", cell: (it) => amount(it.after) },
    ],
  });
  return [
    notice(isDearer ? "warn" : "good", h("strong", {}, headline)),
    figures(
      ["Before", `${before.monthly_cost} ${currency}`, "a month"],
      ["After", `${after.monthly_cost} ${currency}`, "a month"],
      [isDearer ? "Extra cost" : "Saving", `${saving.replace("-", "")} ${currency}`, "a month"],
      ["Disk at its peak", bytes(after.disk_peak_bytes), `${bytes(before.disk_peak_bytes)} before`],
    ),
    card("Findings", bullets(findings)),
    columns(
      card("By line", lines),
      bars.length > 0 && card(title, barChart(title, ["Before", "After"], bars)),
    ),
    commands.length > 0 && card("To apply it", h("pre", {}, commands.join("\n"))),
  ];
}

/** Either side may have lines that the other lacks. @param {Api.Outcome[]} outcomes */
function paired(...outcomes) {
  /** @type {Map<string, Pair>} */
  const pairs = new Map();
  for (const [index, side] of ["before", "after"].entries()) {
    for (const line of outcomes[index].total.lines) {
      const key = `${line.item} ${line.class}`;
      pairs.set(key, { title: line.title, ...pairs.get(key), [side]: line });
    }
  }
  return [...pairs.values()];
}

/** @param {Api.CostLine | undefined} line */
const amount = (line) =>
  line ? [line.amount, h("small", { class: "minor" }, `${line.quantity} ${line.unit}`)] : NONE;
