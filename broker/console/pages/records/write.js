// The form that writes one record.

import { apiUrl, send, topicRoute } from "../../api/client.js";
import { field, input, pairs, select, textarea } from "../../ui/controls.js";
import { openDialog } from "../../ui/dialog.js";

const FORMS = { text: "Text or JSON", base64: "Base64", tombstone: "None: write a tombstone" };

/** @param {Api.Topic} topic */
export function writeRecord({ topic, partition_count }) {
  const range = { type: "number", min: 0, max: partition_count - 1, placeholder: "By the key" };
  openDialog({
    title: `Write to ${topic}`,
    body: [
      field("Key", input("key", { placeholder: "None" })),
      field("Value", textarea("value", { rows: 6 })),
      field("Format", select("form", FORMS)),
      field(
        "Headers",
        textarea("headers", { rows: 2, placeholder: "name=value" }),
        "One on each line.",
      ),
      field("Partition", input("partition", range)),
    ],
    action: "Write",
    async submit(values) {
      const url = apiUrl(`${topicRoute(topic)}/records`);
      const { records } = await send("POST", url, { records: [recordOf(values)] });
      const [{ partition, offset, error }] = records;
      if (error) throw new Error(error);
      return `Wrote offset ${offset} of partition ${partition}.`;
    },
  });
}

/** @param {Record<string, string>} values */
function recordOf({ key, value, form, headers, partition }) {
  const data = form === "base64" ? { base64: value.replaceAll(/\s/g, "") } : value;
  return {
    key: key || null,
    value: form === "tombstone" ? null : data,
    headers: pairs(headers).map(([key, value]) => ({ key, value })),
    partition: partition ? Number(partition) : null,
  };
}
