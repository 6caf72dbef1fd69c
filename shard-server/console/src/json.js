// Reads and lays out JSON without rounding a long to a double.

/** @typedef {{ text: string, kind?: "key" | "string" | "literal" }} Piece */

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;

/**
 * An integer that a double cannot hold stays as its digits, which `JSON.stringify` writes back.
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  return JSON.parse(text, (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value,
  );
}

/**
 * Indents valid JSON, and changes none of its tokens.
 * @param {string} json
 * @returns {Piece[]}
 */
export function layOut(json) {
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(depth)}`;
  return (json.match(TOKEN) ?? []).map((text, at, tokens) => {
    if (text === "{" || text === "[") depth += 1;
    if (text === "}" || text === "]") depth -= 1;
    if (text === "{" || text === "[" || text === ",") return { text: text + newLine() };
    if (text === "}" || text === "]") return { text: newLine() + text };
    if (text === ":") return { text: ": " };
    if (text.startsWith('"')) return { text, kind: tokens[at + 1] === ":" ? "key" : "string" };
    return { text, kind: "literal" };
  });
}

/**
 * A document's values, each under its dotted path.
 * @param {object} object
 * @returns {[string, string][]}
 */
export function flatten(object, prefix = "") {
  return Object.entries(object).flatMap(([name, value]) => {
    const hasMembers = value && typeof value === "object" && !Array.isArray(value) && !JSON.isRawJSON(value);
    return hasMembers ? flatten(value, `${prefix}${name}.`) : [[prefix + name, asText(value)]];
  });
}

/** @param {unknown} value */
export function asText(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}
