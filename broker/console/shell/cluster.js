// The state of the cluster, which the frame keeps watching from page to page.

import { apiUrl } from "../api/client.js";
import { recent } from "./history.js";
import { fetched } from "./resource.js";

/** @returns {import("./resource.js").Resource<Api.Cluster>} */
export const cluster = () => fetched(apiUrl("cluster"), 2000);

/** Bytes a second, between each two readings of the brokers' counters. */
export function throughput() {
  const readings = recent("cluster", cluster().data, ({ time, brokers }) => ({
    at: Date.parse(time),
    produced: brokers.reduce((sum, it) => sum + it.produced_bytes, 0),
    fetched: brokers.reduce((sum, it) => sum + it.fetched_bytes, 0),
  }));
  return readings.slice(1).flatMap((now, index) => {
    const before = readings[index];
    const seconds = (now.at - before.at) / 1000;
    const produced = (now.produced - before.produced) / seconds;
    const fetched = (now.fetched - before.fetched) / seconds;
    // A restart sets the counters back.
    return seconds > 0 && produced >= 0 && fetched >= 0 ? [{ at: now.at, produced, fetched }] : [];
  });
}
