/** One line of the list of events: a record, or a call with its return. It unfolds into their values. */

import { Keyed, make, setContent, setText, span } from "../base/dom.js";
import { duration, exact, visible } from "../base/format.js";
import { Line, isNumber, isStruct } from "../base/values.js";
import { showTrees } from "./tree.js";

/** @typedef {{key: string, record: EventRecord, end?: EventRecord}} Item */

const ROW_ROOM = 220;
const DEEPEST_INDENT = 16;

/**
 * A call goes where it began, and has its return as `end`.
 * @param {EventRecord[]} records
 */
export function pairUp(records) {
  /** @type {Item[]} */
  const items = [];
  /** @type {Map<string, Item>} */
  const calls = new Map();
  for (const record of records) {
    const key = `${record.source} ${record.id ?? `${record.event} ${record.tid} ${record.ts}`}`;
    const end = record.event === "return" ? record : undefined;
    const call = end && calls.get(key);
    if (call) call.end = end;
    else items.push({ key, record, end });
    if (record.event === "call") calls.set(key, items[items.length - 1]);
  }
  return items;
}

/** @param {Item} item */
export function hasFailed({ record, end }) {
  return Boolean(end?.error || record.errno || record.signal || record.status);
}

/** @param {EventRecord} record */
function shownValues(record) {
  return record.show ?? record.args ?? record.vars ?? record.values ?? record.info;
}

/** @param {Line} line @param {Value | undefined} values */
function writeValues(line, values) {
  if (Array.isArray(values)) return line.values(values);
  if (!isStruct(values)) return values === undefined ? line.add("…") : line.value(values);
  // A large argument must not push the others out of sight.
  const fields = Object.entries(values);
  const share = Math.ceil(line.room / 4);
  return line.each(fields, (field) => {
    const room = field === fields[fields.length - 1] ? line.room : share;
    line.add(`${field[0]}=`, "name").within(room, field[1]);
  });
}

/**
 * What happened, and what came of it.
 * @param {Item} item @param {number} room
 */
export function linesOf({ record, end }, room = ROW_ROOM) {
  const [what, result] = [new Line(room), new Line(room)];
  const { event, text, fn = "", probe = "" } = record;
  if (typeof text === "string") {
    const [, name = "", rest = text, outcome] = event.startsWith("syscall")
      ? (/^(\w+)(.*?)(?: +(= [^"]*))?$/s.exec(text) ?? [])
      : [];
    what.add(name, "function").add(rest.replace(/\n$/, ""));
    if (outcome) result.add(outcome);
  } else if (text !== undefined) {
    what.value(text);
  } else if (event === "sample") {
    writeValues(what, record.values);
  } else if (event === "line") {
    writeValues(
      what.add(`${record.file?.split("/").pop()}:${record.line} `, "function"),
      shownValues(record),
    );
  } else {
    writeValues(what.add(fn || probe || record.name || event, "function").add("("), shownValues(record)).add(
      ")",
    );
  }
  if (end?.exit) result.add(end.exit.replace("_", " "), "absent");
  else if (Array.isArray(end?.ret) && end?.ret.length) result.add("= ").values(end.ret);
  else if (record.inlined) result.add("inlined", "absent");
  return [what, result];
}

/** @param {EventRecord} record */
export function threadOf({ source, goid, tid }) {
  const thread = goid === undefined ? `${tid ?? ""}` : `g${goid}`;
  return source ? `${visible(source, 60)} ${thread}` : thread;
}

/** @param {Item} item @returns {[string, Value][]} */
function detailsOf({ record, end }) {
  const values = shownValues(record);
  /** @type {[string, Value][]} */
  const details = isStruct(values) ? Object.entries(values) : [];
  if (Array.isArray(values)) values.forEach((value, index) => details.push([`arg${index}`, value]));
  else if (values !== undefined && !isStruct(values)) details.push(["values", values]);
  else if (values === undefined && record.text !== undefined) details.push(["text", record.text]);
  const ret = (end ?? record).ret;
  const results = Array.isArray(ret) ? ret : ret === undefined ? [] : [ret];
  results.forEach((value, index) => details.push([results.length > 1 ? `retval.${index}` : "retval", value]));
  if (record.errno) details.push(["errno", record.errno]);
  return details;
}

/** @param {Item} item */
function placeOf({ record, end }) {
  const { ns } = end ?? record;
  const facts = [
    record.file && `${visible(record.fn ?? "")} at ${visible(record.file)}:${record.line}`,
    record.pid && `pid ${record.pid}, tid ${record.tid}`,
    isNumber(ns) && `${exact(ns)} ns`,
  ];
  const frames = (record.stack ?? []).map(({ fn, file, line, inlined }) =>
    make(
      "li",
      "",
      visible(fn ?? "?"),
      span("muted", file ? `  ${visible(file)}:${line}` : "", inlined ? " (inlined)" : ""),
    ),
  );
  if (record.stack_cut) frames.push(make("li", "muted", "The outer frames could not be read."));
  return [make("ol", "stack", ...frames), make("p", "muted", facts.filter(Boolean).join(" · "))];
}

export class EventRow {
  /** @param {Item} item */
  constructor(item) {
    this.item = item;
    this.what = span("what");
    this.result = span("result");
    this.took = span("took");
    /** @type {{trees: Keyed<import("./tree.js").Tree>, place: HTMLElement} | undefined} */
    this.details = undefined;
    const { record } = item;
    this.what.style.paddingLeft = `${2 * Math.min(record.depth ?? 0, DEEPEST_INDENT)}ch`;
    this.element = make(
      "details",
      "event",
      make(
        "summary",
        "",
        span("when", (record.ts / 1e9).toFixed(6)),
        span("who", threadOf(record)),
        this.what,
        this.result,
        this.took,
      ),
    );
    this.element.addEventListener("toggle", () => this.unfold());
    this.draw();
  }

  /**
   * All that can change is that the return comes.
   * @param {Item} item
   */
  update({ end }) {
    if (!end || this.item.end) return;
    this.item = { ...this.item, end };
    this.draw();
    this.unfold();
  }

  draw() {
    const [what, result] = linesOf(this.item);
    const { ns, event } = this.item.end ?? this.item.record;
    this.what.replaceChildren(...what.nodes());
    this.result.replaceChildren(...result.nodes());
    setText(this.took, isNumber(ns) ? duration(ns) : event === "syscall_pending" ? "pending" : "");
    this.element.classList.toggle("failed", hasFailed(this.item));
  }

  unfold() {
    if (!this.element.open) return;
    if (!this.details) {
      this.details = { trees: new Keyed(make("div")), place: make("div") };
      this.element.append(make("div", "unfolded", this.details.trees.parent, this.details.place));
    }
    showTrees(this.details.trees, detailsOf(this.item));
    setContent(this.details.place, placeOf(this.item));
  }
}
