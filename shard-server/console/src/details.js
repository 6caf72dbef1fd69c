// What the pages of an index and of a node have in common.

import * as api from "./api.js";
import { h } from "./dom.js";
import { bytes, count, duration, moment, plural } from "./format.js";
import { href } from "./route.js";
import { empty, indexLink, nodeLink, pagedTable } from "./widgets.js";

/** @import { Column } from "./widgets.js" */

const ADVICE_SHOWN = 3;

/** @param {{ prirep: string }} copy */
const role = ({ prirep }) => (prirep === "p" ? "Primary" : "Replica");

/** @param {import("./advice.js").Advice[]} advice */
export function adviceList(advice) {
  const items = advice.slice(0, ADVICE_SHOWN).map(({ title, text, reshard }) => {
    const request = reshard && {
      line: `POST /${encodeURIComponent(reshard.index)}/_reshard?wait_for_completion=false`,
      body: `{"number_of_shards": ${reshard.shards}}`,
    };
    const link =
      reshard && h("a", { href: href("requests", request) }, `Draft a reshard to ${plural(reshard.shards, "shard")}`);
    return h("p", {}, h("strong", {}, title), ". ", text, " ", link);
  });
  const rest = advice.length - items.length;
  return (
    items.length > 0 &&
    h("section.advice", { "aria-label": "Advice" }, items, rest > 0 && h("p", {}, `And ${count(rest)} more.`))
  );
}

/**
 * The page of an index names each row's node, and that of a node its index.
 * @param {api.Scope} scope
 * @returns {Column<{ index: string, node: string | null }>}
 */
const owner = (scope) =>
  scope.index ? ["Node", ({ node }) => (node ? nodeLink(node) : "–")] : ["Index", ({ index }) => indexLink(index)];

/**
 * @param {api.Copy[]} copies
 * @param {api.Scope} scope
 */
export function copyTable(copies, scope) {
  /** @type {Column<api.Copy>[]} */
  const columns = [
    owner(scope),
    ["Shard", (copy) => copy.shard],
    ["Copy", role],
    ["State", (copy) => copy.state.toLowerCase()],
    ["Documents", (copy) => count(copy.docs), "figure"],
    ["Segments", (copy) => count(copy["segments.count"]), "figure"],
    ["Size", (copy) => bytes(copy.store), "figure"],
  ];
  return copies.length > 0 ? pagedTable(columns, copies) : empty("No shards", "No copy is placed here.");
}

/**
 * @param {api.Copy[]} copies Those whose segments are wanted.
 * @param {api.Scope} scope
 */
export async function segmentTable(copies, scope) {
  const key = (/** @type {api.Copy | api.Segment} */ { index, shard, id }) => `${index}/${shard}/${id}`;
  const nodes = new Map(copies.map((copy) => [key(copy), copy.node]));
  const segments = (await api.segments(scope.index))
    .map((segment) => ({ ...segment, node: nodes.get(key(segment)) ?? null }))
    .filter(({ node }) => node);
  /** @type {Column<(typeof segments)[number]>[]} */
  const columns = [
    owner(scope),
    ["Shard", (segment) => segment.shard],
    ["Copy", role],
    ["Segment", (segment) => h("code", {}, segment.segment)],
    ["Documents", (segment) => count(segment["docs.count"]), "figure"],
    ["Deleted", (segment) => count(segment["docs.deleted"]), "figure"],
    ["Size", (segment) => bytes(segment.size), "figure"],
  ];
  return segments.length > 0
    ? pagedTable(columns, segments)
    : empty("No segments", "A refresh puts new documents in one.");
}

/** @param {api.Scope} scope */
export async function slowTable(scope) {
  const entries = await api.slowLog(scope);
  /** @type {Column<(typeof entries)[number]>[]} */
  const columns = [
    ["Time", (entry) => moment(entry.timestamp)],
    owner(scope),
    ["Shard", (entry) => entry.shard],
    ["Kind", (entry) => entry.kind],
    ["Took", (entry) => duration(entry.took_in_millis), "figure"],
    ["Opaque id", (entry) => entry.opaque_id ?? "–"],
    ["Source", (entry) => h("code", {}, entry.source), "wide"],
  ];
  const setting = h("code", {}, "index.search.slowlog.threshold.query.warn");
  return entries.length > 0
    ? pagedTable(columns, entries)
    : empty("No slow queries", "A query is listed if it takes longer than a threshold such as ", setting, ".");
}
