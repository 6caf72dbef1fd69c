// Charts of the nodes' recent history, with a line for each node.

import * as api from "./api.js";
import { h } from "./dom.js";
import { bytes, clock, duration, percent, rate, short } from "./format.js";
import { draw } from "./plot.js";
import { ceiling, gauge, meanTime, perSecond, points, share } from "./series.js";
import { empty, orFailure, panel } from "./widgets.js";

/** @import { Measure, Point } from "./series.js" */
/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {Measure} measure
 * @property {(value: number | undefined) => string} words
 * @property {"total" | "highest"} summary How the nodes' latest values make one figure.
 * @property {number} [top] The top of a fixed scale.
 */
/** @typedef {{ name: string, colour: string, points: Point[] }} Line */
/** @typedef {{ start: number, end: number, interval: number }} Span */

/** As many as pages.css defines. */
const COLOURS = 8;

/** @type {Chart} */
const INDEXING = { title: "Indexing", measure: perSecond("index_total"), words: rate, summary: "total" };
/** @type {Chart} */
const DOCUMENTS = { title: "Documents in primaries", measure: gauge("docs"), words: short, summary: "total" };

/** @type {Chart[]} */
const OF_NODES = [
  INDEXING,
  { title: "Searches", measure: perSecond("search_requests"), words: rate, summary: "total" },
  {
    title: "Write latency",
    measure: meanTime("write_time_in_millis", "write_requests"),
    words: duration,
    summary: "highest",
  },
  {
    title: "Search latency",
    measure: meanTime("search_time_in_millis", "search_requests"),
    words: duration,
    summary: "highest",
  },
  { title: "CPU", measure: gauge("cpu_percent"), words: percent, summary: "highest" },
  { title: "Resident memory", measure: gauge("resident_in_bytes"), words: bytes, summary: "total" },
  {
    title: "Disk used",
    measure: share("disk_used_in_bytes", "disk_total_in_bytes"),
    words: percent,
    summary: "highest",
    top: 100,
  },
  DOCUMENTS,
];

/** @type {Chart[]} */
const OF_AN_INDEX = [
  INDEXING,
  { title: "Shard queries", measure: perSecond("query_total"), words: rate, summary: "total" },
  {
    title: "Query latency",
    measure: meanTime("query_time_in_millis", "query_total"),
    words: duration,
    summary: "highest",
  },
  { title: "Size, all copies", measure: gauge("store_in_bytes"), words: bytes, summary: "total" },
];

/** @param {api.Scope} scope */
export function activity(scope) {
  return orFailure(api.history(scope).then((history) => charts(history, scope.index ? OF_AN_INDEX : OF_NODES)));
}

/**
 * @param {api.History} history
 * @param {Chart[]} wanted
 */
function charts(history, wanted) {
  const nodes = Object.values(history.nodes)
    .sort((one, other) => one.name.localeCompare(other.name, "en", { numeric: true }))
    .map((node, at) => ({ ...node, colour: `colour-${at % COLOURS}` }))
    .filter(({ samples }) => samples.length > 1);
  const interval = history.interval_in_millis;
  if (nodes.length === 0) {
    return panel("Activity", empty("No history yet", `Nodes take a sample every ${duration(interval)}.`));
  }
  const start = Math.min(...nodes.map(({ samples }) => samples[0].timestamp));
  const end = Math.max(...nodes.map(({ samples }) => samples[samples.length - 1].timestamp));
  const shown = wanted.map((chart) => {
    const lines = nodes.map((node) => ({ ...node, points: points(node.samples, chart.measure) }));
    return figure(chart, lines, { start, end, interval });
  });
  const legend = h(
    "div.legend",
    {},
    nodes.map(({ name, colour }) => h(`span.swatch.${colour}`, {}, name)),
  );
  return panel("Activity", h("div.charts", {}, shown), legend);
}

/**
 * @param {Chart} chart
 * @param {Line[]} lines
 * @param {Span} span
 */
function figure({ title, words, summary, top: fixedTop }, lines, span) {
  const { start, end, interval } = span;
  const highest = Math.max(...lines.map((line) => Math.max(...line.points.map(({ value }) => value ?? 0))));
  const top = fixedTop ?? ceiling(highest, words === bytes ? 1024 : 1000);
  const steps = Math.ceil((end - start) / interval) + 1;
  const readout = (/** @type {number} */ step) => {
    const time = start + ((end - start) * step) / Math.max(1, steps - 1);
    const row = (/** @type {Line} */ { name, colour, points }) => {
      const near = points.find((point) => Math.abs(point.time - time) <= interval / 2);
      return h("div", {}, h(`span.swatch.${colour}`, {}, name), h("b", {}, words(near?.value)));
    };
    return [h("time", {}, clock(time)), lines.map(row)];
  };
  const latest = lines.flatMap(({ points }) => points.at(-1)?.value ?? []);
  const now = summary === "total" ? latest.reduce((sum, value) => sum + value, 0) : Math.max(...latest);
  const note = lines.length > 1 && latest.length > 0 && h("small", {}, summary);
  return h(
    "figure",
    {},
    h("figcaption", {}, h("span", {}, title), h("b", {}, words(latest.length > 0 ? now : undefined), note)),
    draw(
      { label: title, across: [start, end].map(clock), down: [words(top), words(top / 2), "0"], steps, readout },
      lines.map(({ colour, points }) => h(`path.line.${colour}`, { d: outline(points, span, top) })),
    ),
  );
}

/**
 * A point between two gaps is a line of no length, which its round cap shows as a dot.
 * @param {Point[]} points
 * @param {Span} span
 * @param {number} top
 */
function outline(points, { start, end }, top) {
  const strokes = points.map(({ time, value }, at) => {
    if (value === undefined) return "";
    const place = `${((100 * (time - start)) / (end - start || 1)).toFixed(2)} ${(100 - (100 * value) / top).toFixed(2)}`;
    return points[at - 1]?.value === undefined ? `M${place}h0` : `L${place}`;
  });
  return strokes.join("");
}
