// Narrows a list of indices by the URL's `filter`.

import { h } from "./dom.js";
import { currentRoute, go, href } from "./route.js";
import { empty, submitting } from "./widgets.js";

/** @param {import("./api.js").IndexRow[]} all */
export function filterIndices(all) {
  const { filter = "" } = currentRoute().params;
  const label = "Filter by name";
  const input = h("input", { type: "search", name: "filter", value: filter, placeholder: label, "aria-label": label });
  const example = href("requests", { line: "POST /notes/_doc?refresh", body: '{"text": "Hello"}' });
  return {
    rows: all.filter(({ index }) => index.includes(filter.trim().toLowerCase())),
    form: h("form", { role: "search", onsubmit: submitting((fields) => go({ ...fields, page: undefined })) }, input),
    none:
      all.length > 0
        ? empty("No index has such a name", `None contains “${filter}”.`)
        : empty(
            "No indices",
            "There are none that you may see. Load a file with ",
            h("code", {}, "skerry import"),
            ", or ",
            h("a", { href: example }, "write a first document"),
            ".",
          ),
  };
}
