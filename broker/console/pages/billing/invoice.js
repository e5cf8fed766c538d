// One account's invoice for a month.

import { href } from "../../shell/address.js";
import { barChart } from "../../ui/chart.js";
import { h } from "../../ui/dom.js";
import { card, code, emptyState, figures, link, muted, pageHeader } from "../../ui/panels.js";
import { table } from "../../ui/table.js";
import { whenLoaded } from "../../ui/when-loaded.js";
import { bill, billQuery, billStatus, billUrl } from "./bill.js";
import { useColumns } from "./columns.js";

const MAX_BARS = 12;

/** @type {import("../../ui/table.js").Column<Api.Line>[]} */
const LINES = [
  { title: "Line", class: "name", cell: (it) => it.description },
  { title: "Quantity", class: "number", cell: (it) => it.usage?.quantity },
  { title: "Unit", class: "minor", cell: (it) => it.usage?.unit },
  { title: "Price", class: "number minor", cell: (it) => it.usage?.price },
  { title: "Amount", class: "number", cell: (it) => it.amount },
];

/** @param {string} account */
export function invoicePage(account) {
  const shown = bill(account);
  const printable = {
    class: "button",
    href: billUrl({ account, format: "html" }),
    target: "_blank",
  };
  return [
    pageHeader(account, {
      above: link(href(["invoices"], billQuery()), "Invoices"),
      below: shown.data && billStatus(shown.data),
      actions: shown.data && h("a", printable, "Printable invoice"),
    }),
    whenLoaded(shown, (it) => it.invoices.map(contents)),
  ];
}

/** @param {Api.Invoice} invoice */
function contents({ id, issuer, currency, total, forecast, lines, topics, seal }) {
  const title = `Amounts, in ${currency}`;
  const largest = lines.toSorted((a, b) => +b.amount - +a.amount).slice(0, MAX_BARS);
  const bars = largest.map((it) => ({ label: it.description, values: [it.amount] }));
  const used = table(topics, {
    prefix: "topics-",
    key: (it) => it.topic,
    columns: [
      { title: "Topic", class: "name", cell: (it) => it.topic, sort: (it) => it.topic },
      ...useColumns(topics),
    ],
    empty: emptyState("No topics", "The account had none in this month."),
  });
  return [
    figures(
      ["Total", `${total} ${currency}`, `Issuer: ${issuer}`],
      forecast
        ? ["Forecast", `${forecast} ${currency}`, "at the month's end"]
        : ["Number", id ?? "None yet"],
    ),
    card("Lines", table(lines, { columns: LINES })),
    lines.length > 0 && card(title, barChart(title, ["Amount"], bars)),
    card("Topics", used),
    seal && muted("SHA-256 of the account's rows in the ledger: ", code(seal.sha256)),
  ];
}
