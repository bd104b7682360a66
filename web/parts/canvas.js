/** A canvas that is sharp on any screen, and has a tooltip that follows the pointer or the arrow keys. */

import { make, setContent, span } from "../base/dom.js";
import { elapsed, timeTicks } from "../base/format.js";
import { themed } from "../base/theme.js";

/** @typedef {{x: number, y: number}} Point */
/** @typedef {{x: number, y: number, width: number, height: number}} Box */

const ARROWS = new Map([
  ["ArrowLeft", [-1, 0]],
  ["ArrowRight", [1, 0]],
  ["ArrowUp", [0, -1]],
  ["ArrowDown", [0, 1]],
]);

/** @param {Box} box @param {Point} point */
export function isInside(box, { x, y }) {
  return x >= box.x && x < box.x + box.width && y >= box.y && y < box.y + box.height;
}

export class Canvas {
  /**
   * @param {() => void} paint
   * @param {(point: Point) => (Tip & {box: Box}) | undefined} inspect What is there, and where it is drawn
   */
  constructor(paint, inspect) {
    this.paint = paint;
    this.inspect = inspect;
    this.density = 1;
    this.width = 0;
    this.height = 0;
    /** How far an arrow key moves the pointer, which is then `point`. */
    this.stride = { x: 12, y: 12 };
    /** @type {Point | undefined} */
    this.point = undefined;
    this.surface = make("canvas");
    this.surface.tabIndex = 0;
    this.surface.setAttribute("role", "img");
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.surface.getContext("2d"));
    this.cursor = make("div", "cursor");
    this.tip = make("div", "tip");
    this.tip.setAttribute("role", "status");
    this.element = make("div", "canvas", this.surface, this.cursor, this.tip);
    this.surface.addEventListener("pointermove", (event) => this.aim({ x: event.offsetX, y: event.offsetY }));
    this.surface.addEventListener("pointerleave", () => this.aim(undefined));
    this.surface.addEventListener("blur", () => this.aim(undefined));
    this.surface.addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => this.draw()).observe(this.element);
    document.addEventListener("themechange", () => this.draw());
    this.aim(undefined);
  }

  /** @param {string} description For those who cannot see it */
  describe(description) {
    this.surface.setAttribute("aria-label", description);
  }

  draw() {
    this.density = devicePixelRatio;
    this.width = this.element.clientWidth;
    this.height = this.element.clientHeight;
    if (!this.width || !this.height) return;
    this.surface.width = Math.round(this.width * this.density);
    this.surface.height = Math.round(this.height * this.density);
    this.pen.scale(this.density, this.density);
    this.pen.font = `11px ${themed("sans")}`;
    this.pen.textBaseline = "middle";
    this.paint();
    this.aim(this.point);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const arrow = ARROWS.get(event.key);
    if (!arrow) return;
    event.preventDefault();
    const { x, y } = this.point ?? { x: this.width / 2, y: this.height / 2 };
    this.aim({
      x: Math.min(Math.max(x + arrow[0] * this.stride.x, 0), this.width),
      y: Math.min(Math.max(y + arrow[1] * this.stride.y, 0), this.height),
    });
  }

  /** @param {Point | undefined} point */
  aim(point) {
    this.point = point;
    const found = point && this.inspect(point);
    this.tip.hidden = this.cursor.hidden = !found;
    if (!found) return;
    const { x, y, width, height } = found.box;
    this.cursor.style.cssText = `left: ${x}px; top: ${y}px; width: ${width}px; height: ${height}px`;
    const rows = found.rows.map(([label, text]) => make("div", "", span("", label), make("b", "", text)));
    setContent(this.tip, [make("strong", "", found.title), ...rows]);
    this.placeTip(point);
  }

  /** @param {Point} point */
  placeTip({ x, y }) {
    const origin = this.surface.getBoundingClientRect();
    const place = (/** @type {number} */ at, /** @type {number} */ size, /** @type {number} */ room) =>
      `${Math.max(at + size + 30 > room ? at - size - 14 : at + 14, 4)}px`;
    this.tip.style.left = place(origin.left + x, this.tip.offsetWidth, innerWidth);
    this.tip.style.top = place(origin.top + y, this.tip.offsetHeight, innerHeight);
  }

  /**
   * With its edges on whole pixels, so that neighbours neither blur nor overlap.
   * @param {Box} box @param {string} colour
   */
  fill({ x, y, width, height }, colour) {
    const snap = (/** @type {number} */ at) => Math.round(at * this.density) / this.density;
    const least = 1 / this.density;
    this.pen.fillStyle = colour;
    this.pen.fillRect(
      snap(x),
      snap(y),
      Math.max(snap(x + width) - snap(x), least),
      Math.max(snap(y + height) - snap(y), least),
    );
  }

  /** @param {string} text @param {number} x @param {number} y @param {CanvasTextAlign} align */
  label(text, x, y, align) {
    this.pen.fillStyle = themed("muted");
    this.pen.textAlign = align;
    this.pen.fillText(text, x, y);
  }

  /** @param {string[]} labels */
  marginFor(labels) {
    return Math.ceil(Math.max(34, ...labels.map((text) => this.pen.measureText(text).width))) + 10;
  }

  /**
   * A label left of the plot, and a line across it.
   * @param {Box} plot @param {number} y @param {string} text
   */
  rule(plot, y, text) {
    this.fill({ ...plot, y, height: 1 }, themed("grid"));
    this.label(text, plot.x - 8, y, "right");
  }

  /** @param {Box} plot @param {number} x @param {string} text */
  tick(plot, x, text) {
    const half = this.pen.measureText(text).width / 2;
    this.fill({ x, y: plot.y + plot.height, width: 1, height: 4 }, themed("border"));
    this.label(text, Math.min(x, this.width - half), plot.y + plot.height + 14, "center");
  }

  /** @param {Box} plot @param {number} start @param {number} end */
  timeAxis(plot, start, end) {
    this.fill({ ...plot, y: plot.y + plot.height, height: 1 }, themed("border"));
    for (const time of timeTicks(start, end, Math.max(plot.width / 70, 2))) {
      this.tick(plot, plot.x + ((time - start) / (end - start)) * plot.width, elapsed(time));
    }
  }

  /**
   * Marks above the plot when a probe was off and when events were lost.
   * @param {Box} plot @param {number} start @param {number} end @param {Notice[]} notices
   */
  troubles(plot, start, end, notices) {
    const mark = (/** @type {number} */ from, /** @type {number} */ to, /** @type {string} */ colour) => {
      if (to < start || from > end) return;
      const [left, right] = [Math.max(from, start), Math.min(to, end)].map(
        (time) => plot.x + ((time - start) / (end - start)) * plot.width,
      );
      this.fill({ x: left, y: plot.y - 6, width: Math.max(right - left, 2), height: 4 }, colour);
    };
    const [warn, bad] = [themed("warn-mark"), themed("bad")];
    /** @type {Map<string, number>} */
    const offSince = new Map();
    for (const { source, probe, armed, ts } of notices.filter(({ event }) => event === "throttle")) {
      const key = `${source} ${probe}`;
      if (armed) mark(offSince.get(key) ?? ts, ts, warn);
      if (armed) offSince.delete(key);
      else offSince.set(key, ts);
    }
    for (const since of offSince.values()) mark(since, end, warn);
    for (const { event, ts } of notices) if (event === "lost") mark(Math.min(ts, end), ts, bad);
  }
}
