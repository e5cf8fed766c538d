// The month's bill that the address asks for, and the links to it.

import { apiUrl } from "../../api/client.js";
import { parameter } from "../../shell/address.js";
import { fetched } from "../../shell/resource.js";
import { time } from "../../ui/format.js";
import { badge } from "../../ui/panels.js";

export const billQuery = () => ({
  month: parameter("month"),
  forecast: parameter("forecast") === "true",
});

/** @param {import("../../api/client.js").Query} query */
export function billUrl(query = {}) {
  const { month, forecast } = billQuery();
  return apiUrl(`invoices/${encodeURIComponent(month || "this")}`, { forecast, ...query });
}

/** @returns {import("../../shell/resource.js").Resource<Api.Bill>} */
export const bill = (account = "") => fetched(billUrl({ account }), 15_000);

/** @param {Api.Bill} bill */
export function billStatus({ month, status, through, closed_at }) {
  const detail = {
    closed: `closed at ${time(closed_at ?? through)} UTC`,
    preview: `with usage through ${time(through)} UTC`,
    forecast: "if the last day's usage goes on",
  };
  return [badge(status === "closed" ? "good" : "info", status), ` ${month}, ${detail[status]}`];
}
