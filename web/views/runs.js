/** The runs of `glim bench`: a row for each counter, with its mean, its spread and a dot for each run. */

import { make, setText, span } from "../base/dom.js";
import {
  counted,
  exact,
  formatOfName,
  largest,
  percent,
  sumOf,
  titleOfName,
  visible,
} from "../base/format.js";
import { isNumber, isObject } from "../base/values.js";
import { Card, showFigures } from "../parts/card.js";
import { Table } from "../parts/table.js";

/**
 * @typedef {object} Counter
 * @property {string} name
 * @property {import("../base/format.js").Format} format
 * @property {{label: string, value: number}[]} runs Those in which it was available
 * @property {string} absence Why it was not in the others
 * @property {boolean} isScaled
 * @property {number} mean
 * @property {number} spread The standard deviation
 * @property {number} least
 * @property {number} most
 */

const HEADLINES = ["wall_ns", "cpu_ns", "peak_memory_bytes", "instructions"];
/** Ends the name of the share of the time for which a multiplexed counter was counting. */
const COUNTED_SHARE = "_counted_share";

/** @param {string} name @param {State["runs"]} records @returns {Counter} */
function counterOf(name, records) {
  const runs = records.flatMap(({ run, source, values: { [name]: value } }) =>
    isNumber(value) ? [{ label: `${visible(source ?? "")} run ${run}`.trim(), value: Number(value) }] : [],
  );
  const numbers = runs.map(({ value }) => value);
  const mean = sumOf(numbers) / (numbers.length || 1);
  const missing = records.map(({ values }) => values[name]).find(isObject);
  return {
    name,
    runs,
    mean,
    format: formatOfName(name) ?? ((value) => exact(Number(Number(value).toFixed(value < 100 ? 2 : 0)))),
    isScaled: records.some(({ values }) => name + COUNTED_SHARE in values),
    absence: visible(`${missing?.$unavailable ?? ""}`),
    spread: Math.sqrt(sumOf(numbers.map((number) => (number - mean) ** 2)) / Math.max(numbers.length - 1, 1)),
    least: -largest(
      numbers.map((number) => -number),
      -Infinity,
    ),
    most: largest(numbers, -Infinity),
  };
}

/**
 * The middle is the mean. The ends are 25% from it, or as far as the farthest run.
 * @param {Counter} counter
 */
function dotsOf({ runs, mean, least, most, format }) {
  const reach = Math.max(Math.abs(mean) / 4, most - mean, mean - least) || 1;
  return span(
    "dots",
    ...runs.slice(-100).map(({ label, value }) => {
      const dot = make("i");
      dot.style.left = `${50 + (50 * (value - mean)) / reach}%`;
      dot.title = `${label}: ${format(value)}`;
      return dot;
    }),
  );
}

/** @param {Counter} counter */
function spreadOf({ runs, spread, mean, format }) {
  if (runs.length < 2) return [];
  return [`± ${format(spread)}`, span("muted aside", mean ? percent(spread / Math.abs(mean)) : "")];
}

export class RunsView {
  constructor() {
    /** @param {"mean" | "least" | "most"} figure @returns {import("../parts/table.js").Column<Counter>} */
    const column = (figure) => ({
      title: figure,
      order: (row) => row[figure],
      show: (row) => [row.format(row[figure])],
    });
    /** @type {Table<Counter>} */
    this.table = new Table(
      [
        {
          title: "counter",
          style: "text",
          order: (row) =>
            titleOfName(row.name) +
            (row.isScaled ? " (scaled)" : "") +
            (row.absence && " (not in every run)"),
        },
        column("mean"),
        { title: "spread", order: (row) => row.spread / (row.mean || 1), show: spreadOf },
        column("least"),
        column("most"),
        { title: "each run", order: (row) => row.runs.length, show: (row) => [dotsOf(row)] },
      ],
      (row) => row.name,
      -1,
    );
    this.figures = make("dl", "figures");
    this.card = new Card("runs", "Runs", this.figures, this.table.element);
    this.failed = span("badge bad");
    this.card.tools.before(this.failed);
    this.element = this.card.element;
  }

  /** @param {State["runs"]} runs */
  update(runs) {
    const names = new Set(runs.flatMap(({ values }) => Object.keys(values)));
    const counters = [...names]
      .filter((name) => name !== "exit_status" && !name.endsWith(COUNTED_SHARE))
      .map((name) => counterOf(name, runs));
    const failed = runs.filter(({ values }) => values.exit_status).length;
    setText(this.failed, failed ? `${counted(failed, "run")} failed` : "");
    const present = counters.filter((counter) => counter.runs.length);
    const absent = counters.filter((counter) => !counter.runs.length);
    const notes = [...new Set(absent.map(({ absence }) => absence))].map(
      (reason) =>
        `Absent (${reason}): ${absent
          .filter(({ absence }) => absence === reason)
          .map(({ name }) => titleOfName(name))
          .join(", ")}.`,
    );
    this.card.describe(
      counted(runs.length, "run") + (runs.length > 1 ? "; the spread is the standard deviation" : ""),
    );
    showFigures(
      this.figures,
      present
        .filter(({ name }) => HEADLINES.includes(name))
        .map(({ name, format, mean }) => [titleOfName(name), format(mean)]),
    );
    this.table.update(present, notes.join(" "));
  }
}
