/** Samples over time: a line chart for each name, with a line for each source or run. */

import { Keyed, make, setContent, setText, span } from "../base/dom.js";
import {
  brief,
  counted,
  elapsed,
  exact,
  formatOfName,
  largest,
  roundStep,
  roundTicks,
  sumOf,
  titleOfName,
  visible,
} from "../base/format.js";
import { themed } from "../base/theme.js";
import { Canvas } from "../parts/canvas.js";
import { Card } from "../parts/card.js";

const LINE_COLOURS = 6;
const MOST_NAMED_LINES = 12;

/** @param {Series} series */
function lineName({ source, run }) {
  return visible([source, run ? `run ${run}` : ""].filter(Boolean).join(", "));
}

/**
 * A series holds 15 digits. The list of samples has them all.
 * @param {Num} value
 */
function sampled(value) {
  return Math.abs(Number(value)) < 1e15 ? exact(value) : `≈ ${Number(value).toExponential(6)}`;
}

/** @param {Series} series @param {string[]} names Of all lines, so that each has one colour in every chart */
function colourOf(series, names) {
  return `line-${names.indexOf(lineName(series)) % LINE_COLOURS}`;
}

class LineChart {
  /** @param {Series} first */
  constructor({ name, run }) {
    /** @type {Series[]} */
    this.lines = [];
    /** @type {string[]} */
    this.colours = [];
    /** @type {Notice[]} */
    this.notices = [];
    /** Only the names of `glim bench` are known to tell their units. */
    this.unit = run ? formatOfName(name) : undefined;
    this.isFromZero = Boolean(run);
    this.plot = { x: 0, y: 0, width: 0, height: 0 };
    this.start = 0;
    this.end = 1;
    this.canvas = new Canvas(
      () => this.paint(),
      (point) => this.inspect(point),
    );
    this.latest = make("b");
    const title = !run ? visible(name) : name === "cpu" ? "cpu, in cores" : titleOfName(name);
    this.element = make(
      "figure",
      "",
      make("figcaption", "", span("", title), this.latest),
      this.canvas.element,
    );
  }

  /** @param {Series[]} lines @param {string[]} names @param {State} state */
  update(lines, names, state) {
    this.colours = lines.map((line) => colourOf(line, names));
    this.lines = lines;
    this.notices = state.notices;
    setText(this.latest, lines.length === 1 && !this.isFromZero ? sampled(lines[0].latest) : "");
    this.canvas.describe(
      `Line chart of ${counted(sumOf(lines.map(({ count }) => Number(count))), "sample")}`,
    );
    this.canvas.draw();
  }

  /** Round values from below the least to above the most. */
  scale() {
    const values = this.lines.flatMap(({ points }) => points.map((point) => Number(point[1])));
    let [low, high] = [
      -largest(
        values.map((value) => -value),
        -Infinity,
      ),
      largest(values, -Infinity),
    ];
    if (this.isFromZero || (low > 0 && low < high / 2)) low = 0;
    const reach = Math.max(high - low || 1, Math.abs(high) * 1e-12);
    const least = values.every(Number.isInteger) ? Math.max(reach / 4, 1) : reach / 4;
    const step = this.unit ? 2 ** Math.ceil(Math.log2(least)) : roundStep(least);
    low = Math.floor(low / step) * step;
    high = Math.max(Math.ceil(high / step) * step, low + step);
    const ticks = roundTicks(low, high, 6, step);
    const short = ticks.map(this.unit ?? brief);
    const isDistinct = step * 100 > Math.max(-low, high);
    return { low, high, ticks, labels: isDistinct ? short : ticks.map(exact) };
  }

  /** @param {number} time */
  xOf(time) {
    return this.plot.x + ((time - this.start) / (this.end - this.start)) * this.plot.width;
  }

  paint() {
    const { canvas, lines } = this;
    if (!lines.length) return;
    const { low, high, ticks, labels } = this.scale();
    const left = canvas.marginFor(labels);
    const plot = (this.plot = { x: left, y: 10, width: canvas.width - left - 4, height: canvas.height - 34 });
    const first = Math.min(...lines.map(({ points }) => points[0][0]));
    this.end = largest(
      lines.map(({ points }) => points[points.length - 1][0]),
      1,
    );
    this.start = first < this.end / 5 || first === this.end ? 0 : first;
    const yOf = (/** @type {Num} */ value) => plot.y + ((high - Number(value)) / (high - low)) * plot.height;
    ticks.forEach((value, index) => canvas.rule(plot, yOf(value), labels[index]));
    canvas.timeAxis(plot, this.start, this.end);
    canvas.troubles(plot, this.start, this.end, this.notices);
    lines.forEach(({ points }, index) =>
      this.paintLine(
        points.map(([time, value]) => [this.xOf(time), yOf(value)]),
        themed(this.colours[index]),
      ),
    );
  }

  /** @param {number[][]} points @param {string} colour */
  paintLine(points, colour) {
    const { pen } = this.canvas;
    pen.strokeStyle = pen.fillStyle = colour;
    pen.lineWidth = 1.5;
    pen.lineJoin = "round";
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(x, y);
    pen.stroke();
    for (const [x, y] of points.length < 12 ? points : []) {
      pen.beginPath();
      pen.arc(x, y, 2.5, 0, 2 * Math.PI);
      pen.fill();
    }
  }

  /** @param {import("../parts/canvas.js").Point} point */
  inspect({ x }) {
    if (!this.lines.length || x < this.plot.x) return undefined;
    /** @param {[number, Num][]} points */
    const nearest = (points) =>
      points.reduce((best, other) =>
        Math.abs(this.xOf(other[0]) - x) < Math.abs(this.xOf(best[0]) - x) ? other : best,
      );
    const found = this.lines.map(({ points }) => nearest(points));
    const [time] = nearest(found);
    /** @type {Tip["rows"]} */
    const rows = [];
    for (const [index, line] of this.lines.entries()) {
      const isThere = line.points[0][0] <= time && time <= line.points[line.points.length - 1][0];
      if (!isThere || rows.length === MOST_NAMED_LINES) continue;
      rows.push([lineName(line) || "value", (this.unit ?? sampled)(found[index][1])]);
    }
    return { title: `at ${elapsed(time)}`, rows, box: { ...this.plot, x: this.xOf(time), width: 0 } };
  }
}

export class SeriesView {
  /** @param {Series[]} series */
  constructor(series) {
    /** @type {Keyed<LineChart>} */
    this.charts = new Keyed(make("div", "charts"));
    this.legend = make("div", "legend");
    const title = series[0].run ? "Timelines" : "Over time";
    this.element = new Card("series", title, this.legend, this.charts.parent).element;
  }

  /** @param {Series[]} series @param {State} state */
  update(series, state) {
    const names = [...new Set(series.map(({ name }) => name))];
    const lineNames = [...new Set(series.map(lineName))];
    const groups = names.map((name) => series.filter((line) => line.name === name));
    this.charts
      .sync(
        groups,
        ([{ name }]) => name,
        ([first]) => new LineChart(first),
      )
      .forEach((chart, index) => chart.update(groups[index], lineNames, state));
    const named = lineNames.length > 1 ? lineNames.slice(0, MOST_NAMED_LINES) : [];
    setContent(
      this.legend,
      named.map((name, index) => span(`key line-${index % LINE_COLOURS}`, name)),
    );
  }
}
