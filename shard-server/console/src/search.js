// What Discover asks, and the shapes of the answers.

import { call, segment } from "./http.js";
import { barWidth } from "./query.js";

/**
 * @typedef {{ name: string, type: string, aggregatable: boolean }} Field
 * @typedef {{ _index: string, _id: string, _source?: object, fields?: Record<string, string[]> }} Hit
 * @typedef {{ key: unknown, key_as_string?: string, doc_count: number }} Bucket
 * @typedef {{ width: number, buckets: { key: number, doc_count: number }[] }} Bars
 * @typedef {{ index: string, query: object, timeField: string | undefined }} Search
 * @typedef {{ took: number, hits: { hits: Hit[] }, _shards: { total: number, failed: number } }} Page
 */

const TOP_VALUES = 8;

/**
 * @param {Search} search
 * @param {object} body
 */
const run = ({ index, query }, body) => call(`/${segment(index)}/_search`, { query, ...body });

/** @returns {Promise<Record<"indices" | "aliases" | "data_streams", { name: string }[]>>} */
export const searchable = () => call("/_resolve/index/*");

/**
 * @param {string} index
 * @returns {Promise<Field[]>}
 */
export async function fieldsOf(index) {
  /** @type {Record<string, Record<string, Omit<Field, "name"> & { metadata_field: boolean }>>} */
  const fields = (await call(`/${segment(index)}/_field_caps?fields=*`)).fields;
  const all = Object.entries(fields).map(([name, types]) => ({ name, ...Object.values(types)[0] }));
  return all.filter(({ metadata_field, type }) => !metadata_field && type !== "object" && type !== "nested");
}

/**
 * How many documents match, and the times of the first and the last.
 * @param {Search} search
 * @returns {Promise<{ total: number, first?: number | null, last?: number | null }>}
 */
export async function extent(search) {
  const field = search.timeField;
  const aggs = field && { first: { min: { field } }, last: { max: { field } } };
  const { hits, aggregations } = await run(search, { size: 0, track_total_hits: true, aggs });
  return { total: hits.total.value, first: aggregations?.first.value, last: aggregations?.last.value };
}

/**
 * Newest first or, without a time field, best first.
 * @param {Search} search
 * @param {number} from
 * @param {number} to
 * @returns {Promise<Page>}
 */
export function page(search, from, to) {
  const field = search.timeField;
  const byTime = field && {
    sort: [{ [field]: { order: "desc", unmapped_type: "date" } }],
    fields: [{ field, format: "epoch_millis" }],
  };
  return run(search, { from, size: to - from, track_total_hits: false, ...byTime });
}

/**
 * @param {Search} search
 * @param {number} min
 * @param {number} max
 * @returns {Promise<Bars>}
 */
export async function bars(search, min, max) {
  const width = barWidth(max - min);
  const date_histogram = {
    field: search.timeField,
    fixed_interval: `${width}ms`,
    time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    format: "epoch_millis",
    extended_bounds: { min, max },
  };
  const { aggregations } = await run(search, { size: 0, aggs: { bars: { date_histogram } } });
  return { width, buckets: aggregations.bars.buckets };
}

/**
 * @param {Search} search
 * @param {string} field
 * @returns {Promise<Bucket[]>}
 */
export async function topValues(search, field) {
  return (await run(search, { size: 0, aggs: { top: { terms: { field, size: TOP_VALUES } } } })).aggregations.top
    .buckets;
}
