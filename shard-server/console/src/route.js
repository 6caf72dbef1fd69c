// What a page shows is all in the URL's fragment, such as `#/index?name=logs`, so that any view can be linked to.

/** @typedef {{ page: string, params: Record<string, string | undefined> }} Route */
/** @typedef {Record<string, string | number | undefined>} Changes */

/** @returns {Route} */
export function currentRoute() {
  const [path, ...query] = location.hash.split("?");
  return { page: path.slice("#/".length), params: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

/**
 * @param {string} page
 * @param {Changes} [params]
 */
export function href(page, params = {}) {
  const given = Object.entries(params).filter(([, value]) => value !== undefined && value !== "");
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return `#/${page}${query && "?"}${query}`;
}

/**
 * The present view, with some parameters changed.
 * @param {Changes} changes
 */
export function hrefWith(changes) {
  const { page, params } = currentRoute();
  return href(page, { ...params, ...changes });
}

/**
 * Loads the view again even if nothing has changed.
 * @param {Changes} changes
 */
export function go(changes) {
  const target = hrefWith(changes);
  if (target === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = target;
}
