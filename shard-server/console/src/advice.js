// Rules of thumb for the size and number of shards.

import { bytes, count, plural } from "./format.js";

/** @import { Copy } from "./api.js" */
/** @typedef {{ title: string, text: string, reshard?: { index: string, shards: number } }} Advice */

const GIB = 1024 ** 3;
const LARGE_SHARD_BYTES = 50 * GIB;
const GOOD_SHARD_BYTES = 25 * GIB;
const SMALL_SHARD_BYTES = GIB;
const MANY_COPIES_ON_A_NODE = 1000;
const MAX_SHARDS = 1024;

/**
 * @param {string} index
 * @param {Copy[]} copies All of the index's.
 * @param {number} dataNodes
 * @returns {Advice[]}
 */
export function adviseIndex(index, copies, dataNodes) {
  const primaries = copies.filter(({ prirep }) => prirep === "p");
  if (primaries.length === 0 || primaries.some(({ store }) => store === null)) return [];
  const sizes = primaries.map(({ store }) => Number(store));
  const [total, largest] = [sizes.reduce((sum, size) => sum + size), Math.max(...sizes)];
  const shards = Math.min(Math.max(1, Math.ceil(total / GOOD_SHARD_BYTES)), MAX_SHARDS);
  if (largest > LARGE_SHARD_BYTES) {
    const text = `The largest holds ${bytes(largest)}, which is slow to recover and to move.`;
    return shards > sizes.length
      ? [{ title: "Shards are too large", text, reshard: { index, shards } }]
      : [{ title: "A shard is too large", text: `${text} Check whether one routing value has most of the documents.` }];
  }
  // One shard for each node spreads the work, however little they hold.
  if (sizes.length > Math.max(1, dataNodes) && largest < SMALL_SHARD_BYTES) {
    const text = `${plural(sizes.length, "shard")} hold ${bytes(total)} in all, and a search visits each. Unless the index will grow, fewer would do.`;
    return [{ title: "Shards are too small", text, reshard: { index, shards } }];
  }
  return [];
}

/**
 * @param {string} id
 * @param {Copy[]} copies All of the cluster's.
 * @param {number} dataNodes
 * @returns {Advice[]}
 */
export function adviseNode(id, copies, dataNodes) {
  const own = copies.filter((copy) => copy.id === id);
  const copiesOf = (/** @type {string} */ index) => copies.filter((copy) => copy.index === index);
  const ofIndices = [...new Set(own.map(({ index }) => index))].flatMap((index) =>
    adviseIndex(index, copiesOf(index), dataNodes).map((it) => ({ ...it, title: `${it.title} in ${index}` })),
  );
  const text = `This node holds ${count(own.length)} copies. Delete old indices, reshard small ones or add a node.`;
  return own.length > MANY_COPIES_ON_A_NODE ? [{ title: "Too many shards", text }, ...ofIndices] : ofIndices;
}
