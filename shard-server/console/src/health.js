// The cluster's health in a sentence and, when it is not green, why.

import * as api from "./api.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { badge, indexLink, orFailure } from "./widgets.js";

const EXPLAINED_INDICES = 3;

/** @param {api.Copy} copy */
const isMissing = ({ state }) => state === "UNASSIGNED" || state === "INITIALIZING";

/**
 * @param {api.Health} health
 * @param {import("./dom.js").Child} [details]
 */
export function healthBanner(health, details) {
  const missing = plural(health.unassigned_shards + health.initializing_shards, "replica is", "replicas are");
  const meaning = {
    green: "Every copy of every shard is in sync.",
    yellow: `All data is available, but ${missing} missing.`,
    red: "Some shards have no primary, so their documents cannot be read or written.",
  }[health.status];
  const masterless = !health.discovered_master && " This node has no master, so what it shows may be out of date.";
  const summary = h("p", { role: "status" }, badge(health.status), h("span", {}, meaning, masterless));
  return h(`section.health.${health.status}`, {}, summary, details);
}

/**
 * What the worst few indices wait for.
 * @param {api.Copy[]} copies
 */
export async function reasons(copies) {
  const primariesFirst = copies.filter(isMissing).sort((one, other) => one.prirep.localeCompare(other.prirep));
  const byIndex = [...Map.groupBy(primariesFirst, ({ index }) => index).values()];
  const explained = byIndex.slice(0, EXPLAINED_INDICES);
  const causes = await Promise.all(explained.map(([first]) => orFailure(api.explain(first))));
  const items = explained.map(([first, ...others], at) => {
    const copy = `${first.prirep === "p" ? "the primary" : "a replica"} of shard ${first.shard}`;
    const more = others.length > 0 && `, and ${plural(others.length, "other copy", "other copies")}`;
    const cause = causes[at] === causes[at - 1] ? "The cause is the same." : causes[at];
    return h("li", {}, indexLink(first.index), ` lacks ${copy}`, more, ". ", cause);
  });
  const rest = byIndex.length - explained.length;
  const unexplained = rest > 0 && h("li", {}, `${plural(rest, "more index lacks", "more indices lack")} copies.`);
  return items.length > 0 && h("ul.reasons", {}, items, unexplained);
}
