// The brokers on the overview: a lone one in full, or a cluster's with the state of its replicas.

import { isHeard } from "../shell/cluster.js";
import { gauge } from "../ui/chart.js";
import { h } from "../ui/dom.js";
import { bytes, count, counted, duration, NONE } from "../ui/format.js";
import { badge, card, code, figures, muted, stack } from "../ui/panels.js";
import { numeric, table } from "../ui/table.js";

/** @type {Record<string, import("../ui/panels.js").Tone>} */
const TONES = { up: "good", stopping: "warn", unreachable: "warn", down: "bad" };

/** @param {Api.Cluster} it */
export function replicationFigures(it) {
  const up = it.brokers.filter((broker) => broker.state === "up").length;
  const controller =
    it.controller === null ? "no controller" : `${it.controller} is the controller`;
  return figures(
    ["Brokers up", `${up} of ${it.brokers.length}`, controller],
    ["Leaderless", count(it.offline_partitions), "partitions, internal too"],
    ["Under-replicated", count(it.under_replicated_partitions), "partitions, internal too"],
    ["Moving", count(it.moving_partitions), "partitions, internal too"],
  );
}

/** @param {Api.Cluster} cluster */
export function brokerTable({ brokers, controller }) {
  /** @param {Api.Broker} it */
  const state = (it) => [
    badge(TONES[it.state] ?? "plain", it.state),
    it.draining && badge("warn", "draining"),
    it.node === controller && badge("info", "controller"),
  ];
  const list = table(brokers, {
    prefix: "brokers-",
    key: (it) => it.node,
    details: (it) => stack(brokerFacts(it)),
    columns: [
      { title: "Broker", cell: (it) => String(it.node), sort: (it) => it.node },
      { title: "State", cell: state, sort: (it) => it.state },
      { title: "Rack", class: "minor", cell: (it) => it.rack ?? NONE, sort: (it) => it.rack ?? "" },
      numeric("Leaders", (it) => it.leaders),
      numeric("Replicas", (it) => it.replicas),
      reported("Connections", (it) => it.connections, count),
      reported("Disk used", (it) => it.disk_used_bytes, bytes),
      reported("Disk budget", (it) => it.disk_budget_bytes, bytes),
      reported("Up for", (it) => it.uptime_ms, duration),
    ],
  });
  return card("Brokers", list);
}

/**
 * A figure that only the broker itself knows.
 * @param {string} title
 * @param {(broker: Api.Broker) => number} value
 * @param {(value: number) => string} format
 */
const reported = (title, value, format) =>
  numeric(
    title,
    (/** @type {Api.Broker} */ it) => (isHeard(it) ? value(it) : null),
    format,
    "minor",
  );

/** @param {Api.Broker} it */
export function brokerFacts(it) {
  const own = [
    `version ${it.version}`,
    `up ${duration(it.uptime_ms)}`,
    counted(it.connections, "connection"),
  ];
  const facts = [...(isHeard(it) ? own : [it.state]), it.rack && `rack ${it.rack}`];
  const taken = `${bytes(it.disk_used_bytes)} of ${bytes(it.disk_budget_bytes)}`;
  const share = it.disk_used_bytes / it.disk_budget_bytes;
  return [
    h("p", {}, h("strong", {}, `Node ${it.node} `), muted(facts.filter(Boolean).join(" · "))),
    h("div", {}, h("h3", {}, "Listeners"), code(it.listeners.join(", "))),
    isHeard(it) &&
      h("div", {}, h("h3", {}, "Disk budget"), taken, gauge("Disk budget taken", share)),
  ];
}
