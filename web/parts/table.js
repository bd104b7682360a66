/** A table that sorts and filters. Rows and cells change only where their data does. */

import { Keyed, button, make, searchBox, setContent, setText, span } from "../base/dom.js";
import { exact, largest } from "../base/format.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Num | string} order What it sorts by. The filter looks at strings.
 * @property {(row: Row) => Child[]} [show] By default, that.
 * @property {(row: Row) => number} [bar]
 * @property {(row: Row) => number} [reach] A full bar is the largest of these. By default, of the bars.
 * @property {string} [style] "text" and "code" align left.
 */

const ROWS_AT_ONCE = 40;
const COLLATOR = new Intl.Collator("en", { numeric: true });

/** @param {Num | string} a @param {Num | string} b */
function compareCells(a, b) {
  if (typeof a === "string") return typeof b === "string" ? COLLATOR.compare(a, b) : 1;
  return typeof b === "string" ? -1 : Number(a > b) - Number(a < b);
}

/**
 * @template Row
 * @param {string} title @param {(row: Row) => Num} order @param {import("../base/format.js").Format} format
 * @returns {Column<Row>}
 */
export function numberColumn(title, order, format = exact, hasBar = false) {
  const bar = hasBar ? (/** @type {Row} */ row) => Math.abs(Number(order(row))) : undefined;
  return { title, order, show: (row) => [format(order(row))], bar };
}

/** @template Row */
export class Table {
  /**
   * @param {Column<Row>[]} columns
   * @param {(row: Row) => string} keyOf
   * @param {number} sorted The column that sorts it at first, descending, or -1
   * @param {(row: Row) => void} [pick] Makes rows act as buttons
   */
  constructor(columns, keyOf, sorted, pick) {
    this.columns = columns;
    this.keyOf = keyOf;
    this.sorted = sorted;
    this.pick = pick;
    this.isDescending = true;
    this.limit = ROWS_AT_ONCE;
    /** @type {Row[]} */
    this.rows = [];
    /** The key of the row to mark. */
    this.picked = "";
    this.note = "";
    this.filter = searchBox("Filter", () => this.draw());
    this.heads = columns.map((column, index) =>
      make(
        "th",
        column.bar ? "barred" : column.style,
        button(column.title, () => this.sortBy(index)),
      ),
    );
    /** @type {Keyed<{element: HTMLTableRowElement, row: Row}>} */
    this.body = new Keyed(make("tbody"));
    const table = make("table", "", make("thead", "", make("tr", "", ...this.heads)), this.body.parent);
    this.scroller = make("div", "scroller", table);
    this.scroller.addEventListener("scroll", () => this.growAtEnd());
    this.foot = make("p", "foot");
    this.element = make("div", "table", this.scroller, this.foot);
  }

  /** @param {Row[]} rows @param {string} note What is not among them */
  update(rows, note = "") {
    this.rows = rows;
    this.note = note;
    this.draw();
  }

  /** @param {number} index */
  sortBy(index) {
    const isText = this.rows.length > 0 && typeof this.columns[index].order(this.rows[0]) === "string";
    this.isDescending = index === this.sorted ? !this.isDescending : !isText;
    this.sorted = index;
    this.draw();
  }

  growAtEnd() {
    const { scrollTop, scrollHeight, clientHeight } = this.scroller;
    if (this.limit >= this.rows.length || scrollTop + 2 * clientHeight < scrollHeight) return;
    this.limit += 2 * ROWS_AT_ONCE;
    this.draw();
  }

  matching() {
    const wanted = this.filter.value.toLowerCase();
    const rows = this.rows.filter(
      (row) =>
        !wanted ||
        this.columns.some(({ order, style }) => style && `${order(row)}`.toLowerCase().includes(wanted)),
    );
    const order = this.columns[this.sorted]?.order;
    const sign = this.isDescending ? -1 : 1;
    return order ? rows.sort((a, b) => sign * compareCells(order(a), order(b))) : rows;
  }

  draw() {
    const rows = this.matching();
    const shown = rows.slice(0, this.limit);
    const scales = this.columns.map(({ bar, reach }) =>
      bar ? largest(this.rows.map(reach ?? bar)) || 1 : 0,
    );
    this.body
      .sync(shown, this.keyOf, (row) => this.newRow(row))
      .forEach((part, index) => {
        part.row = shown[index];
        part.element.classList.toggle("picked", this.keyOf(part.row) === this.picked);
        this.fillRow(part.element, part.row, scales);
      });
    const numbers = [...this.body.parent.querySelectorAll(".barred span:first-child")];
    const digits = largest(numbers.map((number) => number.textContent?.length ?? 0));
    this.element.style.setProperty("--digits", `${Math.max(digits, 10) * 7.6}px`);
    const direction = this.isDescending ? "descending" : "ascending";
    this.heads.forEach((th, index) =>
      th.setAttribute("aria-sort", index === this.sorted ? direction : "none"),
    );
    const matches = this.filter.value ? `${exact(rows.length)} of ${exact(this.rows.length)} match. ` : "";
    setText(this.foot, matches + this.note);
  }

  /** @param {Row} row */
  newRow(row) {
    const cells = this.columns.map(({ style, bar }) =>
      bar ? make("td", "barred", make("div", "", span(""), span("bar", make("i")))) : make("td", style),
    );
    const part = { element: make("tr", "", ...cells), row };
    const pick = this.pick;
    if (pick) {
      part.element.tabIndex = 0;
      part.element.addEventListener("click", () => getSelection()?.isCollapsed && pick(part.row));
      part.element.addEventListener("keydown", (event) => event.key === "Enter" && pick(part.row));
    }
    return part;
  }

  /** @param {HTMLTableRowElement} element @param {Row} row @param {number[]} scales */
  fillRow(element, row, scales) {
    this.columns.forEach(({ order, show, bar }, index) => {
      const cell = element.cells[index];
      setContent((bar && cell.querySelector("span")) || cell, show ? show(row) : [`${order(row)}`]);
      if (bar) cell.querySelector("i")?.style.setProperty("width", `${(100 * bar(row)) / scales[index]}%`);
    });
  }
}
