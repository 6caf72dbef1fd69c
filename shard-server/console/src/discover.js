// Searches an index.

import { documentRow } from "./documents.js";
import { h } from "./dom.js";
import { fieldList } from "./fields.js";
import { count, duration, moment, plural } from "./format.js";
import { histogram } from "./histogram.js";
import { filterIndices } from "./index-filter.js";
import { RECENT, patternsOf, queryOf, rangeOf } from "./query.js";
import { go } from "./route.js";
import { bars, extent, fieldsOf, page, searchable } from "./search.js";
import { empty, heading, orFailure, paging, submitting } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Range } from "./query.js" */
/** @import { Changes, Route } from "./route.js" */
/** @import { Field, Search } from "./search.js" */

const HITS_SHOWN = 25;
/** The default of `index.max_result_window`. */
const DEEPEST_HIT = 10_000;
/** In the URL's `time`. No field can have this name. */
const NO_TIME = ".";
const ALL_TIME = { from: undefined, to: undefined, last: undefined };

/** @param {Route["params"]} params */
export async function discover(params) {
  const choices = await indexChoices();
  const index = params.index ?? choices.flatMap(([, names]) => names)[0];
  if (index === undefined) return [heading("Discover"), h("section.panel", {}, filterIndices([]).none)];

  const text = params.q ?? "";
  const asked = fieldsOf(index);
  // The results say what was refused, under a form that still works.
  const dates = (await asked.catch(() => []))
    .filter(({ type }) => type.startsWith("date") && type !== "date_range")
    .map(({ name }) => name);
  const timeField =
    params.time === NO_TIME
      ? undefined
      : [params.time, "@timestamp", dates[0]].find((name) => name && dates.includes(name));
  const range = rangeOf(params, Date.now());
  const search = { index, query: queryOf(text, timeField, range), timeField };

  const form = h(
    "form.search",
    { role: "search", onsubmit: submitting(({ q }) => go({ index, q, page: undefined })) },
    indexPicker(choices, index),
    h(
      "label.grow",
      {},
      "Query",
      h("input", {
        type: "search",
        name: "q",
        value: text,
        spellcheck: "false",
        autocomplete: "off",
        placeholder: 'Words, "a phrase", or field:value AND size:>100',
      }),
    ),
    dates.length > 0 &&
      picker(
        "Time field",
        [dates.map((name) => option(name, name, timeField)), option(NO_TIME, "None", timeField ?? NO_TIME)],
        (time) => ({ time, ...ALL_TIME }),
      ),
    timeField && rangePicker(params.last, range),
    h("button.primary", {}, "Search"),
  );
  return [heading("Discover"), form, await orFailure(asked.then((fields) => results(search, fields, range)))];
}

/** @returns {Promise<[string, string[]][]>} */
async function indexChoices() {
  const found = await searchable();
  const [indices, aliases, streams] = [found.indices, found.aliases, found.data_streams].map((all) =>
    all.map(({ name }) => name),
  );
  return [
    ["Indices", indices],
    ["Data streams", streams],
    ["Aliases", aliases],
    ["Patterns", patternsOf(indices)],
  ];
}

/**
 * @param {string} value
 * @param {string} text
 * @param {string | undefined} chosen
 */
const option = (value, text, chosen) => h("option", { value, selected: value === chosen }, text);

/**
 * @param {string} label
 * @param {Child} options
 * @param {(value: string) => Changes} changes
 */
function picker(label, options, changes) {
  /** @param {{ currentTarget: HTMLSelectElement }} event */
  const onchange = ({ currentTarget: { value, form } }) => go({ q: form?.q.value, page: undefined, ...changes(value) });
  return h("label", {}, label, h("select", { onchange }, options));
}

/**
 * @param {[string, string[]][]} choices
 * @param {string} chosen
 */
function indexPicker(choices, chosen) {
  const groups = choices.map(
    ([label, names]) =>
      names.length > 0 &&
      h(
        "optgroup",
        { label },
        names.map((name) => option(name, name, chosen)),
      ),
  );
  const unlisted = !choices.some(([, names]) => names.includes(chosen)) && option(chosen, chosen, chosen);
  return picker("Index", [unlisted, groups], (index) => ({ index, time: undefined, field: undefined, ...ALL_TIME }));
}

/**
 * @param {string | undefined} last
 * @param {Range} range
 */
function rangePicker(last = "", range) {
  const ends = [range.from, range.to];
  const isCustom = !RECENT.has(last) && ends.some((end) => end !== undefined);
  const custom =
    isCustom && option("custom", ends.map((end) => (end === undefined ? "…" : moment(end))).join(" to "), "custom");
  const recent = [...RECENT.keys()].map((name) => option(name, `Last ${name}`, last));
  return picker("Time", [option("", "All time", undefined), recent, custom], (last) => ({ ...ALL_TIME, last }));
}

/**
 * @param {Search} search
 * @param {Field[]} fields
 * @param {Range} range
 */
async function results(search, fields, range) {
  const { total, first, last } = await extent(search);
  const { from, to, pager } = paging(Math.min(total, DEEPEST_HIT), HITS_SHOWN);
  const [{ hits, took, _shards }, chart, sidebar] = await Promise.all([
    page(search, from, to),
    first != null &&
      last != null &&
      orFailure(bars(search, range.from ?? first, range.to === undefined ? last : range.to - 1).then(histogram)),
    fieldList(fields, search, total),
  ]);
  const partial =
    _shards.failed > 0 &&
    h(
      "p.warning",
      { role: "alert" },
      `${count(_shards.failed)} of ${plural(_shards.total, "shard")} did not answer, so documents may be missing.`,
    );
  const rows = hits.hits.map((hit) => documentRow(hit, search.timeField));
  const content =
    rows.length > 0
      ? [chart, h("div", {}, rows), pager]
      : empty("Nothing matches", "Try fewer words, or a longer time.");
  const order = h("span.hint", {}, `${search.timeField ? "Newest" : "Best"} first, in ${duration(took)}`);
  return h(
    "div.discover",
    {},
    h(
      "section.panel.results",
      {},
      h("header", {}, h("h2", { "aria-live": "polite" }, plural(total, "document")), order),
      partial,
      content,
    ),
    sidebar,
  );
}
