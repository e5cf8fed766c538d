// All share groups, the worst off first.

import { apiUrl } from "../../api/client.js";
import { fetched } from "../../shell/resource.js";
import { searchBox, searched } from "../../ui/controls.js";
import { counted } from "../../ui/format.js";
import { card, code, emptyState, pageHeader } from "../../ui/panels.js";
import { whenLoaded } from "../../ui/when-loaded.js";
import { queueTable } from "./columns.js";

export function queuesPage() {
  /** @type {import("../../shell/resource.js").Resource<Api.Queue[]>} */
  const queues = fetched(apiUrl("queues"), 3000);
  const found = searched(queues.data ?? [], (it) => [it.group, ...it.topics].join("\n"));
  const noMatch = emptyState("No queue matches", "Try a shorter search.");
  const list = whenLoaded(queues, (all) => queueTable(found, all.length ? noMatch : noQueues()));
  return [
    pageHeader("Queues", {
      below: "Share groups. Counts are of offsets. The worst off come first.",
    }),
    card(queues.data ? counted(found.length, "queue") : "Queues", list, searchBox("Search queues")),
  ];
}

const noQueues = () =>
  emptyState(
    "No queues yet",
    "A queue appears once a worker joins a share group. Set one up with ",
    code("tierlog queue alter GROUP --start earliest --dead-letters dlq.GROUP"),
    ", then start a worker, such as ",
    code("kafka-console-share-consumer.sh"),
    " or your own ",
    code("KafkaShareConsumer"),
    ".",
  );
