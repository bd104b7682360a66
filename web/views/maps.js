/** The other maps: a table for each that has keys, and figures for those that have none. */

import { Keyed, make, setText, span } from "../base/dom.js";
import { counted, exact, visible } from "../base/format.js";
import { isNumber } from "../base/values.js";
import { Card, partialNote } from "../parts/card.js";
import {
  cellOf,
  keyColumns,
  keyCount,
  keyLabel,
  keyParts,
  keyedEntries,
  omittedNote,
  orderOf,
} from "../parts/entries.js";
import { Table, numberColumn } from "../parts/table.js";
import { Tree } from "../parts/tree.js";

const LONGEST_WORD = 32;

/** @param {MapState} map */
const isMean = (map) => map.kind === "avg" || map.kind === "stats";
/** @param {Entry} entry */
const meanOf = (entry) => /** @type {Mean} */ (entry.value);
/** @param {Entry} entry */
const plainOf = (entry) => /** @type {Value} */ (entry.value);

/** @param {Entry} entry */
function averageOf(entry) {
  const { sum, count } = meanOf(entry);
  const average = Number(sum) / (Number(count) || 1);
  return Math.abs(average) > Number.MAX_SAFE_INTEGER ? BigInt(sum) / BigInt(count) : average;
}

/** @param {MapState} map @returns {import("../parts/table.js").Column<Entry>[]} */
function valueColumns(map) {
  if (isMean(map)) {
    return [
      numberColumn("mean", averageOf, exact, true),
      numberColumn("count", (entry) => meanOf(entry).count),
      numberColumn("sum", (entry) => meanOf(entry).sum),
    ];
  }
  const hasNumbers = map.entries.some(({ value }) => isNumber(value));
  return [
    {
      title: visible(map.kind),
      style: hasNumbers ? undefined : "code",
      order: (entry) => orderOf(plainOf(entry)),
      show: (entry) => (isNumber(entry.value) ? [exact(entry.value)] : cellOf(plainOf(entry))),
      bar: hasNumbers ? ({ value }) => (isNumber(value) ? Math.abs(Number(value)) : 0) : undefined,
    },
  ];
}

export class MapView {
  /** @param {MapState} map */
  constructor(map) {
    this.table = new Table([...keyColumns(map), ...valueColumns(map)], (row) => row.id, keyParts(map));
    const isWide = map.entries.some(({ key }) => key.length > 2 || key.some(Array.isArray));
    const title = map.name === "hits" ? "Hits" : map.name;
    this.card = new Card(isWide ? "map" : "map half", title, this.table.element);
    this.card.tools.append(this.table.filter);
    this.element = this.card.element;
  }

  /** @param {MapState} map */
  update(map) {
    this.card.describe(keyCount(map), map);
    this.table.update(keyedEntries(map), omittedNote(map));
  }
}

class Figure {
  /** @param {MapState} map */
  constructor(map) {
    this.number = span("number");
    this.tree = new Tree();
    this.detail = span("muted");
    this.warning = span("badge warn");
    this.element = make(
      "div",
      "",
      make("dt", "", visible(map.name)),
      make("dd", "", this.number, this.tree.element, this.detail, this.warning),
    );
  }

  /** @param {MapState} map */
  update(map) {
    const [entry] = map.entries;
    const value = entry && (isMean(map) ? averageOf(entry) : plainOf(entry));
    const isWord = typeof value === "string" && value.length <= LONGEST_WORD;
    const isPlain = !entry || isNumber(value) || isWord;
    setText(this.number, isNumber(value) ? exact(value) : isWord ? keyLabel([value]) : entry ? "" : "–");
    this.tree.element.hidden = isPlain;
    if (!isPlain) this.tree.update(value);
    const mean = entry && isMean(map) && meanOf(entry);
    const kind = mean ? `mean of ${counted(mean.count, "value")}, sum ${exact(mean.sum)}` : visible(map.kind);
    setText(this.detail, entry ? kind : "empty");
    setText(this.warning, partialNote(map));
  }
}

export class FiguresView {
  constructor() {
    /** @type {Keyed<Figure>} */
    this.figures = new Keyed(make("dl", "tiles"));
    this.element = new Card("values", "Values", this.figures.parent).element;
  }

  /** @param {MapState[]} maps */
  update(maps) {
    this.figures
      .sync(
        maps,
        (map) => map.name,
        (map) => new Figure(map),
      )
      .forEach((figure, index) => figure.update(maps[index]));
  }
}
