/** The latest events, and the slowest. The list follows its end until the reader touches it. */

import { Keyed, button, choice, make, searchBox, setText } from "../base/dom.js";
import { counted, exact, largest } from "../base/format.js";
import { Card } from "../parts/card.js";
import { EventRow, hasFailed, linesOf, pairUp, threadOf } from "../parts/event_row.js";

const EVENTS_AT_ONCE = 50;
const SEARCHED_ROOM = 2000;

/** @param {State} state */
function eventsTitle({ recent }) {
  const has = (/** @type {string[]} */ ...events) => recent.some(({ event }) => events.includes(event));
  if (has("call", "return")) return "Calls";
  if (has("syscall", "syscall_pending")) return "System calls";
  return has("line", "usdt") ? "Events" : has("print") ? "Output" : "Samples";
}

export class EventsView {
  /** @param {State} state */
  constructor(state) {
    this.latest = state;
    /** The state on show, which is older while paused. */
    this.shown = state;
    this.isPaused = false;
    this.isSlowest = false;
    this.onlyErrors = false;
    this.limit = state.live ? EVENTS_AT_ONCE : 4 * EVENTS_AT_ONCE;
    this.followedTo = 0;
    /** @type {WeakMap<EventRecord, string>} */
    this.texts = new WeakMap();
    /** @type {Keyed<EventRow>} */
    this.rows = new Keyed(make("div"));
    this.more = button("", () => this.showMore(), "more");
    this.list = make("div", "list", this.more, this.rows.parent);
    this.foot = make("p", "foot");
    this.card = new Card("events", "", this.list, this.foot);
    this.element = this.card.element;
    this.filter = searchBox("Filter", () => this.draw(true));
    this.errors = button("Errors", () => this.toggleErrors());
    this.pause = button("Pause", () => this.setPaused(!this.isPaused), "pause");
    this.tabs = choice(["Latest", "Slowest"], (label) => {
      this.isSlowest = label === "Slowest";
      this.draw(true);
    });
    this.card.tools.append(this.tabs, this.filter, this.errors, this.pause);
    this.pauseWhenTouched();
  }

  /** On a busy target, a row is gone from the next state. */
  pauseWhenTouched() {
    const hold = () => {
      if (!this.isSlowest && !this.isPaused) this.setPaused(true);
    };
    for (const type of ["pointerdown", "focusin", "click"]) this.list.addEventListener(type, hold);
    this.list.addEventListener("scroll", () => this.hasScrolledBack() && hold());
  }

  hasScrolledBack() {
    const { scrollTop, scrollHeight, clientHeight } = this.list;
    return scrollTop < Math.min(this.followedTo, scrollHeight - clientHeight) - 4;
  }

  /** @param {boolean} isPaused */
  setPaused(isPaused) {
    this.isPaused = isPaused && this.latest.live && !this.latest.ended;
    if (isPaused) {
      this.drawControls();
    } else {
      this.limit = EVENTS_AT_ONCE;
      this.shown = this.latest;
      this.draw(true);
    }
  }

  toggleErrors() {
    this.onlyErrors = !this.onlyErrors;
    this.draw(true);
  }

  showMore() {
    const fromEnd = this.list.scrollHeight - this.list.scrollTop;
    this.limit += 5 * EVENTS_AT_ONCE;
    this.draw(false);
    this.list.scrollTop = this.list.scrollHeight - fromEnd;
  }

  /** @param {State} state */
  update(state) {
    if (!this.isSlowest && this.hasScrolledBack()) this.setPaused(true);
    this.latest = state;
    if (this.isPaused) {
      this.drawControls();
    } else {
      this.shown = state;
      this.draw(!this.isSlowest && (state.live || Boolean(state.earlier)));
    }
  }

  /** @param {import("../parts/event_row.js").Item} item */
  matches(item) {
    if (this.onlyErrors && !hasFailed(item)) return false;
    if (!this.filter.value) return true;
    const text =
      this.texts.get(item.record) ??
      [threadOf(item.record), ...linesOf(item, SEARCHED_ROOM).map((line) => line.text())]
        .join(" ")
        .toLowerCase();
    this.texts.set(item.record, text);
    return text.includes(this.filter.value.toLowerCase());
  }

  /** @param {boolean} rewind To the newest, or the slowest */
  draw(rewind) {
    const { recent, slowest, earlier } = this.shown;
    const all = this.isSlowest ? slowest.flatMap(pairUp) : pairUp(recent);
    const matching = all.filter((item) => this.matches(item));
    const items = this.isSlowest ? matching : matching.slice(-this.limit);
    this.rows
      .sync(
        items,
        (item) => item.key,
        (item) => new EventRow(item),
      )
      .forEach((row, index) => row.update(items[index]));
    this.list.style.setProperty("--who", `${largest(items.map(({ record }) => threadOf(record).length))}ch`);
    this.more.hidden = items.length === matching.length;
    setText(this.more, `Show earlier (${exact(matching.length - items.length)})`);
    setText(
      this.foot,
      [
        this.filter.value || this.onlyErrors
          ? `${exact(matching.length)} of ${exact(all.length)} match.`
          : "",
        earlier && !this.isSlowest
          ? `${counted(earlier, "earlier event is", "earlier events are")} not kept here.`
          : "",
      ]
        .join(" ")
        .trim(),
    );
    this.drawControls();
    if (rewind) this.list.scrollTop = this.isSlowest ? 0 : this.list.scrollHeight;
    if (rewind) this.followedTo = this.list.scrollTop;
  }

  drawControls() {
    const { live, ended, slowest, events } = this.latest;
    setText(this.card.title, eventsTitle(this.latest));
    const missed = Number(events) - Number(this.shown.events);
    setText(this.card.warning, this.isPaused ? `paused; ${counted(missed, "event")} since` : "");
    setText(this.pause, this.isPaused ? "Resume" : "Pause");
    this.pause.hidden = !this.isPaused && (!live || ended);
    this.tabs.hidden = !slowest.length;
    this.errors.hidden = !slowest.length;
    this.errors.setAttribute("aria-pressed", `${this.onlyErrors}`);
  }
}
