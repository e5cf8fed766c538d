// Which partitions a read takes.

import { parameter } from "../../shell/address.js";
import { textFilter } from "../../ui/controls.js";
import { count } from "../../ui/format.js";
import { notice } from "../../ui/panels.js";

const MAX_READ = 4000;

export const partitionsFilter = () =>
  textFilter("Partitions", "partitions", { placeholder: "All, or 0,3,8-11" });

/** @param {Api.Topic} topic */
export function chosenPartitions({ partition_count }) {
  const asked = parameter("partitions").trim();
  if (asked) return { list: asked, size: sizeOf(asked) };
  if (partition_count <= MAX_READ) return { list: "", size: partition_count };
  const list = `0-${MAX_READ - 1}`;
  const why = `One read takes at most ${count(MAX_READ)} partitions, so this is only ${list}.`;
  return { list, size: MAX_READ, note: notice("info", why, " Choose others above.") };
}

/** It is for the broker to refuse a list that makes no sense. @param {string} list */
function sizeOf(list) {
  const ranges = list.split(",").map((range) => range.split("-").map(Number));
  const size = ranges.reduce((sum, [first, last = first]) => sum + last - first + 1, 0);
  return size >= 1 ? Math.min(size, MAX_READ) : 1;
}
