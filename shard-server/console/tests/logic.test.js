import assert from "node:assert/strict";
import { test } from "node:test";

import { adviseIndex, adviseNode } from "../src/advice.js";
import { bytes, duration } from "../src/format.js";
import { segment } from "../src/http.js";
import { layOut } from "../src/json.js";
import { barWidth, narrow, patternsOf, rangeOf } from "../src/query.js";
import { prepare, remember } from "../src/request.js";
import { ceiling, meanTime, perSecond, points } from "../src/series.js";

const GIB = 1024 ** 3;
const primaries = (sizes) => sizes.map((size) => ({ index: "i", id: "n", prirep: "p", store: size && String(size) }));

test("a restart or an idle interval is a gap, and not a made-up figure", () => {
  const totals = [
    [0, 0],
    [50, 100],
    [50, 100],
    [10, 5],
    [undefined, 5],
  ];
  const samples = totals.map(([requests, time], at) => ({ timestamp: at * 10_000, requests, time }));
  const values = (measure) => points(samples, measure).map(({ value }) => value);
  assert.deepEqual(values(perSecond("requests")), [undefined, 5, 0, undefined, undefined]);
  assert.deepEqual(values(meanTime("time", "requests")), [undefined, 2, undefined, undefined, undefined]);
});

test("scales and figures are round", () => {
  assert.deepEqual(
    [0, 0.5, 7, 100, 101, 950].map((highest) => +ceiling(highest).toFixed(3)),
    [1, 0.6, 8, 100, 200, 1000],
  );
  assert.deepEqual(
    [150 * 1024, 900 * 1024, 1010 * 1024].map((it) => bytes(ceiling(it, 1024))),
    ["200 KiB", "1 MiB", "1 MiB"],
  );
  assert.deepEqual([bytes(null), bytes("0"), bytes(1536), duration(90_000)], ["–", "0 B", "1.5 KiB", "1.5 min"]);
});

test("advice names shards that are too large, too small or too many", () => {
  const advised = (sizes) => adviseIndex("i", primaries(sizes), 3).map((it) => [it.title, it.reshard?.shards]);
  assert.deepEqual(advised([60 * GIB, 60 * GIB]), [["Shards are too large", 5]]);
  assert.deepEqual(advised([60 * GIB, 1, 1]), [["A shard is too large", undefined]]);
  assert.deepEqual(advised([1, 1, 1, 1]), [["Shards are too small", 1]]);
  for (const fine of [[1, 1, 1], [1, 1, 1, null], Array(8).fill(20 * GIB)]) assert.deepEqual(advised(fine), []);
  const crowd = (copies) => adviseNode("n", primaries(Array(copies).fill(2 * GIB)), 3).map(({ title }) => title);
  assert.deepEqual([crowd(1000), crowd(1001)], [[], ["Too many shards"]]);
});

test("a value that is clicked cannot be taken for syntax", () => {
  assert.equal(narrow("", "a b:c", 'x" OR \\', true), 'a\\ b\\:c:"x\\" OR \\\\"');
  assert.equal(narrow("a OR b", "-f", "v", false), '(a OR b) AND NOT \\-f:"v"');
});

test("times and patterns are chosen from what is there", () => {
  assert.deepEqual(rangeOf({ last: "hour", from: "1" }, 4_000_000), { from: 400_000, to: 4_000_000 });
  assert.deepEqual(rangeOf({ from: "-5", to: "soon" }, 0), { from: -5, to: undefined });
  assert.deepEqual([0, 3_600_000, 250 * 365 * 86_400_000].map(barWidth), [1, 60_000, 3 * 365 * 86_400_000]);
  assert.deepEqual(patternsOf(["logs-2026.01", "logs-2026.02", "one-1", "plain"]), ["logs-*"]);
});

test("a name from a link stays one segment of a path", () => {
  assert.equal(segment("a/b?c#"), "a%2Fb%3Fc%23");
  for (const name of ["", ".", "..", "_alias"]) assert.throws(() => segment(name), /not a valid name/);
});

test("laying out JSON changes no token", () => {
  const text = layOut('{"a":[9007199254740993,1.0],"b\\":{":{}}')
    .map((piece) => piece.text)
    .join("");
  assert.equal(text, '{\n  "a": [\n    9007199254740993,\n    1.0\n  ],\n  "b\\":{": {}\n}');
});

test("the editor sends what was typed, or says why it cannot", () => {
  assert.deepEqual(prepare({ line: "delete i/_doc/a#b", body: " " }), { method: "DELETE", path: "/i/_doc/a%23b" });
  assert.deepEqual(prepare({ line: "GET /i/_doc/1?pretty", body: "{}" }), {
    method: "GET",
    path: "/i/_doc/1?pretty&source_content_type=application/json&source=%7B%7D%0A",
  });
  assert.throws(() => prepare({ line: "/_search", body: "" }), /Write one of GET/);
  assert.throws(() => prepare({ line: "GET http://localhost/", body: "" }), /only the path/);
  assert.throws(() => prepare({ line: "DELETE /i/_doc/..", body: "" }), /cannot send/);
});

test("the history is bounded, has each request once and keeps no password", () => {
  const drafts = Array.from({ length: 40 }, (_, at) => ({ line: `GET /${at}`, body: "" }));
  const history = [...drafts, drafts[38]].reduce(remember, []);
  assert.deepEqual([history.length, ...history.slice(0, 3)], [30, drafts[38], drafts[39], drafts[37]]);
  assert.equal(remember([], { line: "PUT /_security/user/ada", body: '{"password": "x"}' })[0].body, "");
});
