// What every chart has: axes, and a cursor that follows the pointer or the arrow keys.

import { find, h, update } from "./dom.js";

/** @import { Child } from "./dom.js" */
/**
 * @typedef {object} Plot
 * @property {string} label
 * @property {string[]} across Labels from left to right.
 * @property {string[]} down Labels from top to bottom.
 * @property {number} steps How many places the cursor has, each as wide as the others.
 * @property {(step: number) => Child} readout
 * @property {(first: number, last: number) => void} [choose] Takes the steps that were dragged over, or entered.
 */

/** @type {WeakMap<HTMLElement, { step: number, anchor?: number }>} */
const cursors = new WeakMap();

/**
 * @param {Plot} plot
 * @param {Child} marks Paths in a square of 100 by 100.
 */
export function draw(plot, marks) {
  const labels = (/** @type {string[]} */ texts) => texts.map((text) => h("span", {}, text));
  const area = h(
    "div.area",
    { tabindex: 0, role: "group", "aria-label": plot.label, ...cursorHandlers(plot) },
    h(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
      h("path.grid", { d: "M0 0H100M0 50H100M0 100H100" }),
      marks,
    ),
    h("div.cursor", { "data-own": true, "aria-live": "polite" }),
  );
  return h("div.plot", {}, h("div.down", {}, labels(plot.down)), area, h("div.across", {}, labels(plot.across)));
}

/** @param {Plot} plot */
function cursorHandlers({ steps, readout, choose }) {
  /**
   * @param {HTMLElement} area
   * @param {number} wanted
   * @param {number} [anchor] Where a selection began.
   */
  function move(area, wanted, anchor) {
    const step = Math.min(Math.max(wanted, 0), steps - 1);
    cursors.set(area, { step, anchor });
    const [first, last] = [Math.min(step, anchor ?? step), Math.max(step, anchor ?? step)];
    const style = { left: `${(100 * first) / steps}%`, width: `${(100 * (last - first + 1)) / steps}%` };
    // Above the cursor, and never past the chart's edge.
    const along = `${(100 * (step + 0.5)) / steps}%`;
    const label = h("div.readout", { style: { left: along, translate: `-${along}` } }, readout(step));
    update(find(".cursor", area), h("div.band", { style }), label);
  }
  /** @param {{ currentTarget: HTMLElement }} event */
  function hide({ currentTarget: area }) {
    cursors.delete(area);
    update(find(".cursor", area));
  }
  /** @param {{ currentTarget: HTMLElement }} event */
  function finish(event) {
    const cursor = cursors.get(event.currentTarget);
    if (!cursor || !choose) return;
    const { step, anchor = step } = cursor;
    hide(event);
    choose(Math.min(step, anchor), Math.max(step, anchor));
  }
  /** @param {PointerEvent & { currentTarget: HTMLElement }} event */
  function point({ currentTarget: area, clientX, type, pointerId, button }) {
    const { left, width } = area.getBoundingClientRect();
    const step = Math.min(Math.floor((steps * (clientX - left)) / width), steps - 1);
    const begins = choose && type === "pointerdown" && button === 0;
    if (begins) area.setPointerCapture(pointerId);
    move(area, step, begins ? step : cursors.get(area)?.anchor);
  }
  /** @param {KeyboardEvent & { currentTarget: HTMLElement }} event */
  function press(event) {
    if (event.key === "Enter") return finish(event);
    if (event.key === "Escape") return hide(event);
    const { step, anchor = step } = cursors.get(event.currentTarget) ?? { step: steps };
    const wanted = { ArrowLeft: step - 1, ArrowRight: step + 1, Home: 0, End: steps - 1 }[event.key];
    if (wanted === undefined) return;
    event.preventDefault();
    move(event.currentTarget, wanted, choose && event.shiftKey ? Math.min(anchor, steps - 1) : undefined);
  }
  /** @param {PointerEvent & { currentTarget: HTMLElement }} event */
  const release = (event) => event.button === 0 && finish(event);
  return {
    onpointerdown: point,
    onpointermove: point,
    onpointerup: release,
    onpointerleave: hide,
    onblur: hide,
    onkeydown: press,
  };
}
