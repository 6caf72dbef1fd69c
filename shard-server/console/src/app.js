// Shows the page that the URL names, and keeps a live one fresh.

import { markPage, startBar } from "./bar.js";
import { discover } from "./discover.js";
import { find, h, update } from "./dom.js";
import { editor } from "./editor.js";
import { Refusal, Unreachable } from "./http.js";
import { indexPage } from "./index-page.js";
import { nodePage } from "./node-page.js";
import { overview } from "./overview.js";
import { currentRoute } from "./route.js";
import { shardMap } from "./shard-map.js";
import { failure, heading } from "./widgets.js";

/**
 * @typedef {object} Page
 * @property {string} title
 * @property {(params: import("./route.js").Route["params"]) => Promise<import("./dom.js").Child>} load
 * @property {number} [refreshMillis]
 */

const RETRY_MILLIS = 3000;

/** @type {Map<string, Page>} */
const PAGES = new Map([
  ["", { title: "Overview", load: overview, refreshMillis: 5000 }],
  ["shards", { title: "Shard map", load: shardMap, refreshMillis: 2000 }],
  ["index", { title: "Index", load: indexPage, refreshMillis: 5000 }],
  ["node", { title: "Node", load: nodePage, refreshMillis: 5000 }],
  ["discover", { title: "Discover", load: discover }],
  ["requests", { title: "Requests", load: editor }],
]);

/** @type {Page} */
const MISSING = {
  title: "No such page",
  load: () => Promise.reject(new Refusal(404, "The console has no such page.")),
};

const main = find("main");
/** Counts the loads begun, so that one that was overtaken shows nothing. */
let loads = 0;
let timer = 0;

function navigate() {
  const { page, params } = currentRoute();
  const subject = `${page}/${params.name ?? ""}`;
  if (subject !== main.dataset.subject) {
    if (main.dataset.subject) main.focus();
    main.dataset.subject = subject;
    main.replaceChildren(h("p.loading", {}, "Loading…"));
    markPage(page);
  }
  main.ariaBusy = "true";
  refresh();
}

async function refresh() {
  const load = ++loads;
  clearTimeout(timer);
  const { page: name, params } = currentRoute();
  const page = PAGES.get(name) ?? MISSING;
  const title = params.name ?? page.title;
  document.title = `${title} – Skerry`;
  const content = await page
    .load(params)
    .catch((error) => (error instanceof Unreachable ? error : [heading(title), failure(error)]));
  if (load !== loads) return;

  const isLost = content instanceof Unreachable;
  update(
    find("#connection"),
    isLost ? [h("p", {}, "The node does not answer, so this page may be out of date. Trying again…")] : [],
  );
  if (!isLost) update(main, content);
  main.ariaBusy = String(isLost);
  const pause = isLost ? RETRY_MILLIS : page.refreshMillis;
  // A hidden tab gets no frames, so it asks nothing until it is shown again.
  if (pause) timer = setTimeout(() => requestAnimationFrame(() => load === loads && refresh()), pause);
}

startBar();
addEventListener("hashchange", navigate);
navigate();
