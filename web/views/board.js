/** Chooses the views that a state needs, and keeps them from one state to the next. */

import { Keyed, make, setText } from "../base/dom.js";
import { sleep } from "../base/state.js";
import { keyParts } from "../parts/entries.js";
import { ResultsView, SettingsView } from "./compare.js";
import { ConfigurationView } from "./configuration.js";
import { EventsView } from "./events.js";
import { FlameView } from "./flame.js";
import { HistogramView } from "./histogram.js";
import { FiguresView, MapView } from "./maps.js";
import { RunsView } from "./runs.js";
import { SeriesView } from "./series.js";

/** After drawing for this long, the page lets input through. */
const SLICE_MS = 12;

class EmptyView {
  constructor() {
    this.text = make("p");
    this.hint = make("p", "muted");
    this.element = make("div", "empty", this.text, this.hint);
  }

  /** @param {boolean} isWaiting */
  update(isWaiting) {
    setText(this.text, isWaiting ? "Waiting for the first event" : "Nothing was recorded");
    setText(
      this.hint,
      isWaiting
        ? "Results appear here as soon as the target reaches a probe."
        : "The target reached no probe, or no event passed the filters.",
    );
  }
}

/**
 * @template Data
 * @param {string} key @param {new (data: Data, state: State) => View<Data>} Kind @param {Data} data
 * @returns {{key: string, Kind: new (data: any, state: State) => View<any>, data: unknown}}
 */
function panel(key, Kind, data) {
  return { key, Kind, data };
}

/** @param {FlameState[]} flames */
function flamePanels(flames) {
  return flames
    .filter(({ nodes }) => nodes.length)
    .map((flame) => panel(`flame ${flame.name}`, FlameView, flame));
}

/** @param {State} state */
function resultPanels(state) {
  const maps = state.maps.filter((map) => map.entries.length || map.name.startsWith("@"));
  const histograms = maps.filter(({ kind }) => ["hist", "lhist", "latency"].includes(kind));
  const others = maps.filter((map) => !histograms.includes(map));
  const keyless = others.filter((map) => !keyParts(map));
  const series = state.series.filter(({ points }) => points.length);
  const hasEvents = state.slowest.length || state.recent.some(({ run }) => !run);
  // The columns of a table depend on its keys, so another shape gets another view.
  const keyOf = (/** @type {MapState} */ map) => `map ${map.name} ${map.kind} ${keyParts(map)}`;
  const tables = others.filter(keyParts).map((map) => panel(keyOf(map), MapView, map));
  const isHits = (/** @type {{key: string}} */ { key }) => key.startsWith("map hits ");
  return [
    ...(state.runs.length ? [panel("runs", RunsView, state.runs)] : []),
    ...(keyless.length ? [panel("figures", FiguresView, keyless)] : []),
    ...histograms.map((map) => panel(keyOf(map), HistogramView, map)),
    ...flamePanels(state.flames),
    ...tables.filter((table) => !isHits(table)),
    ...(series.length ? [panel("series", SeriesView, series)] : []),
    ...(hasEvents ? [panel("events", EventsView, state)] : []),
    ...tables.filter(isHits),
  ];
}

/** @param {State} state */
function panelsOf(state) {
  const { compare, sources } = state;
  const results = !compare
    ? resultPanels(state)
    : [
        panel("results", ResultsView, compare),
        panel("settings", SettingsView, compare),
        ...flamePanels(compare.flames),
      ];
  return [
    ...(results.length ? results : [panel("empty", EmptyView, state.live && !state.ended)]),
    ...(sources.length ? [panel("configuration", ConfigurationView, sources)] : []),
  ];
}

export class Board {
  constructor() {
    this.element = make("main");
    /** @type {Keyed<View<unknown>>} */
    this.views = new Keyed(this.element);
  }

  /**
   * Returns the cards. A view that fails says so, and does not take the others with it.
   * @param {State} state
   */
  async update(state) {
    const panels = panelsOf(state);
    const views = this.views.sync(
      panels,
      ({ key }) => key,
      ({ Kind, data }) => new Kind(data, state),
    );
    let rested = -Infinity;
    for (const [index, view] of views.entries()) {
      if (state.live && !document.hidden && performance.now() - rested > SLICE_MS) {
        await sleep(0);
        rested = performance.now();
      }
      try {
        view.update(panels[index].data, state);
        view.element.classList.remove("broken");
      } catch (error) {
        view.element.classList.add("broken");
        reportError(error);
      }
    }
    return views.map(({ element }) => element);
  }
}
