/** The axis of a histogram: its buckets side by side, and the empty ones between them. */

import { duration, exact } from "../base/format.js";

/**
 * A band holds the values from `from` up to, but not including, `to`. Those that fill gaps have no `bounds`.
 * @typedef {{from: number, to: number, bounds?: Bounds}} Band
 */

const MOST_FILLERS = 100;

/** @param {Bounds | Bucket} bounds @returns {Band} */
function bandOf([low, high]) {
  return { from: Number(low ?? -Infinity), to: Number(high ?? Infinity) + 1, bounds: [low, high] };
}

/**
 * Empty bands between two others, about as wide as they are.
 * @param {Band} below @param {Band} above @param {boolean} isLinear
 * @returns {Band[]}
 */
function fillers(below, above, isLinear) {
  const [from, to] = [below.to, above.from];
  if (to <= from) return [];
  if (!isLinear && from < 1) {
    const zero = { from, to: 1 };
    return [zero, ...fillers(zero, above, false)];
  }
  const scale = isLinear ? Number : Math.log2;
  const widths = [above, below].map((band) => scale(band.to) - scale(band.from)).filter(Number.isFinite);
  const width = widths.length ? (widths[0] + widths[widths.length - 1]) / 2 : Infinity;
  const count = Math.min(Math.max(Math.round((scale(to) - scale(from)) / width), 1), MOST_FILLERS);
  const edge = (/** @type {number} */ index) =>
    Math.round(isLinear ? from + ((to - from) * index) / count : from * (to / from) ** (index / count));
  return Array.from({ length: count }, (_, index) => ({ from: edge(index), to: edge(index + 1) }));
}

/**
 * Powers of two as bpftrace writes them.
 * @param {Num} value
 */
function binary(value) {
  const number = Number(value);
  const power = [6, 5, 4, 3, 2, 1].find((exponent) => number && number % 1024 ** exponent === 0);
  return power ? `${exact(number / 1024 ** power)}${" KMGTPE"[power]}` : exact(value);
}

export class Bands {
  /**
   * @param {string} kind Of the map
   * @param {Bounds[]} rows Ascending
   * @param {Bucket[]} buckets Those that no row covers get a band too.
   */
  constructor(kind, rows, buckets) {
    this.kind = kind;
    /** @type {Band[]} */
    this.bands = rows.map(bandOf);
    const others = buckets.map(bandOf).filter((band) => this.indexOf(band.from) < 0);
    const all = [...this.bands, ...others].sort((a, b) => a.from - b.from || a.to - b.to);
    this.bands = all.flatMap((band, index) =>
      index ? [...fillers(all[index - 1], band, kind === "lhist"), band] : [band],
    );
    this.length = this.bands.length;
  }

  /** @param {Num | null} low */
  indexOf(low) {
    const value = Number(low ?? -Infinity);
    return this.bands.findIndex(({ from, to }) => value >= from && (value < to || value === from));
  }

  /** @param {Bucket[]} buckets */
  count(buckets) {
    const counts = this.bands.map(() => 0);
    for (const [low, , count] of buckets) counts[this.indexOf(low)] += Number(count);
    return counts;
  }

  /** @param {number} index */
  describe(index) {
    const { from, to, bounds: [low, high] = [from, to - 1] } = this.bands[index];
    const format = this.kind === "latency" ? duration : exact;
    if (low === null || low === -Infinity) return high === null ? "any" : `below ${format(to)}`;
    if (high === null) return `${format(low)} and more`;
    return low === high ? format(low) : `${format(low)} to ${format(high)}`;
  }

  /**
   * Labels that are `gap` bands apart or more. `at` counts bands from the lowest edge.
   * @param {number} gap
   */
  ticks(gap) {
    const round = this.kind === "latency" ? this.roundDurations(gap) : [];
    if (round.length > 1) return round;
    const format = this.kind === "latency" ? duration : this.kind === "hist" ? binary : exact;
    return this.bands
      .map(({ from, to }, index) => ({
        at: to - from === 1 || from === -Infinity ? index + 0.5 : index,
        text: from === -Infinity ? `< ${format(to)}` : format(from),
      }))
      .filter((_, index) => index % Math.ceil(gap * 1.3) === 0);
  }

  /** @param {number} gap */
  roundDurations(gap) {
    const choices = [[1, 2, 5], [1, 3], [1]].map((factors) =>
      Array.from({ length: 14 }, (_, power) => factors.map((factor) => factor * 10 ** power))
        .flat()
        .flatMap((ns) => {
          const index = this.indexOf(ns);
          if (index < 0) return [];
          const { from, to } = this.bands[index];
          return [{ at: index + (ns - from) / (to - from), text: duration(ns) }];
        }),
    );
    const fits = choices.find((ticks) => ticks.every(({ at }, i) => !i || at - ticks[i - 1].at >= gap));
    return fits ?? choices[2].filter((_, index) => index % 2 === 0);
  }
}

/** @param {Bucket[][]} histograms @returns {Bucket[]} */
export function mergeBuckets(histograms) {
  /** @type {Map<Num | null, Bucket>} */
  const merged = new Map();
  for (const buckets of histograms) {
    for (const [low, high, count] of buckets) {
      const known = merged.get(low);
      if (known) known[2] = Number(known[2]) + Number(count);
      else merged.set(low, [low, high, count]);
    }
  }
  return [...merged.values()].sort((a, b) => Number(a[0] ?? -Infinity) - Number(b[0] ?? -Infinity));
}
