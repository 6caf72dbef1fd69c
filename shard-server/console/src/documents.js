// Discover's hits. Each opens to show the whole document.

import { find, h, update } from "./dom.js";
import { moment } from "./format.js";
import { flatten } from "./json.js";
import { indexLink, jsonView } from "./widgets.js";

const PREVIEW_FIELDS = 20;
const PREVIEW_CHARACTERS = 300;

/**
 * @param {import("./search.js").Hit} hit
 * @param {string | undefined} timeField
 */
export function documentRow({ _index, _id, _source = {}, fields }, timeField) {
  const time = timeField && fields?.[timeField]?.[0];
  const values = flatten(_source)
    .filter(([name]) => name !== timeField)
    .slice(0, PREVIEW_FIELDS);
  const preview = values.map(([name, value]) => [h("span.name", {}, name), value.slice(0, PREVIEW_CHARACTERS), " "]);
  const json = JSON.stringify(_source);
  /** @param {{ currentTarget: HTMLElement }} event */
  const ontoggle = ({ currentTarget }) =>
    update(
      find(".whole", currentTarget),
      h("p", {}, "Id ", h("code", {}, _id), " in ", indexLink(_index)),
      jsonView(json),
    );
  return h(
    "details.document",
    { "data-key": `${_index}/${_id}/${json}`, ontoggle },
    h(
      "summary",
      {},
      timeField && h("time", {}, time ? moment(Number(time)) : "–"),
      h("span.preview", {}, values.length > 0 ? preview : _id),
    ),
    h("div.whole", { "data-own": true }),
  );
}
