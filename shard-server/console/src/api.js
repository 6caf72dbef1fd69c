// What the pages ask about the cluster, and the shapes of the answers.

import { call, segment } from "./http.js";

/** @typedef {"green" | "yellow" | "red"} Status */
/**
 * @typedef {object} Health
 * @property {Status} status
 * @property {boolean} discovered_master
 * @property {number} number_of_nodes
 * @property {number} number_of_data_nodes
 * @property {number} active_shards
 * @property {number} active_primary_shards
 * @property {number} initializing_shards
 * @property {number} unassigned_shards
 */
/**
 * @template {string} Name
 * @typedef {Record<Name, string | null>} Cells
 */
/**
 * @typedef {{ index: string, health: Status, status: string, pri: string, rep: string }
 *   & Cells<"docs.count" | "store.size" | "pri.store.size">} IndexRow
 * @typedef {{ id: string, name: string, master: string, role: string }
 *   & Cells<"ip" | "zone" | "version" | "uptime" | "cpu" | "ram.percent" | "disk.used_percent">} NodeRow
 * @typedef {{ index: string, shard: string, prirep: "p" | "r", state: string }
 *   & Cells<"id" | "node" | "docs" | "store" | "segments.count">} Copy
 * @typedef {{ index: string, shard: string, prirep: "p" | "r", id: string, segment: string }
 *   & Cells<"docs.count" | "docs.deleted" | "size">} Segment
 * @typedef {{ index: string, shard: number, primary: boolean, state: string, node: string,
 *   relocating_node: string | null }} Routing
 * @typedef {{ phase: string, from_shards: number, to_shards: number, documents: { done: number, total: number },
 *   time_left_in_millis?: number, reason?: string }} Reshard
 * @typedef {{ timestamp: number } & Record<string, number | undefined>} Sample
 * @typedef {{ interval_in_millis: number, nodes: Record<string, { name: string, samples: Sample[] }> }} History
 * @typedef {{ timestamp: number, index: string, shard: number, kind: string, took_in_millis: number, source?: string,
 *   opaque_id?: string }} SlowEntry
 * @typedef {{ type?: string, properties?: Record<string, Mapping>, fields?: Record<string, Mapping> }} Mapping
 * @typedef {{ node?: string, index?: string }} Scope
 */

/**
 * @param {string} table
 * @param {string | undefined} index
 * @param {string} query
 */
const cat = (table, index, query) =>
  call(`/_cat/${table}${index === undefined ? "" : `/${segment(index)}`}?format=json&bytes=b&${query}`);

/**
 * @param {string} what
 * @param {Scope} scope
 */
const ofNodes = (what, { node, index }) =>
  call(`/_nodes/${node ? `${segment(node)}/` : ""}${what}${index ? `?index=${segment(index)}` : ""}`);

/** @returns {Promise<{ name: string, cluster_name: string }>} */
export const about = () => call("/");

/** @returns {Promise<{ username: string }>} */
export const user = () => call("/_security/_authenticate");

/**
 * From the node's own state, so that it is answered without a master.
 * @returns {Promise<Health>}
 */
export const health = () => call("/_cluster/health?local=true");

/**
 * @param {string} [index]
 * @returns {Promise<IndexRow[]>}
 */
export const indices = (index) => cat("indices", index, "expand_wildcards=all&s=index");

/** @returns {Promise<NodeRow[]>} */
export const nodes = () =>
  cat(
    "nodes",
    undefined,
    "full_id=true&h=id,name,master,role,ip,zone,version,uptime,cpu,ram.percent,disk.used_percent",
  );

/**
 * @param {string} [index]
 * @returns {Promise<Copy[]>}
 */
export const copies = (index) =>
  cat("shards", index, "h=index,shard,prirep,state,id,node,docs,store,segments.count&s=index,shard,prirep");

/**
 * @param {string} [index]
 * @returns {Promise<Segment[]>}
 */
export const segments = (index) =>
  cat("segments", index, "h=index,shard,prirep,id,segment,docs.count,docs.deleted,size&s=index,shard,size:desc");

/** @returns {Promise<Routing[]>} */
export async function assignedCopies() {
  return Object.values((await call("/_cluster/state/routing_nodes")).routing_nodes.nodes).flat();
}

/**
 * @param {Copy} copy
 * @returns {Promise<string>}
 */
export async function explain({ index, shard, prirep }) {
  const answer = await call("/_cluster/allocation/explain", { index, shard: Number(shard), primary: prirep === "p" });
  return answer.allocate_explanation ?? answer.explanation;
}

/**
 * @param {string} index
 * @returns {Promise<Reshard>}
 */
export const reshard = (index) => call(`/${segment(index)}/_reshard`);

/**
 * @param {string} index
 * @returns {Promise<Mapping>}
 */
export const mapping = async (index) => (await call(`/${segment(index)}/_mapping`))[index].mappings;

/**
 * @param {string} index
 * @returns {Promise<Record<string, unknown>>}
 */
export const settings = async (index) => (await call(`/${segment(index)}/_settings?flat_settings`))[index].settings;

/**
 * @param {Scope} scope
 * @returns {Promise<History>}
 */
export const history = (scope) => ofNodes("history", scope);

/**
 * Newest first.
 * @param {Scope} scope
 */
export async function slowLog(scope) {
  /** @type {{ name: string, entries: SlowEntry[] }[]} */
  const logs = Object.values((await ofNodes("slow_log", scope)).nodes);
  const entries = logs.flatMap(({ name, entries }) => entries.map((entry) => ({ ...entry, node: name })));
  return entries.sort((one, other) => other.timestamp - one.timestamp);
}

/**
 * @param {string} node
 * @returns {Promise<[string, Record<"threads" | "active" | "queue" | "completed" | "rejected", number>][]>}
 */
export async function pools(node) {
  return Object.entries((await ofNodes("stats/thread_pool", { node })).nodes[node]?.thread_pool ?? {});
}
