// Calls to the node that served the page. The browser adds the login.

import { parse } from "./json.js";

/** Longer than a node waits for a silent peer. */
const PATIENCE_MILLIS = 30_000;

/** The node answered with an error. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} reason
   */
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

/** No answer came. */
export class Unreachable extends Error {}

/**
 * @param {string} method
 * @param {string} path It starts with a slash.
 * @param {string | undefined} body
 * @param {AbortSignal} signal
 */
export async function exchange(method, path, body, signal) {
  const headers = { "Content-Type": "application/json", "X-Opaque-Id": "console" };
  try {
    const response = await fetch(location.origin + path, { method, headers, body, signal, cache: "no-store" });
    const isJson = response.headers.get("Content-Type")?.includes("json") ?? false;
    return { status: response.status, ok: response.ok, isJson, text: await response.text() };
  } catch (cause) {
    throw new Unreachable("The node did not answer.", { cause });
  }
}

/**
 * A GET, or with a body a POST.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function call(path, body) {
  const signal = AbortSignal.timeout(PATIENCE_MILLIS);
  const { status, ok, isJson, text } = await exchange(body ? "POST" : "GET", path, JSON.stringify(body), signal);
  if (ok) return parse(text);
  const { reason = text, index = "" } = (isJson && parse(text).error?.root_cause?.[0]) || {};
  throw new Refusal(status, reason.includes(index) ? reason : `[${index}]: ${reason}`);
}

/**
 * A name as one segment of a path. Names come from links, which must not be able to choose another endpoint.
 * @param {string} name
 */
export function segment(name) {
  if (/^(_|\.{0,2}$)/.test(name)) throw new Refusal(400, `[${name}] is not a valid name`);
  return encodeURIComponent(name);
}
