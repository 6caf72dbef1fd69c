// The first page: health, activity, nodes and indices.

import * as api from "./api.js";
import { activity } from "./charts.js";
import { bytes, count, percent, plural } from "./format.js";
import { healthBanner, reasons } from "./health.js";
import { filterIndices } from "./index-filter.js";
import { roles } from "./node-page.js";
import { badge, factRow, heading, indexLink, nodeLink, orFailure, pagedTable, panel, table, tag } from "./widgets.js";

/** @import { Column } from "./widgets.js" */

/** @type {Column<api.NodeRow>[]} */
const NODES = [
  ["Name", (node) => [nodeLink(node.name), node.master === "*" && tag("master")], "wide"],
  ["Zone", (node) => node.zone ?? "–"],
  ["Roles", roles],
  ["Up for", (node) => node.uptime ?? "–", "figure"],
  ["CPU", (node) => percent(node.cpu), "figure"],
  ["Memory", (node) => percent(node["ram.percent"]), "figure"],
  ["Disk", (node) => percent(node["disk.used_percent"]), "figure"],
];

/** @type {Column<api.IndexRow>[]} */
const INDICES = [
  ["Name", (row) => [indexLink(row.index), row.status === "close" && tag("closed")], "wide"],
  ["Health", (row) => badge(row.health)],
  ["Shards", (row) => count(row.pri), "figure"],
  ["Replicas", (row) => count(row.rep), "figure"],
  ["Documents", (row) => count(row["docs.count"]), "figure"],
  ["Size", (row) => bytes(row["store.size"]), "figure"],
];

export async function overview() {
  const [health, nodes, indices] = [api.health(), api.nodes(), api.indices()];
  const parts = await Promise.all([
    orFailure(health.then(explainedHealth)),
    // The parts around it say what was refused.
    Promise.all([health, nodes, indices]).then(
      (all) => totals(...all),
      () => undefined,
    ),
    activity({}),
    orFailure(indices.then(indexList)),
    orFailure(nodes.then((rows) => panel("Nodes", table(NODES, rows)))),
  ]);
  // One missing privilege can refuse several parts, and is told once.
  const isRepeat = (/** @type {unknown} */ part, /** @type {number} */ at) =>
    parts.slice(0, at).some((earlier) => part instanceof Node && earlier instanceof Node && part.isEqualNode(earlier));
  return [heading("Overview"), parts.map((part, at) => !isRepeat(part, at) && part)];
}

/** @param {api.Health} health */
async function explainedHealth(health) {
  return healthBanner(health, health.status !== "green" && (await orFailure(api.copies().then(reasons))));
}

/**
 * @param {api.Health} health
 * @param {api.NodeRow[]} nodes
 * @param {api.IndexRow[]} indices
 */
function totals(health, nodes, indices) {
  const master = nodes.find((node) => node.master === "*");
  const sum = (/** @type {keyof api.IndexRow} */ column) => indices.reduce((sum, row) => sum + Number(row[column]), 0);
  return factRow([
    ["Master", master ? nodeLink(master.name) : "None"],
    ["Nodes", count(health.number_of_nodes), `${count(health.number_of_data_nodes)} with data`],
    ["Indices", count(indices.length)],
    ["Shard copies", count(health.active_shards), plural(health.active_primary_shards, "primary", "primaries")],
    ["Documents", count(sum("docs.count"))],
    ["Size", bytes(sum("store.size")), `${bytes(sum("pri.store.size"))} in primaries`],
  ]);
}

/** @param {api.IndexRow[]} indices */
function indexList(indices) {
  const { rows, form, none } = filterIndices(indices);
  return panel("Indices", rows.length > 0 ? pagedTable(INDICES, rows) : none, form);
}
