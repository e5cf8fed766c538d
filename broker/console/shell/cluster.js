// The state of the cluster, which the frame keeps watching from page to page.

import { apiUrl } from "../api/client.js";
import { recent } from "./history.js";
import { fetched } from "./resource.js";

/** @returns {import("./resource.js").Resource<Api.Cluster>} */
export const cluster = () => fetched(apiUrl("cluster"), 2000);

/** Whether it has answered. The figures of one that has not are all 0. @param {Api.Broker} it */
export const isHeard = (it) => it.state === "up" || it.state === "stopping";

/** Bytes a second at each reading but the first, added up over the brokers that answered. */
export function throughput() {
  const readings = recent("cluster", cluster().data, ({ time, brokers }) => ({
    at: Date.parse(time),
    brokers: brokers.filter(isHeard),
  }));
  /** Each broker's last answer. @type {Map<number, Api.Broker>} */
  const last = new Map();
  let latest = 0;
  return readings.flatMap(({ at, brokers }) => {
    const rates = brokers.flatMap((it) => ratesSince(last.get(it.node), it));
    for (const it of brokers) last.set(it.node, it);
    // Behind a load balancer, the times come from several clocks.
    if (!rates.length || at <= latest) return [];
    latest = at;
    const produced = rates.reduce((sum, it) => sum + it.produced, 0);
    return [{ at, produced, fetched: rates.reduce((sum, it) => sum + it.fetched, 0) }];
  });
}

/**
 * Timed by the broker's own uptime, since the answer as a whole may have waited for another broker.
 * @param {Api.Broker | undefined} before
 * @param {Api.Broker} now
 */
function ratesSince(before, now) {
  if (!before) return [];
  const counters = /** @type {const} */ (["uptime_ms", "produced_bytes", "fetched_bytes"]);
  const hasRestarted = counters.some((it) => now[it] < before[it]);
  const [ms, produced, fetched] = counters.map((it) => now[it] - (hasRestarted ? 0 : before[it]));
  return ms > 0 ? [{ produced: (1000 * produced) / ms, fetched: (1000 * fetched) / ms }] : [];
}
