// Builds elements, and brings a page up to date in place. A string only ever becomes a text node or an attribute.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | { [at: number]: Child, length: number }} Child A list, written so that the type may recur. */
/** @typedef {(event: any) => void} Handler */
/** @typedef {Record<string, string | number | boolean | undefined | Handler | Record<string, string>>} Attributes */

const SVG_TAGS = new Set(["svg", "path"]);

/** @type {WeakMap<EventTarget, Record<string, Handler>>} */
const handlers = new WeakMap();

/**
 * `onclick` and the like take functions, and `style` an object. `update` may move a handler to an older element, so a
 * handler finds its element through the event.
 * @param {string} tag A name and its classes, such as `span.badge.red`.
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = SVG_TAGS.has(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  element.classList.add(...classes);
  /** @type {Record<string, Handler>} */
  const own = {};
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") own[key.slice("on".length)] = value;
    else if (typeof value === "object") Object.assign(element.style, value);
    else if (value !== false && value !== undefined) element.setAttribute(key, value === true ? "" : String(value));
  }
  listen(element, own);
  for (const node of nodes(children)) element.append(node);
  return element;
}

/**
 * Gives `parent` these children, but keeps the elements that it can, and with them focus, selection and scrolling.
 * An element is replaced if its `data-key` changes. One with `data-own` is left to the code that fills it.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, ...children) {
  const [present, wanted] = [[...parent.childNodes], nodes(children)];
  wanted.forEach((node, at) => (at < present.length ? reconcile(present[at], node) : parent.append(node)));
  present.slice(wanted.length).forEach((node) => node.remove());
}

/**
 * @param {string} selector
 * @param {ParentNode} [within]
 */
export function find(selector, within = document) {
  const found = within.querySelector(selector);
  if (!(found instanceof HTMLElement)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * An absent child keeps its place as an empty text, so that its siblings stay matched when it comes or goes.
 * @param {Child} child
 * @returns {Node[]}
 */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  return [child instanceof Node ? child : new Text(child === false ? "" : String(child ?? ""))];
}

/**
 * @param {ChildNode} old
 * @param {Node} fresh
 */
function reconcile(old, fresh) {
  if (old instanceof Text && fresh instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (!isElement(old) || !isElement(fresh) || old.tagName !== fresh.tagName) {
    old.replaceWith(fresh);
  } else if (old.dataset.key !== fresh.dataset.key) {
    old.replaceWith(fresh);
  } else if (!("own" in old.dataset && "own" in fresh.dataset)) {
    const chosen = fresh instanceof HTMLSelectElement ? fresh.value : undefined;
    copyAttributes(old, fresh);
    listen(old, handlers.get(fresh) ?? {});
    update(old, [...fresh.childNodes]);
    if (old instanceof HTMLSelectElement && chosen !== undefined) old.value = chosen;
  }
}

/** @param {Node} node */
function isElement(node) {
  return node instanceof HTMLElement || node instanceof SVGElement;
}

/**
 * @param {HTMLElement | SVGElement} old
 * @param {HTMLElement | SVGElement} fresh
 */
function copyAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // Whether a <details> is open is the reader's choice.
    if (name === "open" || value === old.getAttribute(name)) continue;
    // The Content-Security-Policy forbids the attribute, and allows the object.
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
    if (name === "value" && old instanceof HTMLInputElement) old.value = value ?? "";
  }
}

/**
 * @param {Element} element
 * @param {Record<string, Handler>} own
 */
function listen(element, own) {
  handlers.set(element, own);
  for (const type of Object.keys(own)) element.addEventListener(type, dispatch);
}

/** @param {Event} event */
function dispatch(event) {
  if (event.currentTarget) handlers.get(event.currentTarget)?.[event.type]?.(event);
}
