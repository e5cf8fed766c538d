// The audit trail, newest first.

import { apiUrl } from "../api/client.js";
import { hrefWith, parameter } from "../shell/address.js";
import { fetched } from "../shell/resource.js";
import { button, filterForm, suggestions, textFilter } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { count, time } from "../ui/format.js";
import { prettyJson } from "../ui/json.js";
import { card, code, emptyState, link, pageHeader } from "../ui/panels.js";
import { table } from "../ui/table.js";
import { whenLoaded } from "../ui/when-loaded.js";

const FILTERS = ["type", "topic", "group", "account", "from", "to"];
const TYPES =
  "account acl budget clock group invoice login month ownership plan queue quota records topic user";
const FIRST_LIMIT = 500;
const MAX_LIMIT = 100_000;
const SUMMARY_OMITS = ["who", "topic", "topic_id", "account"];

/** @type {import("../ui/table.js").Column<Api.AuditEvent>[]} */
const COLUMNS = [
  { title: "Time (UTC)", class: "time minor", cell: (it) => time(it.time) },
  { title: "Type", cell: (it) => code(it.type) },
  { title: "Subject", class: "name", cell: (it) => it.subject },
  { title: "Who", class: "name minor", cell: (it) => it.data.who?.principal },
  { title: "Data", class: "clip rest minor muted", cell: summary },
];

export function auditPage() {
  const filters = Object.fromEntries(FILTERS.map((name) => [name, parameter(name)]));
  const limit = Number(parameter("limit")) || FIRST_LIMIT;
  // It is read once, so that rows do not move while they are being read.
  const events = fetched(apiUrl("audit", { ...filters, limit }));
  return [
    pageHeader("Audit", { below: "Who changed what, and which records were removed." }),
    filterForm(
      "Filter",
      textFilter("Type", "type", { list: "types", placeholder: "Any" }),
      textFilter("Topic", "topic"),
      textFilter("Group", "group"),
      textFilter("Account", "account"),
      textFilter("From", "from", { placeholder: "YYYY-MM-DD" }),
      textFilter("To", "to", { placeholder: "Now" }),
      suggestions("types", TYPES.split(" ")),
    ),
    card(
      "Events",
      whenLoaded(events, (found) => eventTable(found, limit)),
      button("Refresh", () => events.refresh()),
    ),
  ];
}

/** @param {Api.AuditEvent[]} events @param {number} limit */
function eventTable(events, limit) {
  const more = Math.min(limit * 10, MAX_LIMIT);
  const older = more > limit && link(hrefWith({ limit: more }), "Load older ones");
  return [
    table(events.toReversed(), {
      columns: COLUMNS,
      key: (it) => it.id,
      details: (it) => prettyJson(JSON.stringify(it)),
      empty: emptyState("No events", "Nothing that matches has been recorded."),
    }),
    events.length === limit && h("p", {}, `These are the latest ${count(limit)}. `, older),
  ];
}

/** @param {Api.AuditEvent} event */
function summary({ data }) {
  const told = Object.entries(data).filter(([key]) => !SUMMARY_OMITS.includes(key));
  return told.map(([key, value]) => `${key}: ${JSON.stringify(value)}`).join(", ");
}
