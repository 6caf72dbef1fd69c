// What is typed in the request editor, as an HTTP request and as an entry in its history.

/** @typedef {{ line: string, body: string }} Draft */

const METHODS = ["GET", "HEAD", "POST", "PUT", "DELETE"];
const HISTORY_LENGTH = 30;
const MAX_KEPT_CHARACTERS = 20_000;

/**
 * @param {Draft} draft
 * @returns {{ method: string, path: string, body?: string }}
 */
export function prepare({ line, body }) {
  const [, word = "", target = ""] = line.trim().match(/^(\S+)\s+(.+)$/) ?? [];
  const method = word.toUpperCase();
  if (!METHODS.includes(method)) {
    throw new Error(`Write one of ${METHODS.join(", ")} and then a path, as in GET /_cluster/health.`);
  }
  if (/^\w+:\/\//.test(target)) throw new Error("Write only the path: requests go to the node that served this page.");
  // A browser would cut the path at a # and resolve dots, and so name another document or index.
  const path = `/${target.replace(/^\//, "").replace(/[#\\]/g, encodeURIComponent)}`;
  if (/\/(\.|%2e){1,2}(\/|$)/i.test(path.split("?")[0]))
    throw new Error("A browser cannot send a path with . or .. in it.");
  if (!body.trim()) return { method, path };
  if (method === "HEAD") throw new Error("A HEAD request cannot have a body.");
  // `_bulk` needs the last newline.
  const lines = `${body.trim()}\n`;
  if (method !== "GET") return { method, path, body: lines };
  // A browser cannot send a body with a GET, and to send a POST instead could turn a read into a write.
  const source = `source_content_type=application/json&source=${encodeURIComponent(lines)}`;
  return { method, path: `${path}${path.includes("?") ? "&" : "?"}${source}` };
}

/**
 * Newest first, each once. A body that is large or may hold a secret is not kept.
 * @param {Draft[]} history
 * @param {Draft} draft
 */
export function remember(history, { line, body }) {
  const isKept = body.length <= MAX_KEPT_CHARACTERS && !/_security|password|secret/i.test(line + body);
  const entry = { line: line.trim(), body: isKept ? body : "" };
  const others = history.filter((old) => old.line !== entry.line || old.body !== entry.body);
  return [entry, ...others].slice(0, HISTORY_LENGTH);
}
