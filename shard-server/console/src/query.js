// Discover's choices as parts of a search.

/** @typedef {{ from?: number, to?: number }} Range In milliseconds. `to` is not included. */

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const MOST_BARS = 100;
const BAR_WIDTHS = [
  ...[1, 10, 100],
  ...[1, 2, 5, 10, 30].map((seconds) => seconds * SECOND),
  ...[1, 2, 5, 10, 30].map((minutes) => minutes * MINUTE),
  ...[1, 3, 6, 12].map((hours) => hours * HOUR),
  ...[1, 2, 7, 30, 90].map((days) => days * DAY),
];

export const RECENT = new Map([
  ["15 minutes", 15 * MINUTE],
  ["hour", HOUR],
  ["24 hours", DAY],
  ["7 days", 7 * DAY],
  ["30 days", 30 * DAY],
]);

/**
 * @param {Record<string, string | undefined>} params
 * @param {number} now
 * @returns {Range}
 */
export function rangeOf({ last = "", from, to }, now) {
  const recent = RECENT.get(last);
  if (recent) return { from: now - recent, to: now };
  const millis = (/** @type {string | undefined} */ text) => (text && /^-?\d+$/.test(text) ? Number(text) : undefined);
  return { from: millis(from), to: millis(to) };
}

/**
 * @param {string} text
 * @param {string | undefined} timeField
 * @param {Range} range
 */
export function queryOf(text, timeField, { from, to }) {
  const must = text.trim() ? { query_string: { query: text, default_operator: "AND" } } : { match_all: {} };
  if (!timeField || (from === undefined && to === undefined)) return must;
  return { bool: { must, filter: { range: { [timeField]: { gte: from, lt: to, format: "epoch_millis" } } } } };
}

/**
 * Adds a condition to a query. Neither the field nor the value can be taken for syntax.
 * @param {string} text
 * @param {string} field
 * @param {string} value
 * @param {boolean} isWanted
 */
export function narrow(text, field, value, isWanted) {
  const name = field.replace(/^-|[^\p{L}\p{N}_.@-]/gu, "\\$&");
  const condition = `${isWanted ? "" : "NOT "}${name}:"${value.replace(/["\\]/g, "\\$&")}"`;
  if (!text.trim()) return condition;
  return `${/\bOR\b|\|\|/.test(text) ? `(${text})` : text} AND ${condition}`;
}

/** @param {number} span In milliseconds, as is the answer. */
export function barWidth(span) {
  const year = 365 * DAY;
  return BAR_WIDTHS.find((width) => span / width <= MOST_BARS) ?? Math.ceil(span / MOST_BARS / year) * year;
}

/**
 * Patterns such as `logs-*`, for indices whose names differ only from a number on.
 * @param {string[]} names
 */
export function patternsOf(names) {
  const patterns = names.flatMap((name) => name.match(/^.+?[-_.](?=\d)/)?.[0].concat("*") ?? []);
  return [...new Set(patterns.filter((pattern, at) => patterns.indexOf(pattern) !== at))];
}
