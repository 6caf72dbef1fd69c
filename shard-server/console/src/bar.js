// The bar above every page: where to go, where and who you are, and the theme.

import * as api from "./api.js";
import { find, h, update } from "./dom.js";
import { href } from "./route.js";

const LINKS = [
  ["", "Overview"],
  ["shards", "Shard map"],
  ["discover", "Discover"],
  ["requests", "Requests"],
];
const THEMES = ["auto", "light", "dark"];
const THEME_KEY = "skerry.theme";

export function startBar() {
  const root = document.documentElement;
  root.dataset.theme = localStorage.getItem(THEME_KEY) ?? "auto";
  /** @param {{ currentTarget: HTMLSelectElement }} event */
  const onchange = ({ currentTarget: { value } }) => {
    root.dataset.theme = value;
    localStorage.setItem(THEME_KEY, value);
  };
  const themes = THEMES.map((value) =>
    h("option", { value, selected: value === root.dataset.theme }, `Theme: ${value}`),
  );
  const identity = h("span.identity");
  update(
    find("#bar"),
    h("button.skip", { type: "button", onclick: () => find("main").focus() }, "Skip to the page"),
    h("span.brand", {}, h("img", { src: "/_console/icon.svg", alt: "" }), "Skerry"),
    h("nav", { "aria-label": "Console" }),
    identity,
    h("select", { "aria-label": "Theme", onchange }, themes),
  );
  Promise.all([api.about(), api.user()]).then(
    ([about, { username }]) =>
      update(identity, h("b", {}, about.cluster_name), ` through ${about.name}, as ${username}`),
    // The page itself says why the node does not answer.
    () => update(identity),
  );
}

/** @param {string} current */
export function markPage(current) {
  const links = LINKS.map(([page, text]) =>
    h("a", { href: href(page), "aria-current": page === current && "page" }, text),
  );
  update(find("#bar nav"), links);
}
