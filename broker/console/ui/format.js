// Numbers, sizes and times as people read them. Times are in UTC, as they are on invoices.

export const NONE = "–";

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
const TIME_UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000 });
const GIB_HOUR = 2n ** 30n * 3_600_000n;
const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });

/** @param {number | null} value */
export const count = (value) => (value === null ? NONE : whole.format(value));

/** @param {number} value @param {string} noun */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number | null} value */
export const rate = (value) =>
  value === null ? NONE : `${(value < 10 ? tenths : whole).format(value)}/s`;

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), BYTE_UNITS.length - 1);
  return `${tenths.format(value / 1024 ** power)} ${BYTE_UNITS[power]}`;
}

/** The two largest units, such as `2h 21m`. @param {number | null} ms */
export function duration(ms) {
  if (ms === null) return NONE;
  if (ms < 1000) return ms ? `${ms}ms` : "0s";
  const first = TIME_UNITS.findIndex(([, size]) => ms >= size);
  const [[unit, size], minor] = TIME_UNITS.slice(first);
  const rest = minor ? Math.floor((ms % size) / minor[1]) : 0;
  return `${count(Math.floor(ms / size))}${unit}${rest ? ` ${rest}${minor[0]}` : ""}`;
}

/** @param {string} rfc3339 */
export const time = (rfc3339) => rfc3339.replace("T", " ").replace(/(\.\d+)?Z$/, "");

/** Exact, and rounded half up to six places. @param {string | bigint} byteMs */
export function gibHours(byteMs) {
  const millionths = (BigInt(byteMs) * 1_000_000n + GIB_HOUR / 2n) / GIB_HOUR;
  if (millionths === 0n && BigInt(byteMs) > 0n) return "<0.000001";
  const fraction = String(millionths % 1_000_000n).padStart(6, "0");
  return `${whole.format(millionths / 1_000_000n)}.${fraction}`;
}

/** @param {Api.Gap} range */
export const offsets = ({ start_offset, end_offset }) => `${start_offset} to ${end_offset - 1}`;

/** An error may open with a setting or a name, whose case must stay. @param {string} message */
export const sentence = (message) =>
  message
    .replace(/^(?:there|the|an?|at|no|you|give|record)(?= )/, capitalized)
    .replace(/[^.?]$/, "$&.");

/** @param {string} word */
export const capitalized = (word) => word.charAt(0).toUpperCase() + word.slice(1);
