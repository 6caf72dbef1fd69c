// Discover's matches over time. Choosing bars narrows the search to them.

import { h } from "./dom.js";
import { day, duration, moment, plural, short } from "./format.js";
import { draw } from "./plot.js";
import { go } from "./route.js";
import { ceiling } from "./series.js";

const DAY_MILLIS = 86_400_000;

/** @param {import("./search.js").Bars} bars */
export function histogram({ width, buckets }) {
  const steps = buckets.length;
  // At least 2, so that the middle of the scale is a whole number.
  const top = 2 * ceiling(Math.max(2, ...buckets.map(({ doc_count }) => doc_count)) / 2);
  const edge = (/** @type {number} */ step) => buckets[step]?.key ?? buckets[steps - 1].key + width;
  const when = width < DAY_MILLIS ? moment : day;
  const shapes = buckets.map(({ doc_count }, step) => {
    const height = doc_count && Math.max(1, (100 * doc_count) / top);
    return `M${(100 * (step + 0.08)) / steps} 100v${-height}h${84 / steps}v${height}z`;
  });
  const plot = draw(
    {
      label: "Matches over time. Shift and the arrow keys select bars, and Enter narrows the search to them.",
      across: [edge(0), (edge(0) + edge(steps)) / 2, edge(steps)].map(when),
      down: [top, top / 2, 0].map(short),
      steps,
      readout: (step) => [h("time", {}, when(edge(step))), h("b", {}, plural(buckets[step].doc_count, "document"))],
      choose: (first, last) => go({ from: edge(first), to: edge(last + 1), last: undefined, page: undefined }),
    },
    h("path.bars", { d: shapes.join("") }),
  );
  return h(
    "figure.histogram",
    {},
    plot,
    h("figcaption", {}, `Each bar is ${duration(width)}. Drag across them to narrow the time.`),
  );
}
