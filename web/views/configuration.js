/** What each source ran, and on what: its `start` record. */

import { Keyed, make, span } from "../base/dom.js";
import { bytes, counted, visible } from "../base/format.js";
import { Line, isNumber, isStruct } from "../base/values.js";
import { Card } from "../parts/card.js";

/** @param {Start} start */
export function commandOf({ argv }) {
  if (!Array.isArray(argv)) return "";
  return argv
    .map((word, index) => {
      if (typeof word !== "string") return new Line(200).value(word).text();
      if (!index) return word.split("/").pop();
      return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replace(/\s+/g, " ")}'`;
    })
    .join(" ");
}

/** @param {string} name @param {Value} value @returns {[string, string][]} */
function settingsOf(name, value) {
  if (isStruct(value)) {
    return Object.entries(value).flatMap(([key, part]) => settingsOf(name ? `${name}.${key}` : key, part));
  }
  if (isNumber(value) && name === "memory") return [[name, bytes(value)]];
  return [[name, new Line(4000).key(Array.isArray(value) ? value : [value]).text()]];
}

/** @param {string} title @param {Fields} fields */
function settingsGroup(title, fields) {
  const rows = settingsOf("", fields).map(([name, text]) =>
    make("div", "", make("dt", "", visible(name)), make("dd", "", text)),
  );
  return rows.length ? [make("div", "group", make("h3", "", visible(title)), make("dl", "", ...rows))] : [];
}

/** @param {Start} start @param {boolean} isAlone @param {boolean} isOpen */
function sourceDetails(start, isAlone, isOpen) {
  const { source, dump = {}, time = "", version = "" } = start;
  const host = isStruct(start.host) ? start.host : {};
  const targets = Array.isArray(start.targets) ? start.targets : [];
  const [groups, plain] = [true, false].map((wanted) =>
    Object.entries(host).filter(([, value]) => isStruct(value) === wanted),
  );
  const facts = [
    !isAlone && visible(commandOf(start), 70),
    host.cpu,
    isNumber(host.cpus) && counted(host.cpus, "CPU"),
    isNumber(host.memory) && bytes(host.memory),
    host.kernel,
  ].filter((fact) => typeof fact === "string");
  const details = make(
    "details",
    "source",
    make(
      "summary",
      "",
      make("b", "", visible(`${source ?? host.name ?? "Run"}`)),
      span("muted", visible(facts.join(" · "))),
    ),
    make(
      "div",
      "groups",
      ...settingsGroup("run", { command: commandOf(start), time, version }),
      ...targets.slice(0, 100).flatMap((target) => settingsGroup("target", target)),
      ...settingsGroup("dump", dump),
      ...settingsGroup("machine", Object.fromEntries(plain)),
      ...groups.flatMap(([name, fields]) => settingsGroup(name, /** @type {Fields} */ (fields))),
    ),
  );
  details.open = isOpen;
  return details;
}

export class ConfigurationView {
  constructor() {
    /** @type {Keyed<{element: HTMLElement}>} */
    this.sources = new Keyed(make("div"));
    this.card = new Card("configuration", "Configuration", this.sources.parent);
    this.element = this.card.element;
  }

  /** @param {Start[]} sources @param {State} state */
  update(sources, state) {
    const isOpen = sources.length === 1 && state.runs.length > 0 && !state.compare;
    this.card.describe(
      state.compare
        ? `of ${visible(state.compare.names[1])}`
        : sources.length > 1
          ? counted(sources.length, "source")
          : "",
    );
    this.sources.sync(
      sources,
      ({ source, time }) => `${source} ${time}`,
      (start) => ({ element: sourceDetails(start, sources.length === 1, isOpen) }),
    );
  }
}
