// Draws every chart, in percentages, so that it fits any width while its text keeps its size.

import { h, svg } from "./dom.js";

/**
 * @typedef {{ name: string, points: [at: number, value: number][] }} Series
 * @typedef {object} TimeChart
 * @property {string} title
 * @property {Series[]} series
 * @property {(value: number) => string} format
 * @property {number} [base] 1024 makes the axis round in bytes.
 * @property {number} [stepMs] Draws columns of this width, in place of lines.
 */

const MIN_LIVE_SPAN_MS = 30_000;
const MIN_COLUMNS = 12;
const MAX_TOOLTIPS = 150;
const DAY_MS = 86_400_000;

/** @param {TimeChart} chart */
export function timeChart({ title, series, format, base = 1000, stepMs = 0 }) {
  const points = series.flatMap((it) => it.points);
  const times = series[0].points.map(([at]) => at);
  const end = (times.at(-1) ?? Date.now()) + stepMs;
  const span = Math.max(end - (times[0] ?? end), stepMs * MIN_COLUMNS || MIN_LIVE_SPAN_MS);
  const top = axisTop(peak(points), base);
  const x = (/** @type {number} */ at) => round(100 - (100 * (end - at)) / span);
  const y = (/** @type {number} */ value) => round(100 - (100 * value) / top);
  const step = (100 * stepMs) / span;

  const shapes = series.map((it, index) => {
    const placed = it.points.map(([at, value]) => [x(at), y(value)]);
    const drawn = stepMs ? columns(placed, step, index, series.length) : line(placed);
    return svg("g", { class: `series-${index}` }, drawn);
  });
  const tooltips = (times.length > MAX_TOOLTIPS ? [] : times).map((at, place) => {
    const values = series.map((it) => `${it.name}: ${format(it.points[place][1])}`);
    const left = stepMs ? x(at) : x(times[place - 1] ?? at);
    const band = { class: "band", x: left, width: step || round(x(at) - left), height: 100 };
    return svg("rect", band, svg("title", {}, [timeLabel(at, span), ...values].join("\n")));
  });
  const stretched = { viewBox: "0 0 100 100", preserveAspectRatio: "none" };
  const summaries = series.map(({ name, points }) => {
    const last = points.at(-1);
    if (!last) return `${name}: no data yet`;
    return `${name}: latest ${format(last[1])}, highest ${format(peak(points))}`;
  });
  const plot = svg(
    "svg",
    { class: "plot", role: "img", "aria-label": [title, ...summaries].join(". ") },
    valueAxis(top, format),
    timeAxis(end, span),
    svg("svg", stretched, shapes, tooltips),
    !points.length && svg("text", { x: "50%", y: "40%", "text-anchor": "middle" }, "Measuring…"),
  );
  const labels = series.map(({ name, points }) => {
    const last = stepMs ? undefined : points.at(-1);
    return last ? `${name} ${format(last[1])}` : name;
  });
  return h("figure", { class: "chart" }, plot, legend(labels));
}

/**
 * Horizontal bars on one scale, each with its figure as text.
 * @param {string} title
 * @param {string[]} names
 * @param {{ label: string, values: string[] }[]} rows Decimal strings, one for each name.
 */
export function barChart(title, names, rows) {
  const top = Math.max(...rows.flatMap((it) => it.values.map((value) => Math.abs(+value)))) || 1;
  const groups = rows.map(({ label, values }) => {
    const bars = values.map((value, index) => {
      const width = `${round((100 * Math.abs(+value)) / top)}%`;
      const rect = svg("rect", { class: `series-${index}`, y: 2, width, height: 12, rx: 2 });
      return svg("svg", {}, rect, svg("text", { x: width, dx: 6, y: 12 }, value));
    });
    return h("div", { class: "bars" }, h("span", {}, label), h("div", {}, bars));
  });
  const summaries = rows.map(({ label, values }) => {
    const figures = values.map((value, index) => `${names[index]} ${value}`);
    return `${label}: ${figures.join(", ")}`;
  });
  const described = { role: "img", "aria-label": [title, ...summaries].join(". ") };
  return h("figure", { class: "chart" }, h("div", described, groups), legend(names));
}

/** How much of a limit is taken. @param {string} label @param {number} share From 0 to 1. */
export function gauge(label, share) {
  const width = `${round(100 * Math.min(share, 1))}%`;
  return svg(
    "svg",
    { class: "gauge", role: "img", "aria-label": `${label}: ${width}` },
    svg("rect", { class: "series-0", width, height: "100%" }),
  );
}

/** @param {number} value */
const round = (value) => Math.round(value * 1000) / 1000;

/** @param {Series["points"]} points */
const peak = (points) => points.reduce((most, [, value]) => Math.max(most, value), 0);

/** A round value that also halves well. @param {number} highest @param {number} base */
function axisTop(highest, base) {
  if (highest <= 2) return 2;
  const unit = base ** Math.floor(Math.log(highest) / Math.log(base));
  const decade = unit * 10 ** Math.floor(Math.log10(highest / unit));
  return decade * ([2, 4, 6, 8].find((it) => it * decade >= highest) ?? 10);
}

/** @param {number} top @param {(value: number) => string} format */
function valueAxis(top, format) {
  return [0, 50, 100].map((percent) => {
    const y = `${100 - percent}%`;
    const label = format((top * percent) / 100);
    return [
      svg("line", { x2: "100%", y1: y, y2: y }),
      svg("text", { x: -8, y, dy: 4, "text-anchor": "end" }, label),
    ];
  });
}

/** @param {number} end @param {number} span */
function timeAxis(end, span) {
  return ["start", "middle", "end"].map((anchor, index) => {
    const place = { x: `${50 * index}%`, y: "100%", dy: 18, "text-anchor": anchor };
    return svg("text", place, timeLabel(end - span + (span * index) / 2, span));
  });
}

/** @param {number} at @param {number} span */
function timeLabel(at, span) {
  const text = new Date(at).toISOString().replace("T", " ");
  if (span > 7 * DAY_MS) return text.slice(0, 10);
  return span >= DAY_MS ? text.slice(5, 16) : text.slice(11, span > 600_000 ? 16 : 19);
}

/** @param {number[][]} points */
function line(points) {
  if (!points.length) return [];
  const d = `M${points.join("L")}`;
  const area = svg("path", { class: "area", d: `${d}V100H${points[0][0]}Z` });
  const tip = svg("path", { class: "line tip", d: `M${points.at(-1)}h0` });
  return [area, svg("path", { class: "line", d }), tip];
}

/** @param {number[][]} points @param {number} step @param {number} index @param {number} of */
function columns(points, step, index, of) {
  const width = (0.8 * step) / of;
  const shift = 0.1 * step + index * width;
  const d = points.map(([x, y]) => `M${round(x + shift)},100V${y}h${round(width)}V100Z`).join("");
  return svg("path", { d });
}

/** @param {string[]} labels */
function legend(labels) {
  const keys = labels.map((it, index) => h("span", {}, h("i", { class: `series-${index}` }), it));
  return h("figcaption", {}, keys);
}
