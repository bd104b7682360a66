/** The frame around each view, and the figures in it. */

import { make, setContent, setText, span } from "../base/dom.js";
import { percent, visible } from "../base/format.js";

export class Card {
  /** @param {string} kind @param {string} title @param {Child[]} body */
  constructor(kind, title, ...body) {
    this.title = make("h2", "", visible(title));
    this.about = span("about");
    this.warning = span("badge warn");
    this.tools = make("div", "tools");
    const head = make("header", "", this.title, this.about, this.warning, this.tools);
    this.element = make("section", `card ${kind}`, head, ...body);
    this.element.tabIndex = -1;
  }

  /** @param {string} about @param {MapState} [map] */
  describe(about, map) {
    setText(this.about, about);
    setText(this.warning, map ? partialNote(map) : "");
  }
}

/** @param {MapState} map */
export function partialNote(map) {
  return map.partial ? `partial: watched ${percent(map.watched ?? 0)} of the time` : "";
}

/** @param {Element} list @param {[label: string, text: string, style?: string][]} figures */
export function showFigures(list, figures) {
  setContent(
    list,
    figures.map(([label, text, style]) => make("div", style, make("dt", "", label), make("dd", "", text))),
  );
}
