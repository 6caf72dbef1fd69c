// Figures in words. One that is not known is a dash.

/** @typedef {number | string | null | undefined} Figure `_cat` gives numbers as strings. */

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
/** @type {[string, number][]} */
const TIME_UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1000],
];
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const ROUNDED = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});

/**
 * @param {(value: number) => string} words
 * @returns {(figure: Figure) => string}
 */
const ifKnown = (words) => (figure) => (figure == null ? "–" : words(Number(figure)));

export const count = ifKnown(WHOLE.format);
export const short = ifKnown(SHORT.format);
export const rate = ifKnown((value) => `${SHORT.format(value)}/s`);
export const percent = ifKnown((value) => `${ROUNDED.format(Math.round(value * 10) / 10)}%`);

export const bytes = ifKnown((value) => {
  const power = Math.max(
    0,
    BYTE_UNITS.findLastIndex((_, at) => value >= 1024 ** at),
  );
  return `${ROUNDED.format(value / 1024 ** power)} ${BYTE_UNITS[power]}`;
});

export const duration = ifKnown((millis) => {
  const [unit, size] = TIME_UNITS.find(([, size]) => millis >= size) ?? ["ms", 1];
  return `${ROUNDED.format(millis / size)} ${unit}`;
});

/**
 * @param {number} number
 * @param {string} one
 * @param {string} [many]
 */
export function plural(number, one, many = `${one}s`) {
  return `${count(number)} ${number === 1 ? one : many}`;
}

/** @param {number[]} parts */
const padded = (...parts) => parts.map((part) => String(part).padStart(2, "0"));

/** @param {number} millis */
export function day(millis) {
  const date = new Date(millis);
  return padded(date.getFullYear(), date.getMonth() + 1, date.getDate()).join("-");
}

/** @param {number} millis */
export function clock(millis) {
  const date = new Date(millis);
  return padded(date.getHours(), date.getMinutes(), date.getSeconds()).join(":");
}

/** @param {number} millis */
export function moment(millis) {
  return `${day(millis)} ${clock(millis)}`;
}
