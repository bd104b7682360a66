/** A histogram over time with its total beside it, or the total alone. */

import { brief, duration, elapsed, exact, largest, percent, roundTicks, sumOf } from "../base/format.js";
import { themed } from "../base/theme.js";
import { Bands } from "./bands.js";
import { Canvas, isInside } from "./canvas.js";

/** @typedef {import("./canvas.js").Point} HeatPoint */

const NOWHERE = { x: 0, y: 0, width: 0, height: 0 };
/** @type {Heat} */
const TIMELESS = { key: null, start: 0, step: 1, rows: [], columns: [] };
const SHADES = 48;
/** A live heatmap grows into this many, so that its first columns are not huge. */
const LEAST_LIVE_COLUMNS = 30;

/** From the fewest to the most. */
function heatColours() {
  const stops = themed("heat")
    .split(" ")
    .map((hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)));
  return Array.from({ length: SHADES }, (_, shade) => {
    const at = (shade / (SHADES - 1)) * (stops.length - 1);
    const [from, to] = [stops[Math.floor(at)], stops[Math.ceil(at)]];
    return `rgb(${from.map((part, index) => Math.round(part + (to[index] - part) * (at % 1)))})`;
  });
}

export class Heatmap {
  constructor() {
    this.canvas = new Canvas(
      () => this.paint(),
      (point) => this.inspect(point),
    );
    this.element = this.canvas.element;
    this.bands = new Bands("hist", [], []);
    /** @type {number[]} By band */
    this.totals = [];
    /** @type {number[][]} By column, then band. Empty without a time axis. */
    this.cells = [];
    /** @type {Notice[]} */
    this.notices = [];
    this.time = { start: 0, step: 1, slots: 1 };
    this.plot = NOWHERE;
    this.side = NOWHERE;
  }

  /** @param {string} kind @param {Bucket[]} buckets @param {Heat | undefined} heat @param {State} state */
  update(kind, buckets, heat, state) {
    const { start, step, rows, columns } = heat && heat.columns.length > 1 ? heat : TIMELESS;
    this.bands = new Bands(kind, rows, buckets);
    this.totals = this.bands.count(buckets);
    const bandOfRow = rows.map(([low]) => this.bands.indexOf(low));
    this.cells = columns.map((pairs) => {
      const counts = this.totals.map(() => 0);
      for (let at = 0; at < pairs.length; at += 2)
        counts[bandOfRow[Number(pairs[at])]] += Number(pairs[at + 1]);
      return counts;
    });
    const least = state.live && !state.ended ? LEAST_LIVE_COLUMNS : 1;
    this.time = { start, step, slots: Math.max(columns.length, least) };
    this.notices = state.notices;
    this.element.classList.toggle("timeless", !columns.length && !state.live);
    const total = `${exact(sumOf(this.totals))} values`;
    this.canvas.describe(
      columns.length
        ? `Heatmap of ${total} in ${columns.length} columns of ${duration(step)}`
        : `Histogram of ${total}`,
    );
    this.canvas.draw();
  }

  paint() {
    const { canvas } = this;
    this.plot = this.side = NOWHERE;
    if (!this.bands.length) canvas.label("Nothing yet", canvas.width / 2, canvas.height / 2, "center");
    else if (this.cells.length) this.paintOverTime();
    else this.paintAlone();
  }

  /** @param {number} column @param {number} band */
  cellBox(column, band) {
    const [width, height] = [this.plot.width / this.time.slots, this.plot.height / this.bands.length];
    return {
      x: this.plot.x + column * width,
      y: this.plot.y + this.plot.height - (band + 1) * height,
      width,
      height,
    };
  }

  /** @param {number} band */
  barBox(band) {
    const width = Math.min(this.plot.width / this.bands.length, 160);
    return { ...this.plot, x: this.plot.x + band * width, width };
  }

  paintOverTime() {
    const { canvas, bands } = this;
    const height = canvas.height - 50;
    const ticks = bands.ticks((bands.length * 16) / height);
    const left = canvas.marginFor(ticks.map(({ text }) => text));
    const sideWidth = Math.min(canvas.width * 0.16, 170);
    const plot = (this.plot = { x: left, y: 26, width: canvas.width - left - sideWidth - 16, height });
    this.side = { ...plot, x: canvas.width - sideWidth, width: sideWidth };
    canvas.stride = this.strides();
    for (const { at, text } of ticks) canvas.rule(plot, plot.y + height * (1 - at / bands.length), text);
    this.paintCells();
    this.paintSide();
    const { start, step, slots } = this.time;
    canvas.timeAxis(plot, start, start + slots * step);
    const filled = { ...plot, width: (plot.width * this.cells.length) / slots };
    canvas.troubles(filled, start, start + this.cells.length * step, this.notices);
  }

  strides() {
    const { width, height } = this.cellBox(0, 0);
    return { x: width, y: height };
  }

  /** The colours follow the logarithm, so that one outlier shows beside a million others. */
  paintCells() {
    const { canvas, plot } = this;
    const colours = heatColours();
    const most = largest(
      this.cells.map((counts) => largest(counts)),
      2,
    );
    const gap = Math.min(...Object.values(this.strides())) >= 6 ? 1 : 0;
    this.cells.forEach((counts, column) =>
      counts.forEach((count, band) => {
        if (!count) return;
        const box = this.cellBox(column, band);
        const shade = Math.round((Math.log(count) / Math.log(most)) * (SHADES - 1));
        canvas.fill({ x: box.x, y: box.y, width: box.width - gap, height: box.height - gap }, colours[shade]);
      }),
    );
    const legend = `${brief(most)} in ${duration(this.time.step)}`;
    const x = plot.x + plot.width - canvas.pen.measureText(legend).width - 2 * SHADES - 6;
    colours.forEach((colour, shade) => canvas.fill({ x: x + 2 * shade, y: 4, width: 2, height: 8 }, colour));
    canvas.label("1", x - 6, 8, "right");
    canvas.label(legend, plot.x + plot.width, 8, "right");
  }

  paintSide() {
    const { canvas, side } = this;
    const [most, colour] = [largest(this.totals, 1), themed("bar")];
    canvas.fill({ ...side, x: side.x - 1, width: 1 }, themed("border"));
    canvas.label("total", side.x, 8, "left");
    canvas.label(brief(most), canvas.width, side.y + side.height + 14, "right");
    this.totals.forEach((count, band) => {
      const { y, height } = this.cellBox(0, band);
      const width = Math.max((side.width * count) / most, 2);
      if (count) canvas.fill({ x: side.x, y, width, height: height >= 6 ? height - 1 : height }, colour);
    });
  }

  paintAlone() {
    const { canvas, bands } = this;
    const [most, colour] = [largest(this.totals, 1), themed("bar")];
    const plot = (this.plot = { x: 48, y: 12, width: canvas.width - 56, height: canvas.height - 36 });
    const heightOf = (/** @type {number} */ count) => (plot.height * count) / most;
    const bottom = plot.y + plot.height;
    for (const count of roundTicks(0, most, 5).filter(Number.isInteger)) {
      canvas.rule(plot, bottom - heightOf(count), brief(count));
    }
    const { width } = this.barBox(0);
    canvas.stride = { x: width, y: 0 };
    this.totals.forEach((count, band) => {
      const height = Math.max(heightOf(count), 2);
      const box = {
        x: this.barBox(band).x,
        y: bottom - height,
        width: width > 4 ? width - 1 : width,
        height,
      };
      if (count) canvas.fill(box, colour);
    });
    for (const { at, text } of bands.ticks(50 / width)) canvas.tick(plot, plot.x + at * width, text);
  }

  /** @param {HeatPoint} point */
  inspect(point) {
    const { plot, side } = this;
    if (!this.cells.length) {
      const bar = Math.floor((point.x - plot.x) / this.barBox(0).width);
      return isInside(plot, point) && bar < this.bands.length
        ? this.totalTip(bar, this.barBox(bar))
        : undefined;
    }
    const band = this.bands.length - 1 - Math.floor(((point.y - plot.y) / plot.height) * this.bands.length);
    if (isInside(side, point))
      return this.totalTip(band, { ...this.cellBox(0, band), x: side.x, width: side.width });
    const column = Math.floor(((point.x - plot.x) / plot.width) * this.time.slots);
    if (!isInside(plot, point) || column >= this.cells.length) return undefined;
    const [counts, from] = [this.cells[column], this.time.start + column * this.time.step];
    /** @type {Tip["rows"]} */
    const rows = [
      ["time", `${elapsed(from)} to ${elapsed(from + this.time.step)}`],
      ["count", `${exact(counts[band])} of ${exact(sumOf(counts))}`],
    ];
    return { title: this.bands.describe(band), rows, box: this.cellBox(column, band) };
  }

  /** @param {number} band @param {import("./canvas.js").Box} box */
  totalTip(band, box) {
    const all = sumOf(this.totals) || 1;
    /** @type {Tip["rows"]} */
    const rows = [
      ["count", exact(this.totals[band])],
      ["share", percent(this.totals[band] / all)],
      ["up to here", percent(sumOf(this.totals.slice(0, band + 1)) / all)],
    ];
    return { title: this.bands.describe(band), rows, box };
  }
}
