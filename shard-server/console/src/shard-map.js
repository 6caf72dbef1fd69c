// Nodes against indices, with every copy of every shard.

import * as api from "./api.js";
import { h } from "./dom.js";
import { bytes, plural } from "./format.js";
import { healthBanner } from "./health.js";
import { filterIndices } from "./index-filter.js";
import { isRunning, progress } from "./reshard.js";
import { badge, heading, indexLink, nodeLink, orFailure, paging, panel, table, tag } from "./widgets.js";

/** Each costs a request for its reshard at every refresh. */
const INDICES_SHOWN = 20;
const LEGEND = [
  ["p.started", "Primary"],
  ["r.started", "Replica"],
  ["r.initializing", "Recovering"],
  ["r.relocating", "Moving away"],
  ["r.unassigned", "Replica missing"],
  ["p.unassigned", "Primary missing"],
];

export async function shardMap() {
  const [health, nodes, indices, copies] = await Promise.all([api.health(), api.nodes(), api.indices(), api.copies()]);
  const { rows, form, none } = filterIndices(indices);
  const { from, to, pager } = paging(rows.length, INDICES_SHOWN);
  const isMoving = copies.some(({ state }) => state === "INITIALIZING" || state === "RELOCATING");
  const [map, moves] = await Promise.all([
    grid(nodes, rows.slice(from, to), copies),
    isMoving && orFailure(recoveries(nodes)),
  ]);
  const legend = h(
    "div.legend",
    {},
    LEGEND.map(([kind, text]) => h("span", {}, h(`span.copy.${kind}`), text)),
  );
  const content = rows.length > 0 ? [map, legend, pager] : none;
  return [heading("Shard map"), healthBanner(health), panel("Copies by node", content, form), moves];
}

/**
 * @param {api.NodeRow[]} nodes
 * @param {api.IndexRow[]} indices
 * @param {api.Copy[]} copies
 */
async function grid(nodes, indices, copies) {
  const byIndex = Map.groupBy(copies, ({ index }) => index);
  const byNode = Map.groupBy(copies, ({ id }) => id);
  const holders = nodes.filter(({ role, id }) => /[ds]/.test(role) || byNode.has(id));
  const zones = [...Map.groupBy(holders, ({ zone }) => zone ?? "")].sort(([one], [other]) => one.localeCompare(other));
  const columns = zones.flatMap(([, members]) => members);
  const places = [...columns.map(({ id }) => id), ...(byNode.has(null) ? [null] : [])];

  const zoneTitles = zones.map(([zone, members]) =>
    h("th.zone", { scope: "colgroup", colspan: members.length }, zone || "No zone"),
  );
  const held = (/** @type {string | null} */ id) =>
    h("small", {}, plural(byNode.get(id)?.length ?? 0, "copy", "copies"));
  const nodeTitles = columns.map(({ id, name, master }) =>
    h("th", { scope: "col" }, nodeLink(name), master === "*" && tag("master"), held(id)),
  );
  const head = h(
    "thead",
    {},
    zones.some(([zone]) => zone) && h("tr", {}, h("td"), zoneTitles, byNode.has(null) && h("td")),
    h(
      "tr",
      {},
      h("th", { scope: "col" }, "Index"),
      nodeTitles,
      byNode.has(null) && h("th", { scope: "col" }, "Unassigned", held(null)),
    ),
  );
  const bodies = await Promise.all(indices.map((row) => indexRows(row, byIndex.get(row.index) ?? [], places)));
  return h("div.scroll", {}, h("table.map", {}, head, bodies));
}

/**
 * @param {api.IndexRow} row
 * @param {api.Copy[]} copies
 * @param {(string | null)[]} places The id of each column's node, or null for the copies that have none.
 */
async function indexRows(row, copies, places) {
  const reshard = await orFailure(api.reshard(row.index).then((status) => isRunning(status) && progress(status)));
  const size = h("small", {}, `${plural(Number(row.pri), "shard")}, ${bytes(row["store.size"])}`);
  const title = h("th", { scope: "row", rowspan: reshard ? 2 : 1 }, indexLink(row.index), badge(row.health), size);
  const cells = places.map((place) =>
    h("td", {}, h("div.copies", {}, copies.filter(({ id }) => id === place).map(chip))),
  );
  return h(
    `tbody.${row.health}`,
    { "data-key": row.index },
    h("tr", {}, title, cells),
    reshard && h("tr", {}, h("td", { colspan: places.length }, reshard)),
  );
}

/** @param {api.Copy} copy */
function chip({ shard, prirep, state, docs, store }) {
  const size = docs === null ? "" : `, ${plural(Number(docs), "document")}, ${bytes(store)}`;
  const title = `${prirep === "p" ? "Primary" : "Replica"} of shard ${shard}: ${state.toLowerCase()}${size}`;
  return h(`span.copy.${prirep}.${state.toLowerCase()}`, { title, role: "img", "aria-label": title }, shard);
}

/** @param {api.NodeRow[]} nodes */
async function recoveries(nodes) {
  const moving = (await api.assignedCopies()).filter(({ state }) => state !== "STARTED");
  const link = (/** @type {string} */ id) => nodeLink(nodes.find((node) => node.id === id)?.name ?? id);
  /** @type {import("./widgets.js").Column<api.Routing>[]} */
  const columns = [
    ["Index", (copy) => indexLink(copy.index)],
    ["Shard", (copy) => copy.shard],
    ["Copy", (copy) => (copy.primary ? "Primary" : "Replica")],
    [
      "State",
      ({ node, relocating_node: to }) =>
        to ? ["Moving from ", link(node), " to ", link(to)] : ["Recovering on ", link(node)],
      "wide",
    ],
  ];
  return moving.length > 0 && panel("Recoveries", table(columns, moving));
}
