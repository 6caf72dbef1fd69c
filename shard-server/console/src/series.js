// Turns a node's samples into the points of a chart, and chooses its scale.

/** @import { Sample } from "./api.js" */
/** @typedef {{ time: number, value: number | undefined }} Point A point without a value is a gap. */
/** @typedef {(sample: Sample, before: Sample | undefined) => number | undefined} Measure */

/**
 * @param {string} name
 * @returns {Measure}
 */
export const gauge = (name) => (sample) => sample[name];

/**
 * A total that fell was restarted, so what it gained is not known.
 * @param {string} name
 * @returns {Measure}
 */
const gain = (name) => (sample, before) => {
  const [now, then] = [sample[name], before?.[name]];
  return now === undefined || then === undefined || now < then ? undefined : now - then;
};

/**
 * @param {Measure} dividend
 * @param {Measure} divisor
 * @param {number} factor
 * @returns {Measure}
 */
const ratio = (dividend, divisor, factor) => (sample, before) => {
  const [above, below] = [dividend(sample, before), divisor(sample, before)];
  return above === undefined || !below ? undefined : (factor * above) / below;
};

/** @param {string} total */
export const perSecond = (total) => ratio(gain(total), gain("timestamp"), 1000);

/**
 * @param {string} time
 * @param {string} requests
 */
export const meanTime = (time, requests) => ratio(gain(time), gain(requests), 1);

/**
 * @param {string} part
 * @param {string} whole
 */
export const share = (part, whole) => ratio(gauge(part), gauge(whole), 100);

/**
 * @param {Sample[]} samples
 * @param {Measure} measure
 * @returns {Point[]}
 */
export function points(samples, measure) {
  return samples.map((sample, at) => ({ time: sample.timestamp, value: measure(sample, samples[at - 1]) }));
}

/**
 * A round number at or above `highest`, whose half is round too.
 * @param {number} highest
 * @param {number} [unit] 1024 for bytes.
 */
export function ceiling(highest, unit = 1000) {
  if (highest <= 0) return 1;
  const scale = unit ** Math.max(0, Math.floor(Math.log(highest) / Math.log(unit)));
  const decade = scale * 10 ** Math.floor(Math.log10(highest / scale));
  const round = decade * ([1, 2, 3, 4, 6, 8].find((step) => step * decade >= highest) ?? 10);
  return round >= 1000 * scale ? unit * scale : round;
}
