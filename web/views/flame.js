/** Stacks: a flame graph and the top functions, of one run or of two that are compared. */

import { button, choice, make, searchBox, setText, span } from "../base/dom.js";
import { counted, duration, exact, percent, signed, sumOf, visible } from "../base/format.js";
import { isDark } from "../base/theme.js";
import { Card } from "../parts/card.js";
import { FlameGraph } from "../parts/flame_graph.js";
import { buildFrames, findFrame, matchedShares, matcherOf, pathTo } from "../parts/frames.js";
import { Table, numberColumn } from "../parts/table.js";

/** @typedef {import("../parts/frames.js").Frame} ViewFrame */
/** @typedef {{name: string, isKernel: boolean, weights: Num[], shares: number[]}} FunctionRow */

const FLAME_TITLES = new Map([
  ["cpu", "CPU"],
  ["off-cpu", "Off CPU"],
  ["stacks", "Stacks"],
]);
const MIXES = new Map([
  ["Both", [1, 1]],
  ["Before", [1, 0]],
  ["After", [0, 1]],
]);
const HUES = { user: 28, kernel: 205, match: 290, more: 4, less: 215 };

/** @param {number} hue @param {number} strength From 0, which is grey, to 1 */
function frameColour(hue, strength) {
  const [grey, full] = isDark()
    ? [
        [8, 56],
        [76, 61],
      ]
    : [
        [10, 91],
        [92, 71],
      ];
  const [saturation, lightness] = grey.map((part, index) => part + (full[index] - part) * strength);
  return `hsl(${hue} ${saturation}% ${lightness}%)`;
}

/**
 * From 0 to 1, and always the same for a name.
 * @param {string} name
 */
function hashOf(name) {
  let hash = 0;
  for (let at = 0; at < name.length && at < 64; at++) hash = (hash * 31 + name.charCodeAt(at)) % 9973;
  return (hash % 97) / 97;
}

/** @type {import("../base/format.js").Format} */
const inPoints = (change) => signed(Number(change), (size) => `${(Number(size) * 100).toFixed(1)} points`);

export class FlameView {
  /** @param {FlameState} flame */
  constructor(flame) {
    this.flame = flame;
    this.isComparison = flame.nodes[0].length > 3;
    this.mix = [1, 1];
    this.root = buildFrames({ ...flame, nodes: flame.nodes.slice(0, 1) }, this.mix)[0];
    /** @type {ViewFrame[]} To the frame that is zoomed into */
    this.path = [];
    /** @type {boolean[] | undefined} */
    this.matches = undefined;
    this.graph = new FlameGraph(this);
    this.search = searchBox("Search", () => this.draw());
    this.search.title = 'Part of a name, a "whole name", or a /regular expression/';
    this.matched = make("output", "matched");
    this.zoomed = span("zoomed");
    this.reset = button("Reset zoom", () => this.zoom(undefined));
    this.table = new Table(
      this.columns(),
      (row) => `${row.isKernel} ${row.name}`,
      this.isComparison ? -1 : 1,
      (row) => this.searchFor(`"${row.name}"`),
    );
    const title = FLAME_TITLES.get(flame.name) ?? `${flame.name} by stack`;
    this.card = new Card(
      "flame",
      this.isComparison ? `${title}, compared` : title,
      make("div", "legend", ...this.legend(), this.zoomed),
      this.graph.element,
      this.table.element,
    );
    const widths = this.isComparison ? [choice([...MIXES.keys()], (label) => this.widthsFrom(label))] : [];
    this.card.tools.append(this.matched, this.search, ...widths, this.reset);
    this.element = this.card.element;
  }

  legend() {
    const keys = this.isComparison
      ? [
          ["more", "larger share after"],
          ["less", "smaller share after"],
        ]
      : [
          ["user", "user"],
          ["kernel", "kernel"],
        ];
    return keys.map(([style, text]) => span(`key ${style}`, text));
  }

  /** @returns {import("../parts/table.js").Column<FunctionRow>[]} */
  columns() {
    /** @type {import("../parts/table.js").Column<FunctionRow>} */
    const names = {
      title: "function",
      style: "code",
      order: (row) => row.name,
      show: (row) => [span("clamped", visible(row.name), ...(row.isKernel ? [span("badge", "kernel")] : []))],
    };
    const [first, second] = this.isComparison ? ["own before", "own after"] : ["own", "with callees"];
    const share = (/** @type {string} */ title, /** @type {number} */ side) => ({
      ...numberColumn(title, (/** @type {FunctionRow} */ row) => row.shares[side], percent, true),
      reach: this.isComparison ? (/** @type {FunctionRow} */ row) => Math.max(...row.shares) : undefined,
    });
    const last = this.isComparison
      ? numberColumn("change", (/** @type {FunctionRow} */ row) => row.shares[1] - row.shares[0], inPoints)
      : numberColumn(
          this.flame.unit === "ns" ? "own time" : `own ${this.flame.unit}`,
          (/** @type {FunctionRow} */ row) => row.weights[0],
          this.flame.unit === "ns" ? duration : exact,
        );
    return [names, share(first, 0), share(second, 1), last];
  }

  /** @param {FlameState} flame */
  update(flame) {
    this.flame = flame;
    [this.root] = buildFrames(flame, this.mix);
    this.element.classList.toggle("has-kernel", flame.kernel.length > 0);
    const totals = this.root.weights;
    const kernel = new Set(flame.kernel);
    const rows = flame.functions.map(([name, ...weights]) => ({
      name: typeof name === "string" ? name : flame.names[name],
      isKernel: kernel.has(Number(name)),
      weights,
      shares: weights.map((weight, side) => Number(weight) / ((totals[side] ?? totals[0]) || 1)),
    }));
    const change = (/** @type {FunctionRow} */ { shares }) => Math.abs(shares[1] - shares[0]);
    this.table.update(this.isComparison ? rows.sort((a, b) => change(b) - change(a)) : rows);
    this.card.describe(
      totals.map((total) => this.amount(total)).join(" before, ") + (this.isComparison ? " after" : ""),
    );
    this.draw();
  }

  draw() {
    const search = this.search.value;
    this.matches = search ? this.flame.names.map(matcherOf(search)) : undefined;
    const shares = this.matches && matchedShares(this.root, this.matches);
    setText(this.matched, shares ? `${shares.map(percent).join(" → ")} matched` : "");
    const top = findFrame(this.root, this.path);
    setText(this.zoomed, top.parent ? `zoomed to ${visible(top.name)}, ${percent(top.size)} of all` : "");
    this.reset.disabled = !this.path.length;
    this.graph.canvas.describe(
      `Flame graph of ${visible(top.name)}. The table below lists its top functions.`,
    );
    this.graph.show(top);
  }

  /** @param {ViewFrame | undefined} frame */
  zoom(frame) {
    this.path = frame ? pathTo(frame) : [];
    this.draw();
  }

  /** @param {string} search */
  searchFor(search) {
    this.search.value = this.search.value === search ? "" : search;
    this.draw();
  }

  /** @param {string} label */
  widthsFrom(label) {
    this.mix = MIXES.get(label) ?? this.mix;
    this.update(this.flame);
  }

  /** @param {number} weight */
  amount(weight) {
    if (this.flame.unit === "ns") return duration(weight);
    return this.flame.unit === "samples" ? counted(weight, "sample") : exact(weight);
  }

  /** @param {ViewFrame} frame */
  sharesOf(frame) {
    return frame.weights.map((weight, side) => weight / (this.root.weights[side] || 1));
  }

  /** @param {ViewFrame} frame */
  look(frame) {
    if (this.matches?.[frame.index]) return { fill: frameColour(HUES.match, 0.9), isFaint: false };
    const isFaint = Boolean(this.matches);
    if (!frame.parent) return { fill: frameColour(HUES.less, 0), isFaint };
    if (this.isComparison) {
      const [before, after] = this.sharesOf(frame);
      const change = (after - before) / (Math.max(before, after) || 1);
      return { fill: frameColour(change > 0.02 ? HUES.more : HUES.less, Math.abs(change) ** 0.7), isFaint };
    }
    const hash = hashOf(frame.name);
    const hue = (frame.isKernel ? HUES.kernel : HUES.user) + 30 * (hash - 0.5);
    return { fill: frameColour(hue, 0.65 + 0.3 * ((hash * 7) % 1)), isFaint };
  }

  /** @param {ViewFrame} frame @returns {Tip} */
  explain(frame) {
    const title = visible(frame.name) + (frame.isKernel ? " (kernel)" : "");
    const shares = this.sharesOf(frame);
    const [first, second] = frame.weights.map(
      (weight, side) => `${this.amount(weight)}, ${percent(shares[side])}`,
    );
    if (this.isComparison) {
      return {
        title,
        rows: [
          ["before", first],
          ["after", second],
          ["change", inPoints(shares[1] - shares[0])],
        ],
      };
    }
    const rest = frame.weights[0] - sumOf(frame.children.map((child) => child.weights[0]));
    return {
      title,
      rows: [
        ["with callees", first],
        ["own", this.amount(rest)],
      ],
    };
  }
}
