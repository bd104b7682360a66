/** Draws frames, callers above their callees. The canvas holds only the rows that are scrolled into view. */

import { make } from "../base/dom.js";
import { visible } from "../base/format.js";
import { themed } from "../base/theme.js";
import { Canvas } from "./canvas.js";

/** @typedef {import("./frames.js").Frame} GraphFrame */
/** @typedef {{frame: GraphFrame, x: number, width: number}} Placed */

const FRAME_HEIGHT = 19;
const MOST_ROWS = 30;
const NARROWEST_PX = 0.5;
/** `net/`, `http.`, `(*conn).` or `std::`, unless what follows is only the compiler's suffix. */
const QUALIFIER = /^(?:[\w.-]+\/|(?:[\w-]+|\(\*\w+\))(?:\.|::)(?!\d|func\d|abi0|isra|part\.|cold|constprop))/;

/**
 * Packages and namespaces go first, since the end of a name says most.
 * @param {string} name @param {number} room
 */
function shortened(name, room) {
  let rest = name;
  while (rest.length > room) {
    const qualifier = QUALIFIER.exec(rest);
    if (!qualifier) return `${rest.slice(0, room - 1)}…`;
    rest = rest.slice(qualifier[0].length);
  }
  return rest;
}

export class FlameGraph {
  /**
   * @param {object} owner
   * @param {(frame: GraphFrame) => {fill: string, isFaint: boolean}} owner.look
   * @param {(frame: GraphFrame) => Tip} owner.explain
   * @param {(frame: GraphFrame | undefined) => void} owner.zoom
   */
  constructor(owner) {
    this.owner = owner;
    /** @type {GraphFrame | undefined} The frame that fills the width */
    this.top = undefined;
    /** @type {Placed[][]} By depth, from left to right */
    this.rows = [];
    this.depth = 0;
    /** @type {Canvas} */
    this.canvas = new Canvas(
      () => this.paint(),
      (point) => this.inspect(point),
    );
    this.canvas.press = (event) => this.press(event);
    this.canvas.surface.addEventListener("click", (event) => {
      const placed = this.at({ x: event.offsetX, y: event.offsetY });
      if (placed) owner.zoom(placed.frame);
    });
    this.extent = make("div", "", this.canvas.element);
    this.element = make("div", "graph", this.extent);
    this.element.addEventListener("scroll", () => this.canvas.draw());
  }

  /** @param {GraphFrame} top */
  show(top) {
    this.top = top;
    this.place(this.element.clientWidth);
    // It never shrinks, so that what is below it stays under the pointer.
    this.depth = Math.max(Math.min(this.depth, MOST_ROWS), this.rows.length, 4);
    this.extent.style.height = `${this.depth * FRAME_HEIGHT}px`;
    const height = `${Math.min(this.depth, MOST_ROWS) * FRAME_HEIGHT}px`;
    this.element.style.height = this.canvas.element.style.height = height;
    this.canvas.draw();
  }

  /** @param {number} width */
  place(width) {
    const top = this.top;
    this.rows = [];
    if (!top) return;
    for (let frame = top.parent; frame; frame = frame.parent) this.rows.unshift([{ frame, x: 0, width }]);
    const scale = width / (top.size || 1);
    for (let row = [{ frame: top, x: 0, width }]; row.length;) {
      this.rows.push(row);
      row = row.flatMap(({ frame, x }) =>
        frame.children.flatMap((child) => {
          const placed = { frame: child, x, width: child.size * scale };
          x += placed.width;
          return placed.width >= NARROWEST_PX ? [placed] : [];
        }),
      );
    }
  }

  paint() {
    const { canvas } = this;
    const { pen } = canvas;
    this.place(canvas.width);
    pen.font = `11.5px ${themed("mono")}`;
    const [letter, ink] = [pen.measureText("m").width, themed("flame-ink")];
    const scrolled = this.element.scrollTop;
    const first = Math.floor(scrolled / FRAME_HEIGHT);
    for (const { frame, x, width } of this.rows.slice(first, first + MOST_ROWS + 1).flat()) {
      const { fill, isFaint } = this.owner.look(frame);
      const y = frame.depth * FRAME_HEIGHT - scrolled;
      pen.globalAlpha = isFaint || frame.depth < (this.top?.depth ?? 0) ? 0.5 : 1;
      canvas.fill({ x, y, width: width > 2 ? width - 1 : width, height: FRAME_HEIGHT - 1 }, fill);
      const room = Math.floor((width - 8) / letter);
      if (room < 3) continue;
      pen.fillStyle = ink;
      pen.fillText(shortened(visible(frame.name), room), x + 4, y + 9.5, width - 6);
    }
  }

  /** @param {import("./canvas.js").Point} point */
  at(point) {
    const row = this.rows[Math.floor((point.y + this.element.scrollTop) / FRAME_HEIGHT)];
    return row?.find(({ x, width }) => point.x >= x && point.x < x + width);
  }

  /** @param {import("./canvas.js").Point} point */
  inspect(point) {
    const placed = this.at(point);
    this.canvas.surface.style.cursor = placed ? "pointer" : "";
    if (!placed) return undefined;
    const y = placed.frame.depth * FRAME_HEIGHT - this.element.scrollTop;
    const box = { x: placed.x, y, width: placed.width - 1, height: FRAME_HEIGHT - 1 };
    return { ...this.owner.explain(placed.frame), box };
  }

  /**
   * The arrows walk the frames, Enter zooms in and Escape out.
   * @param {KeyboardEvent} event
   */
  press(event) {
    if (event.key === "Escape") this.owner.zoom(undefined);
    if (!event.key.startsWith("Arrow") && event.key !== "Enter") return;
    event.preventDefault();
    const here = (this.canvas.point && this.at(this.canvas.point)) ?? this.rows[this.top?.depth ?? 0][0];
    if (event.key === "Enter") this.owner.zoom(here.frame);
    const { frame, x, width } = this.neighbour(here, event.key) ?? here;
    const top = frame.depth * FRAME_HEIGHT;
    const { scrollTop, clientHeight } = this.element;
    this.element.scrollTop = Math.min(Math.max(scrollTop, top + FRAME_HEIGHT - clientHeight), top);
    this.canvas.aim({ x: x + width / 2, y: top + FRAME_HEIGHT / 2 - this.element.scrollTop });
  }

  /** @param {Placed} here @param {string} key @returns {Placed | undefined} */
  neighbour(here, key) {
    const { depth, parent } = here.frame;
    if (key === "ArrowUp") return this.rows[depth - 1]?.find(({ frame }) => frame === parent);
    if (key === "ArrowDown") {
      const children = this.rows[depth + 1]?.filter(({ frame }) => frame.parent === here.frame) ?? [];
      return children.sort((a, b) => b.width - a.width)[0];
    }
    const index = this.rows[depth].findIndex(({ frame }) => frame === here.frame);
    return this.rows[depth][index + Number(key === "ArrowRight") - Number(key === "ArrowLeft")];
  }
}
