// One index.

import { adviseIndex } from "./advice.js";
import * as api from "./api.js";
import { activity } from "./charts.js";
import { adviceList, copyTable, segmentTable, slowTable } from "./details.js";
import { h } from "./dom.js";
import { bytes, count } from "./format.js";
import { reasons } from "./health.js";
import { Refusal } from "./http.js";
import { asText } from "./json.js";
import { isRunning, progress } from "./reshard.js";
import { href } from "./route.js";
import { badge, empty, factRow, heading, orFailure, pagedTable, table, tabs, tag } from "./widgets.js";

/** @typedef {{ path: string, type: string, options: object }} Field */

/** @param {import("./route.js").Route["params"]} params */
export async function indexPage({ name = "" }) {
  const [rows, copies] = await Promise.all([api.indices(name), api.copies(name)]);
  const row = rows.find(({ index }) => index === name);
  if (!row) throw new Refusal(404, `[${name}] is not the name of one index`);
  const scope = { index: name };
  const [why, reshard, advice, charts, details] = await Promise.all([
    reasons(copies),
    orFailure(api.reshard(name).then(reshardNotice)),
    // Without the privilege to count nodes there is no advice, and the charts say so.
    api.health().then(
      (health) => adviseIndex(name, copies, health.number_of_data_nodes),
      () => [],
    ),
    activity(scope),
    tabs({
      Shards: async () => copyTable(copies, scope),
      Mapping: () => api.mapping(name).then(mappingTable),
      Settings: () => api.settings(name).then(settingsTable),
      Segments: () => segmentTable(copies, scope),
      "Slow queries": () => slowTable(scope),
    }),
  ]);
  const discover = h("a.button", { href: href("discover", scope) }, "Search in Discover");
  return [
    heading(name, badge(row.health), row.status === "close" && tag("closed"), discover),
    why && h(`section.health.${row.health}`, {}, why),
    reshard,
    adviceList(advice),
    factRow([
      ["Documents", count(row["docs.count"])],
      ["Size", bytes(row["store.size"]), `${bytes(row["pri.store.size"])} in primaries`],
      ["Shards", count(row.pri)],
      ["Replicas", count(row.rep), "of each shard"],
    ]),
    charts,
    details,
  ];
}

/** @param {api.Reshard} reshard */
function reshardNotice(reshard) {
  if (isRunning(reshard)) return h("section.advice", {}, progress(reshard));
  return (
    reshard.reason &&
    h("section.advice", {}, h("p", {}, h("strong", {}, "The last reshard was aborted"), ": ", reshard.reason))
  );
}

/**
 * @param {api.Mapping} mapping
 * @returns {Field[]}
 */
function fieldsOf({ properties, fields }, prefix = "") {
  return Object.entries({ ...properties, ...fields }).flatMap(([name, field]) => {
    const { type = "object", properties, fields, ...options } = field;
    return [{ path: prefix + name, type, options }, ...fieldsOf({ properties, fields }, `${prefix}${name}.`)];
  });
}

/** @param {api.Mapping} mapping */
function mappingTable(mapping) {
  /** @type {import("./widgets.js").Column<Field>[]} */
  const columns = [
    ["Field", ({ path }) => h("code", {}, path)],
    ["Type", ({ type }) => type],
    [
      "Options",
      ({ options }) =>
        Object.entries(options)
          .map(([name, value]) => `${name}: ${asText(value)}`)
          .join(", "),
      "wide",
    ],
  ];
  const fields = fieldsOf(mapping);
  return fields.length > 0 ? pagedTable(columns, fields) : empty("No fields", "Nothing is mapped yet.");
}

/** @param {Record<string, unknown>} settings */
function settingsTable(settings) {
  return table(
    [
      ["Setting", ([name]) => h("code", {}, name)],
      ["Value", ([, value]) => asText(value), "wide"],
    ],
    Object.entries(settings),
  );
}
