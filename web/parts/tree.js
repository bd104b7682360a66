/** A value that unfolds. It is updated in place, so what is open stays open. */

import { Keyed, button, make, setContent, span } from "../base/dom.js";
import { counted, visible } from "../base/format.js";
import { Line, partsOf } from "../base/values.js";

const FOLDED_ROOM = 160;
const UNFOLDED_ROOM = 100000;
const PARTS_AT_ONCE = 200;

export class Tree {
  constructor(label = "") {
    /** @type {Value} */
    this.value = null;
    this.isOpen = false;
    this.limit = PARTS_AT_ONCE;
    this.preview = span("preview");
    this.toggle = button("", () => this.fold(), "fold");
    this.toggle.setAttribute("aria-label", `Unfold ${visible(label)}`);
    this.more = button("", () => this.showMore(), "more");
    /** @type {Keyed<Tree>} */
    this.children = new Keyed(make("div", "branches"));
    const name = label ? [span("label", visible(label, 120))] : [];
    const head = make("div", "head", this.toggle, ...name, this.preview);
    head.addEventListener("click", (event) => {
      if (event.target !== this.toggle && !this.toggle.disabled && getSelection()?.isCollapsed) this.fold();
    });
    this.element = make("div", "tree", head, this.children.parent, this.more);
  }

  fold() {
    this.isOpen = !this.isOpen;
    this.update(this.value);
  }

  showMore() {
    this.limit += 5 * PARTS_AT_ONCE;
    this.update(this.value);
  }

  /** @param {Value} value */
  update(value) {
    this.value = value;
    const parts = partsOf(value);
    const isWhole = this.isOpen && !parts.length;
    const line = new Line(isWhole ? UNFOLDED_ROOM : FOLDED_ROOM).value(value);
    setContent(this.preview, line.nodes());
    this.preview.classList.toggle("folded", parts.length > 0);
    this.toggle.disabled = !parts.length && line.room > 0 && !isWhole;
    this.toggle.setAttribute("aria-expanded", `${this.isOpen}`);
    const shown = this.isOpen ? parts.slice(0, this.limit) : [];
    showTrees(this.children, shown);
    this.more.hidden = !this.isOpen || shown.length === parts.length;
    if (!this.more.hidden) this.more.textContent = `${counted(parts.length - shown.length, "more", "more")}`;
  }
}

/** @param {Keyed<Tree>} trees @param {[string, Value][]} values */
export function showTrees(trees, values) {
  trees
    .sync(
      values,
      ([label]) => label,
      ([label]) => new Tree(label),
    )
    .forEach((tree, index) => tree.update(values[index][1]));
}
