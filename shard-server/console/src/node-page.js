// One node.

import { adviseNode } from "./advice.js";
import * as api from "./api.js";
import { activity } from "./charts.js";
import { adviceList, copyTable, segmentTable, slowTable } from "./details.js";
import { h } from "./dom.js";
import { bytes, count } from "./format.js";
import { Refusal } from "./http.js";
import { factRow, heading, table, tabs, tag } from "./widgets.js";

/** @type {Record<string, string>} */
const ROLES = { d: "data", i: "ingest", m: "master-eligible", s: "search", "-": "coordinating" };

/** @param {api.NodeRow} node */
export const roles = ({ role }) => [...role].map((letter) => ROLES[letter]).join(", ");

/** @param {import("./route.js").Route["params"]} params */
export async function nodePage({ name = "" }) {
  const [nodes, copies] = await Promise.all([api.nodes(), api.copies()]);
  const node = nodes.find((node) => node.name === name);
  if (!node) throw new Refusal(404, `no live node is named [${name}]`);
  const own = copies.filter(({ id }) => id === node.id);
  const scope = { node: node.id };
  const parts = await Promise.all([
    activity(scope),
    tabs({
      Shards: async () => copyTable(own, scope),
      Segments: () => segmentTable(own, scope),
      "Thread pools": () => poolTable(node.id),
      "Slow queries": () => slowTable(scope),
    }),
  ]);
  return [
    heading(name, node.master === "*" && tag("master"), h("span.hint", {}, roles(node))),
    adviceList(adviseNode(node.id, copies, nodes.filter(({ role }) => role.includes("d")).length)),
    factRow([
      ["Address", node.ip, node.zone && `in ${node.zone}`],
      ["Version", node.version],
      ["Up for", node.uptime ?? "–"],
      ["Shard copies", count(own.length), `${count(own.filter(({ prirep }) => prirep === "p").length)} primary`],
      ["Size", bytes(own.reduce((sum, { store }) => sum + Number(store), 0))],
    ]),
    parts,
  ];
}

/** @param {string} node */
async function poolTable(node) {
  return table(
    [
      ["Pool", ([name]) => name, "wide"],
      ["Threads", ([, pool]) => count(pool.threads), "figure"],
      ["Running", ([, pool]) => count(pool.active), "figure"],
      ["Waiting", ([, pool]) => count(pool.queue), "figure"],
      ["Completed", ([, pool]) => count(pool.completed), "figure"],
      ["Rejected", ([, pool]) => count(pool.rejected), "figure"],
    ],
    await api.pools(node),
  );
}
