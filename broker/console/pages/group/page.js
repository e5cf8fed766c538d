// One group: how it stands, and what to do about it.

import { apiUrl } from "../../api/client.js";
import { href } from "../../shell/address.js";
import { recent } from "../../shell/history.js";
import { fetched } from "../../shell/resource.js";
import { timeChart } from "../../ui/chart.js";
import { button } from "../../ui/controls.js";
import { count, counted, duration, NONE, rate } from "../../ui/format.js";
import { bullets, card, columns, figures, link, notice, pageHeader } from "../../ui/panels.js";
import { whenLoaded } from "../../ui/when-loaded.js";
import { removeGroup, seek } from "./changes.js";
import { drain, groupBadges, untilLoss } from "./columns.js";
import { lossesCard, membersCard, partitionsCard } from "./tables.js";

/** @param {string} name */
export function groupPage(name) {
  /** @type {import("../../shell/resource.js").Resource<Api.GroupDetail>} */
  const group = fetched(apiUrl("groups/describe", { group: name }), 2000);
  const { data } = group;
  return [
    pageHeader(name, {
      above: link(href(["groups"]), "Groups"),
      below: data && [groupBadges(data), ` ${data.state} · ${data.type} protocol`],
      actions: data && [
        button("Move offsets", () => seek(data)),
        button("Delete group", () => removeGroup(data), { class: "bad" }),
      ],
    }),
    whenLoaded(group, (it) => [
      it.advice.length > 0 &&
        notice(it.near_loss || it.missed ? "bad" : "warn", bullets(it.advice)),
      standing(it),
      charts(it),
      partitionsCard(it),
      membersCard(it),
      it.losses.length > 0 && lossesCard(it),
    ]),
  ];
}

/** @param {Api.Group} it */
function standing(it) {
  const loss = it.loss_in_ms === null ? NONE : untilLoss(it.loss_in_ms);
  const headroom = it.headroom_ms !== null && `${untilLoss(it.headroom_ms)} if it stopped`;
  return figures(
    ["Lag", count(it.lag), `${duration(it.behind_ms)} behind`],
    ["Consumed", rate(it.consumption_per_second), `${rate(it.arrival_per_second)} arriving`],
    ["Drains in", drain(it), "at these rates"],
    ["Loses data in", loss, headroom],
    ["Members", count(it.member_count), counted(it.idle_members, "idle member")],
  );
}

/** @param {Api.Group} group */
function charts(group) {
  const samples = recent(`group ${group.group}`, group, (it) => ({
    at: Date.now(),
    lag: it.lag,
    arriving: it.arrival_per_second,
    consumed: it.consumption_per_second,
  }));
  const measured = samples.filter((it) => it.arriving !== null);
  const lag = timeChart({
    title: "Lag",
    series: [{ name: "Offsets waiting", points: samples.map((it) => [it.at, it.lag]) }],
    format: count,
  });
  const rates = timeChart({
    title: "Arrival and consumption",
    series: [
      { name: "Arriving", points: measured.map((it) => [it.at, it.arriving ?? 0]) },
      { name: "Consumed", points: measured.map((it) => [it.at, it.consumed ?? 0]) },
    ],
    format: rate,
  });
  return columns(card("Lag", lag), card("Arrival and consumption", rates));
}
