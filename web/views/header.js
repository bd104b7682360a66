/** What is always in sight: whether the run goes on, and all that is missing from it. */

import { Keyed, button, make, setContent, setText, span } from "../base/dom.js";
import { brief, counted, duration, elapsed, exact, percent, visible } from "../base/format.js";
import { toggleTheme } from "../base/theme.js";
import { commandOf } from "./configuration.js";

const RATE_STATES = 5;

/** @param {string[]} names */
function someOf(names) {
  const first = names
    .slice(0, 4)
    .map((name) => visible(name, 80))
    .join(", ");
  return names.length > 4 ? `${first} and ${names.length - 4} more` : first;
}

/** @param {State} state @returns {[style: string, text: string][]} */
function warningsOf({ lost, notices, throttled, maps, gaps, compare }) {
  if (compare) return compare.gaps.map((gap) => ["warn", visible(gap, 1000)]);
  /** @type {[string, string][]} */
  const warnings = [];
  const reasons = [...new Set(notices.flatMap(({ reason }) => (reason ? [reason] : [])))];
  if (lost) {
    const why = reasons.length ? `: ${someOf(reasons)}` : "";
    warnings.push(["bad", `${counted(lost, "event was", "events were")} lost${why}.`]);
  }
  if (throttled.length) {
    const probes = throttled.map(({ probe, times }) => `${probe} (${counted(times, "time")})`);
    warnings.push(["warn", `The budget took off ${someOf(probes)}. Hits in those times are not counted.`]);
  }
  const partial = maps.filter((map) => map.partial).map(({ name }) => name || "the latencies");
  if (partial.length) warnings.push(["warn", `Only part of the time is covered by ${someOf(partial)}.`]);
  for (const gap of gaps) warnings.push(["warn", visible(gap, 1000)]);
  return warnings;
}

export class Header {
  constructor() {
    /** @type {State[]} The last few, for the rate */
    this.history = [];
    this.status = span("status", "connecting");
    this.status.setAttribute("role", "status");
    this.command = make("h1");
    this.totals = span("totals");
    this.lost = span("badge lost");
    this.throttled = span("badge warn throttled");
    this.trouble = make("p", "trouble");
    this.warnings = make("ul", "warnings");
    /** @type {Keyed<{element: HTMLElement}>} */
    this.links = new Keyed(make("nav"));
    const theme = button("", toggleTheme, "theme");
    theme.title = "Light or dark";
    this.element = make(
      "header",
      "top",
      make(
        "div",
        "banner",
        span("brand", "glim"),
        this.status,
        this.command,
        make("div", "health", this.totals, this.lost, this.throttled, theme),
      ),
      this.links.parent,
      this.trouble,
      this.warnings,
    );
    new ResizeObserver(() => {
      document.documentElement.style.scrollPaddingTop = `${this.element.offsetHeight + 12}px`;
    }).observe(this.element);
  }

  /** @param {string} status */
  setStatus(status) {
    setText(this.status, status);
    this.status.dataset.status = status;
  }

  /** @param {string} trouble It shows until the next state. */
  complain(trouble) {
    setText(this.trouble, trouble);
  }

  /** @param {string} reason */
  disconnect(reason) {
    this.setStatus("disconnected");
    this.complain(this.history.length ? `${reason} This is the last that it sent.` : reason);
  }

  /** @param {State} state */
  update(state) {
    const { live, ended, compare, sources, throttled } = state;
    const { lost } = compare ?? state;
    this.setStatus(compare ? "comparison" : !live ? "report" : ended ? "ended" : "live");
    const more = sources.length > 1 ? ` (${sources.length} sources)` : "";
    const command = visible(compare ? compare.names.join(" → ") : commandOf(sources[0] ?? {}) + more);
    setText(this.command, command.replace(/^glim /, ""));
    this.command.title = command;
    document.title = command || "glim";
    setContent(
      this.totals,
      this.totalsOf(state).map((text) => span("", text)),
    );
    setText(this.lost, `${exact(lost)} lost`);
    this.lost.className = `badge lost ${lost ? "bad" : "good"}`;
    const off = live && !ended ? throttled.filter((probe) => probe.off).length : 0;
    setText(
      this.throttled,
      throttled.length ? `${throttled.length} throttled${off ? `, ${off} off now` : ""}` : "",
    );
    setText(this.trouble, "");
    setContent(
      this.warnings,
      warningsOf(state).map(([style, text]) => make("li", style, text)),
    );
  }

  /** @param {State} state */
  totalsOf(state) {
    this.history = [...this.history.slice(1 - RATE_STATES), state];
    const [oldest] = this.history;
    const seconds = (state.duration - oldest.duration) / 1e9;
    const rate = seconds > 0 && !state.ended ? (Number(state.events) - Number(oldest.events)) / seconds : 0;
    return state.compare
      ? []
      : [
          state.duration < 100e9 ? duration(state.duration) : elapsed(Math.round(state.duration / 1e9) * 1e9),
          // What the kernel adds up in maps makes no events.
          state.events || !state.maps.length ? counted(state.events, "event") : "",
          rate ? `${brief(Math.ceil(rate))}/s` : "",
          state.overhead ? `cost ${percent(state.overhead)} of a core` : "",
        ].filter(Boolean);
  }

  /**
   * A link to each card, if there are enough to get lost in.
   * @param {HTMLElement[]} cards
   */
  link(cards) {
    const titleOf = (/** @type {HTMLElement} */ card) => card.querySelector("h2")?.textContent ?? "";
    this.links.sync(cards.length > 3 ? cards : [], titleOf, (first) => ({
      element: button(titleOf(first), () => {
        const card = [...document.querySelectorAll("section")].find(
          (other) => titleOf(other) === titleOf(first),
        );
        card?.scrollIntoView();
        card?.focus({ preventScroll: true });
      }),
    }));
  }
}
