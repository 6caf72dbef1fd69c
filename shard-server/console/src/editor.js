// Sends any REST request. A link can fill the editor in, but only the user sends.

import * as api from "./api.js";
import { find, h, update } from "./dom.js";
import { bytes, duration } from "./format.js";
import { exchange } from "./http.js";
import { prepare, remember } from "./request.js";
import { badge, empty, failure, heading, jsonView, panel, submitting } from "./widgets.js";

/** @import { Draft } from "./request.js" */

/** @type {Draft[]} */
const EXAMPLES = [
  { line: "GET /_cluster/health", body: "" },
  { line: "GET /_cat/indices?v", body: "" },
  { line: "POST /_search", body: '{\n  "query": { "match_all": {} },\n  "size": 3\n}' },
];

/** What was typed outlasts a visit to another page. */
let typed = EXAMPLES[0];

/** @param {import("./route.js").Route["params"]} params */
export async function editor(params) {
  const storageKey = `skerry.history.${(await api.user()).username}`;
  /** @returns {Draft[]} */
  const history = () => JSON.parse(localStorage.getItem(storageKey) ?? "[]");
  const [line, body] = [document.createElement("input"), document.createElement("textarea")];
  Object.assign(line, { name: "line", ariaLabel: "Method and path", spellcheck: false, autocomplete: "off" });
  Object.assign(body, {
    name: "body",
    ariaLabel: "Body",
    spellcheck: false,
    placeholder: "A body, in JSON or JSON lines",
  });
  const [response, past] = [h("div.response", { "aria-live": "polite" }), h("div")];
  let latest = new AbortController();

  /** @param {Draft} draft */
  function fill(draft) {
    typed = draft;
    [line.value, body.value] = [draft.line, draft.body];
  }

  /** @param {Draft[]} drafts */
  function keep(drafts) {
    localStorage.setItem(storageKey, JSON.stringify(drafts));
    showHistory();
  }

  function showHistory() {
    const drafts = history();
    const rows = (drafts.length > 0 ? drafts : EXAMPLES).map((draft) => {
      const onclick = () => {
        fill(draft);
        line.focus();
      };
      return h(
        "li",
        {},
        h("button", { type: "button", onclick }, h("code", {}, draft.line), h("small", {}, draft.body)),
      );
    });
    const clear = drafts.length > 0 && h("button", { type: "button", onclick: () => keep([]) }, "Clear");
    update(past, panel(drafts.length > 0 ? "History" : "Examples", h("ul.history", {}, rows), clear));
  }

  async function send() {
    latest.abort();
    const { signal } = (latest = new AbortController());
    const draft = { line: line.value, body: body.value };
    update(response, panel("Response", empty("Waiting for the answer…")));
    try {
      const request = prepare(draft);
      keep(remember(history(), draft));
      update(response, await answer(request, signal));
    } catch (error) {
      if (!signal.aborted) update(response, panel("Response", failure(error)));
    }
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    find("button.primary").click();
  }

  fill(params.line ? { line: params.line, body: params.body ?? "" } : typed);
  showHistory();
  update(response, panel("Response", empty("Nothing sent yet", "Requests run with your own privileges.")));
  const form = h(
    "form.request",
    { onsubmit: submitting(send), onkeydown, oninput: () => (typed = { line: line.value, body: body.value }) },
    h("div", {}, line, h("button.primary", {}, "Send")),
    body,
  );
  const request = panel("Request", form, h("span.hint", {}, "Ctrl+Enter sends"));
  // Its handlers hold these very elements, so it takes a new key to replace an earlier editor whole.
  return [
    heading("Requests"),
    h("div.editor", { "data-key": performance.now() }, h("div", {}, request, past), response),
  ];
}

/**
 * @param {ReturnType<typeof prepare>} request
 * @param {AbortSignal} signal
 */
async function answer({ method, path, body }, signal) {
  const started = performance.now();
  const { status, ok, isJson, text } = await exchange(method, path, body, signal);
  const figures = `${duration(Math.round(performance.now() - started))}, ${bytes(new Blob([text]).size)}`;
  const content = !text ? empty("The answer has no body") : isJson ? jsonView(text) : h("pre", { tabindex: 0 }, text);
  return panel("Response", content, h("span.hint", {}, figures, badge(ok ? "green" : "red", String(status))));
}
