// Discover's list of fields, with the top values of the one that is open.

import { h } from "./dom.js";
import { count, percent } from "./format.js";
import { asText } from "./json.js";
import { narrow } from "./query.js";
import { currentRoute, go } from "./route.js";
import { topValues } from "./search.js";
import { empty, orFailure, panel } from "./widgets.js";

/** @import { Bucket, Field, Search } from "./search.js" */

/** `terms` refuses these, or rounds their values so that a search for one would not find it. */
const UNCOUNTED_TYPES = /^geo_|_range$|^date_nanos$/;

/**
 * @param {Field[]} fields
 * @param {Search} search
 * @param {number} total How many documents match.
 */
export async function fieldList(fields, search, total) {
  const byName = new Map(fields.map((field) => [field.name, field]));
  const isTwin = (/** @type {string} */ name) =>
    byName.get(name.replace(/\.keyword$/, ""))?.type === "text" && byName.get(name)?.type === "keyword";
  const items = fields
    .filter(({ name }) => !isTwin(name))
    .map(async ({ name, type, aggregatable }) => {
      const isOpen = name === currentRoute().params.field;
      // A text field is counted by its keyword.
      const counted = aggregatable && !UNCOUNTED_TYPES.test(type) ? name : byName.get(`${name}.keyword`)?.name;
      const toggle = {
        type: "button",
        "aria-expanded": String(isOpen),
        onclick: () => go({ field: isOpen ? undefined : name }),
      };
      const values =
        isOpen &&
        (counted
          ? await orFailure(topValues(search, counted).then((buckets) => valueList(counted, buckets, total)))
          : h("p.hint", {}, "The values of this field cannot be counted."));
      return h(
        "li",
        { "data-key": name },
        h("button.field", toggle, h("span", {}, name), h("small", {}, type)),
        values,
      );
    });
  return panel("Fields", items.length > 0 ? h("ul.fields", {}, await Promise.all(items)) : empty("No fields"));
}

/**
 * @param {string} field
 * @param {Bucket[]} buckets
 * @param {number} total
 */
function valueList(field, buckets, total) {
  const rows = buckets.map(({ key, key_as_string, doc_count }) => {
    const value = key_as_string ?? asText(key);
    /** @type {(sign: string, verb: string, isWanted: boolean) => Element} */
    const button = (sign, verb, isWanted) => {
      const onclick = () => go({ q: narrow(currentRoute().params.q ?? "", field, value, isWanted), page: undefined });
      return h("button", { type: "button", title: verb, "aria-label": `${verb} ${value}`, onclick }, sign);
    };
    return h(
      "li",
      {},
      h("span", { title: value }, value || "(empty)"),
      h("small", {}, count(doc_count)),
      button("+", "Keep only", true),
      button("−", "Leave out", false),
      h("progress", { max: total, value: doc_count, "aria-label": percent((100 * doc_count) / total) }),
    );
  });
  return rows.length > 0 ? h("ul.values", {}, rows) : h("p.hint", {}, "No match has a value here.");
}
