// A month's invoices, and the months that are closed.

import { apiUrl } from "../../api/client.js";
import { href } from "../../shell/address.js";
import { fetched } from "../../shell/resource.js";
import { barChart } from "../../ui/chart.js";
import { h } from "../../ui/dom.js";
import { counted, NONE, time } from "../../ui/format.js";
import {
  card,
  code,
  columns,
  emptyState,
  link,
  notice,
  pageHeader,
  tabs,
} from "../../ui/panels.js";
import { table } from "../../ui/table.js";
import { whenLoaded } from "../../ui/when-loaded.js";
import { bill, billQuery, billStatus } from "./bill.js";

const MAX_BARS = 8;
const MAX_NAMED = 10;

export function invoicesPage() {
  const [shown, { month, forecast }] = [bill(), billQuery()];
  return [
    pageHeader("Invoices", { below: shown.data && billStatus(shown.data) }),
    tabs([
      ["This month", href(["invoices"]), !month && !forecast],
      ["Forecast", href(["invoices"], { forecast: true }), !month && forecast],
      ["Last month", href(["invoices"], { month: "last" }), month === "last"],
    ]),
    whenLoaded(shown, (it) => [
      it.unpriced.length > 0 && unpriced(it.unpriced),
      it.invoices.length ? columns(accounts(it.invoices), charts(it.invoices)) : noInvoices(),
    ]),
    !shown.error?.isDenial &&
      card("Closed months", whenLoaded(fetched(apiUrl("invoices")), closedMonths)),
  ];
}

/** @param {string[]} names */
function unpriced(names) {
  const others = names.length - MAX_NAMED;
  const named = names.slice(0, MAX_NAMED).join(", ");
  const rest = others > 0 ? ` and ${counted(others, "other")}` : "";
  return notice("warn", `No plan prices the usage of ${named}${rest}.`);
}

function noInvoices() {
  const command = "tierlog plan example > standard.toml && tierlog plan apply standard.toml";
  const hint = ["Usage is metered already. To price it:", h("br"), code(command)];
  return whenLoaded(fetched(apiUrl("plans")), (plans) =>
    plans.length
      ? emptyState("No invoices", "No account had a plan in this month.")
      : emptyState("No plans yet", hint),
  );
}

/** @param {Api.Invoice[]} invoices */
function accounts(invoices) {
  /** @param {string} title @param {"total" | "forecast"} field */
  const money = (title, field) => ({
    title,
    class: "number",
    cell: (/** @type {Api.Invoice} */ it) => (it[field] ? `${it[field]} ${it.currency}` : NONE),
    sort: (/** @type {Api.Invoice} */ it) => Number(it[field]),
  });
  /** @param {Api.Invoice} it */
  const name = (it) => [
    link(href(["invoices", it.account], billQuery()), it.account),
    h("small", {}, it.id),
  ];
  const list = table(invoices, {
    key: (it) => it.account,
    columns: [
      { title: "Account", class: "name", cell: name, sort: (it) => it.account },
      money("Total", "total"),
      ...(hasForecasts(invoices) ? [money("Forecast", "forecast")] : []),
    ],
  });
  return card("Accounts", list);
}

/** One for each currency, since amounts in two do not share a scale. @param {Api.Invoice[]} all */
function charts(all) {
  const names = hasForecasts(all) ? ["Total", "Forecast"] : ["Total"];
  return [...new Set(all.map((it) => it.currency))].map((currency) => {
    const largest = all
      .filter((it) => it.currency === currency)
      .sort((a, b) => +b.total - +a.total);
    const rows = largest.slice(0, MAX_BARS).map((it) => ({
      label: it.account,
      values: [it.total, it.forecast ?? it.total].slice(0, names.length),
    }));
    const title = `Largest invoices, in ${currency}`;
    return card(title, barChart(title, names, rows));
  });
}

/** @param {Api.Invoice[]} invoices */
const hasForecasts = (invoices) => !billQuery().forecast && invoices.some((it) => it.forecast);

/** @param {Api.Bill[]} bills */
function closedMonths(bills) {
  return table(bills.toReversed(), {
    prefix: "months-",
    pageRows: 12,
    key: (it) => it.month,
    columns: [
      { title: "Month", cell: ({ month }) => link(href(["invoices"], { month }), month) },
      { title: "Closed (UTC)", class: "time", cell: (it) => time(it.closed_at ?? it.through) },
      { title: "Invoices", class: "number", cell: (it) => it.invoices.length },
    ],
    empty: emptyState("No month is closed yet", code("tierlog invoice close last"), " closes one."),
  });
}
