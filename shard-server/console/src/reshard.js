// A reshard's progress.

import { h } from "./dom.js";
import { count, duration, plural } from "./format.js";

/** @import { Reshard } from "./api.js" */

/** @param {Reshard} reshard */
export const isRunning = ({ phase }) => ["building", "following", "sealing"].includes(phase);

/** @param {Reshard} reshard */
export function progress({ phase, from_shards, to_shards, documents: { done, total }, time_left_in_millis: left }) {
  return h(
    "div.reshard",
    {},
    h("strong", {}, `Resharding from ${from_shards} to ${plural(to_shards, "shard")}`),
    h("progress", { max: total || 1, value: done, "aria-label": "Documents in the new shards" }),
    h(
      "span",
      {},
      `${phase}: ${count(done)} of ${plural(total, "document")}`,
      left !== undefined && `, about ${duration(1000 * Math.ceil(left / 1000))} left`,
    ),
  );
}
