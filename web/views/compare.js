/** What changed between two runs: in the results, and in the configuration. */

import { make, span } from "../base/dom.js";
import { bytes, counted, duration, exact, percent, signed, visible } from "../base/format.js";
import { Card } from "../parts/card.js";
import { Table } from "../parts/table.js";

const RESULT_UNITS = new Map([
  ["ns", duration],
  ["bytes", bytes],
  ["share", percent],
]);
const VERDICTS = { higher: "▲ higher", lower: "▼ lower", same: "within noise", unknown: "noise unknown" };

/** @param {Result} result */
function verdictOf({ before, after, change, verdict }) {
  if (!before || !after) return before ? "only before" : "only after";
  return change === 0 ? "same" : VERDICTS[verdict];
}

/**
 * To a whole number, or to three digits if that has fewer.
 * @param {Num} value
 */
function rounded(value) {
  if (typeof value === "bigint") return value;
  return Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3));
}

/**
 * A dotted name, which may break after its dots.
 * @param {Setting} setting
 */
function settingName({ name }) {
  return (visible(name).match(/[^.]+\.?|\./g) ?? []).flatMap((part) => [part, make("wbr")]);
}

/** @param {"before" | "after"} side @returns {import("../parts/table.js").Column<Result>} */
function measureColumn(side) {
  return {
    title: side,
    order: (result) => result[side]?.value ?? -Infinity,
    show: ({ [side]: measure, unit }) => {
      if (!measure) return [span("muted", "absent")];
      const format = RESULT_UNITS.get(unit) ?? ((value) => exact(rounded(value)));
      const spread = measure.spread === undefined ? "" : ` ± ${format(measure.spread)}`;
      const cell = span("", format(measure.value), span("muted", spread));
      cell.title = `from ${counted(measure.count, "value")}`;
      return [cell];
    },
  };
}

export class ResultsView {
  constructor() {
    /** @type {Table<Result>} */
    this.table = new Table(
      [
        { title: "result", style: "text", order: ({ name }) => visible(name) },
        measureColumn("before"),
        measureColumn("after"),
        {
          title: "change",
          order: ({ change }) => change ?? 0,
          show: ({ change, verdict }) => [span(verdict, change === null ? "" : signed(change, percent))],
        },
        {
          title: "verdict",
          order: ({ verdict }) => verdict,
          show: (result) => [span(`badge ${result.verdict}`, verdictOf(result))],
        },
      ],
      ({ name }) => name,
      -1,
    );
    this.card = new Card("results most", "Results", this.table.element);
    this.card.tools.append(this.table.filter);
    this.element = this.card.element;
  }

  /** @param {Comparison} comparison */
  update({ results }) {
    const changed = results.filter(({ verdict }) => verdict === "higher" || verdict === "lower");
    this.card.describe(`${exact(changed.length)} of ${exact(results.length)} changed beyond the noise`);
    this.table.update(results, results.length ? "" : "The runs have no results to compare.");
  }
}

export class SettingsView {
  constructor() {
    /** @param {"before" | "after"} side @returns {import("../parts/table.js").Column<Setting>} */
    const column = (side) => ({
      title: side,
      style: "code",
      order: (setting) => setting[side] ?? "",
      show: ({ [side]: text }) => [text === null ? span("muted", "absent") : visible(text, 4000)],
    });
    /** @type {Table<Setting>} */
    this.table = new Table(
      [
        { title: "setting", style: "text", order: ({ name }) => name, show: settingName },
        column("before"),
        column("after"),
      ],
      ({ name }) => name,
      -1,
    );
    this.card = new Card("settings rest", "Configuration changes", this.table.element);
    this.element = this.card.element;
  }

  /** @param {Comparison} comparison */
  update({ configuration }) {
    this.table.scroller.hidden = !configuration.length;
    this.table.update(configuration, configuration.length ? "" : "The configuration is the same.");
  }
}
