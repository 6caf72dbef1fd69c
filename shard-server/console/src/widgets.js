// The parts that pages are made of.

import { h } from "./dom.js";
import { count } from "./format.js";
import { Refusal, Unreachable } from "./http.js";
import { layOut } from "./json.js";
import { currentRoute, go, href, hrefWith } from "./route.js";

/** @import { Child } from "./dom.js" */
/**
 * @template Row
 * @typedef {[title: string, cell: (row: Row) => Child, style?: "figure" | "wide"]} Column
 */

/** Beyond this, colouring would make the page slow. */
const MAX_COLOURED_PIECES = 20_000;

/**
 * @param {Child} title
 * @param {Child[]} beside
 */
export const heading = (title, ...beside) => h("div.heading", {}, h("h1", {}, title), beside);

/**
 * @param {string} title
 * @param {Child} content
 * @param {Child} [tools]
 */
export const panel = (title, content, tools) =>
  h("section.panel", { "data-key": title }, h("header", {}, h("h2", {}, title), tools), content);

/**
 * @param {string} title
 * @param {Child[]} hint
 */
export const empty = (title, ...hint) => h("div.empty", {}, h("strong", {}, title), h("p", {}, hint));

/** @param {unknown} error */
export function failure(error) {
  /** @type {Record<number, string>} */
  const titles = {
    400: "The request was refused",
    401: "You are not logged in",
    403: "You do not have permission to see this",
    404: "Not found",
    503: "The cluster cannot answer now",
  };
  const title = (error instanceof Refusal && titles[error.status]) || "That did not work";
  const reason = error instanceof Error ? error.message : String(error);
  return h("div.failure", { role: "alert" }, h("strong", {}, title), h("p", {}, reason));
}

/**
 * A part of a page that is refused shows why, and leaves the rest standing.
 * @param {Promise<Child>} part
 * @returns {Promise<Child>}
 */
export function orFailure(part) {
  return part.catch((error) => {
    if (error instanceof Unreachable) throw error;
    return failure(error);
  });
}

/**
 * @param {import("./api.js").Status} status
 * @param {string} [text]
 */
export const badge = (status, text = status) => h(`span.badge.${status}`, {}, text);

/** @param {string} text */
export const tag = (text) => h("span.tag", {}, text);

/** @param {string} name */
export const indexLink = (name) => h("a", { href: href("index", { name }) }, name);

/** @param {string} name */
export const nodeLink = (name) => h("a", { href: href("node", { name }) }, name);

/** @param {[label: string, value: Child, note?: Child][]} facts */
export function factRow(facts) {
  const shown = facts.map(([label, value, note]) =>
    h("div", {}, h("dt", {}, label), h("dd", {}, value), note && h("dd.note", {}, note)),
  );
  return h("dl.facts", {}, shown);
}

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 */
export function table(columns, rows) {
  const titles = columns.map(([title, , style]) => h("th", { scope: "col", class: style }, title));
  const cells = (/** @type {Row} */ row) => columns.map(([, cell, style]) => h("td", { class: style }, cell(row)));
  const body = rows.map((row) => h("tr", {}, cells(row)));
  return h("div.scroll", {}, h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, body)));
}

/**
 * The stretch of a list that the URL's `page` asks for, and links to its neighbours.
 * @param {number} total
 * @param {number} size
 */
export function paging(total, size) {
  const last = Math.max(1, Math.ceil(total / size));
  const page = Math.min(Math.max(1, Math.floor(Number(currentRoute().params.page)) || 1), last);
  const [from, to] = [(page - 1) * size, Math.min(page * size, total)];
  const step = (/** @type {string} */ text, /** @type {number} */ target) =>
    h("button", { type: "button", disabled: target < 1 || target > last, onclick: () => go({ page: target }) }, text);
  const place = h("span", {}, `${count(from + 1)}–${count(to)} of ${count(total)}`);
  const steps = [step("Previous", page - 1), step("Next", page + 1)];
  return { from, to, pager: last > 1 && h("nav.pager", { "aria-label": "Pages" }, place, steps) };
}

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 */
export function pagedTable(columns, rows) {
  const { from, to, pager } = paging(rows.length, 25);
  return [table(columns, rows.slice(from, to)), pager];
}

/**
 * Links to the views of a page, and the one that the URL's `tab` chooses.
 * @param {Record<string, () => Promise<Child>>} views
 */
export async function tabs(views) {
  const names = Object.keys(views);
  const chosen = names.find((name) => name === currentRoute().params.tab) ?? names[0];
  const link = (/** @type {string} */ tab) =>
    h("a", { href: hrefWith({ tab, page: undefined }), "aria-current": tab === chosen && "true" }, tab);
  const content = h("div", { "data-key": chosen }, await orFailure(views[chosen]()));
  return h("section.panel", {}, h("nav.tabs", { "aria-label": "Details" }, names.map(link)), content);
}

/**
 * @param {(fields: Record<string, string>) => void} submit
 * @returns {(event: SubmitEvent & { currentTarget: HTMLFormElement }) => void}
 */
export const submitting = (submit) => (event) => {
  event.preventDefault();
  submit(Object.fromEntries([...new FormData(event.currentTarget)].map(([name, value]) => [name, String(value)])));
};

/** @param {string} json */
export function jsonView(json) {
  const pieces = layOut(json);
  const shown =
    pieces.length > MAX_COLOURED_PIECES
      ? pieces.map(({ text }) => text).join("")
      : pieces.map(({ text, kind }) => (kind ? h(`span.${kind}`, {}, text) : text));
  return h("pre.json", { tabindex: 0 }, shown);
}
