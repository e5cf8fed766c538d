// The cluster at a glance: what needs attention, what is stored, and what is flowing.

import { apiUrl } from "../api/client.js";
import { href } from "../shell/address.js";
import { cluster, throughput } from "../shell/cluster.js";
import { fetched } from "../shell/resource.js";
import { timeChart } from "../ui/chart.js";
import { bytes, count, counted } from "../ui/format.js";
import {
  badge,
  bullets,
  card,
  code,
  columns,
  figures,
  link,
  notice,
  pageHeader,
} from "../ui/panels.js";
import { table } from "../ui/table.js";
import { whenLoaded } from "../ui/when-loaded.js";
import { brokerFacts, brokerTable, replicationFigures } from "./brokers.js";
import { GROUP, noGroups, worstFirst } from "./group/columns.js";
import { noTopics, TOPIC } from "./topic/columns.js";

const TOP_ROWS = 5;

/** The pages that say more, by a warning's area. @type {Record<string, string>} */
const SECTIONS = { groups: "groups", queues: "queues", billing: "invoices", partitions: "topics" };

export function overviewPage() {
  const state = cluster();
  const isWell = state.data?.warnings.length === 0 && !state.error;
  return [
    pageHeader("Overview", { actions: isWell && badge("good", "No warnings") }),
    state.error?.isDenial
      ? notice("info", "Your login may not see the whole cluster. Here is what it may see.")
      : whenLoaded(state, summary),
    columns(largestTopics(), worstGroups()),
  ];
}

/** @param {Api.Cluster} it */
function summary(it) {
  const store = it.bucket.startsWith("file:") ? "in a local folder" : it.bucket;
  const flow = card("Throughput", throughputChart());
  return [
    it.warnings.length > 0 && notice("warn", bullets(it.warnings.map(warning))),
    figures(
      ["Retained", bytes(it.retained_bytes), "for consumers"],
      ["On disk", bytes(it.local_bytes), "in local segments"],
      ["In the bucket", bytes(it.remote_bytes), store],
      ["Topics", count(it.topics), counted(it.partitions, "partition")],
      ["Groups", count(it.groups), "of consumers"],
    ),
    it.brokers.length > 1
      ? [replicationFigures(it), brokerTable(it), flow]
      : columns(flow, card("Brokers", it.brokers.map(brokerFacts))),
  ];
}

/** @param {Api.Warning} warning */
function warning({ area, message, command }) {
  const section = SECTIONS[area];
  return [message, " ", section ? link(href([section]), `See ${section}`) : code(command)];
}

function throughputChart() {
  const rates = throughput();
  return timeChart({
    title: "Throughput",
    series: [
      { name: "Produced", points: rates.map((it) => [it.at, it.produced]) },
      { name: "Fetched", points: rates.map((it) => [it.at, it.fetched]) },
    ],
    format: (value) => `${bytes(value)}/s`,
    base: 1024,
  });
}

function largestTopics() {
  const list = whenLoaded(fetched(apiUrl("topics"), 5000), (/** @type {Api.Topic[]} */ topics) => {
    const largest = topics.toSorted((a, b) => b.retained_bytes - a.retained_bytes);
    const shown = unsortable([TOPIC.name, TOPIC.retained, TOPIC.local, TOPIC.remote]);
    const key = (/** @type {Api.Topic} */ it) => it.topic;
    return table(largest.slice(0, TOP_ROWS), { columns: shown, key, empty: noTopics() });
  });
  return card("Largest topics", list, link(href(["topics"]), "All topics"));
}

function worstGroups() {
  const list = whenLoaded(fetched(apiUrl("groups"), 3000), (/** @type {Api.Group[]} */ groups) => {
    const shown = unsortable([GROUP.name, GROUP.status, GROUP.lag]);
    const key = (/** @type {Api.Group} */ it) => it.group;
    return table(worstFirst(groups).slice(0, TOP_ROWS), { columns: shown, key, empty: noGroups() });
  });
  return card("Groups that are worst off", list, link(href(["groups"]), "All groups"));
}

/** @template Row @param {import("../ui/table.js").Column<Row>[]} all */
const unsortable = (all) => all.map((it) => ({ ...it, sort: undefined }));
