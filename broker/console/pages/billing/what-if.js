// Asks what a topic would cost under other settings. It changes nothing.

import { apiUrl } from "../../api/client.js";
import { hrefWith, parameter } from "../../shell/address.js";
import { fetched } from "../../shell/resource.js";
import { filterForm, suggestions, textFilter } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { emptyState, link, muted, pageHeader } from "../../ui/panels.js";
import { whenLoaded } from "../../ui/when-loaded.js";
import { comparison } from "./comparison.js";

const MAX_SUGGESTIONS = 200;
const EXAMPLES = {
  "Keep one day": "retention.ms=1d",
  "Keep 30 days": "retention.ms=30d",
  "Upload less often": "tier.max.lag.ms=15m",
  "Keep an hour on disk": "local.retention.ms=1h",
};

export function whatIfPage() {
  const [topic, set, history, sheet, keys] = ["topic", "set", "history", "sheet", "keys"].map(
    parameter,
  );
  /** @type {Api.Topic[]} */
  const topics = fetched(apiUrl("topics")).data ?? [];
  const names = topics.slice(0, MAX_SUGGESTIONS).map((it) => it.topic);
  const examples = Object.entries(EXAMPLES).map(([label, set]) =>
    link(hrefWith({ set, topic: topic || names[0] }), label),
  );
  const settings = {
    required: true,
    class: "wide",
    placeholder: "retention.ms=7d;segment.bytes=64MiB",
  };
  return [
    pageHeader("What-if", { below: "Price a topic under other settings. Nothing is changed." }),
    filterForm(
      "Compare",
      textFilter("Topic", "topic", { required: true, list: "topics" }),
      textFilter("Settings to try", "set", settings),
      textFilter("History", "history", { placeholder: "7d" }),
      textFilter("Price sheet", "sheet", { placeholder: "The bucket's" }),
      set.includes("compact") && textFilter("Different keys", "keys", { type: "number", min: 1 }),
      suggestions("topics", names),
    ),
    h("div", { class: "actions" }, muted("Try:"), examples),
    topic && set
      ? whenLoaded(
          fetched(apiUrl("cost/what-if", { topic, set, history, sheet, keys })),
          comparison,
          "Simulating a month under both settings. Short segments make that take longer…",
        )
      : emptyState("Choose a topic and a setting", "Its own traffic is played under both."),
  ];
}
