/** What the views of maps have in common. */

import { make, span } from "../base/dom.js";
import { counted, visible } from "../base/format.js";
import { identity } from "../base/state.js";
import { Line, isNumber } from "../base/values.js";

/** @typedef {Entry & {id: string, label: string}} KeyedEntry */

const KEY_ROOM = 2000;

/** @param {Value[]} key */
export function keyLabel(key) {
  return new Line(KEY_ROOM).key(key).text();
}

/** @param {MapState} map @returns {KeyedEntry[]} */
export function keyedEntries(map) {
  return map.entries.map((entry) => ({ ...entry, id: identity(entry.key), label: keyLabel(entry.key) }));
}

/** @param {MapState} map */
export function keyCount(map) {
  return counted(map.entries.length + Number(map.omitted ?? 0), "key");
}

/** @param {MapState} map */
export function omittedNote(map) {
  return map.omitted ? `Only the largest are here: ${counted(map.omitted, "more is", "more are")} not.` : "";
}

/**
 * A value in a table's cell. A stack has a line for each frame.
 * @param {Value} value
 * @returns {Child[]}
 */
export function cellOf(value) {
  if (Array.isArray(value) && value.length && value.every((frame) => typeof frame === "string")) {
    return [make("div", "frames", value.map((frame) => visible(`${frame}`)).join("\n"))];
  }
  return [span("clamped", ...new Line(KEY_ROOM).key([value]).nodes())];
}

/** @param {Value} value */
export function orderOf(value) {
  return isNumber(value) ? value : keyLabel([value]);
}

/**
 * One for each part of the key.
 * @param {MapState} map
 * @returns {import("./table.js").Column<KeyedEntry>[]}
 */
export function keyColumns(map) {
  const parts = keyParts(map);
  const named = map.kind === "latency" ? [map.name === "syscalls" ? "system call" : "function", map.by] : [];
  return Array.from({ length: parts }, (_, index) => ({
    title: visible(named[index] ?? (map.name === "hits" ? "probe" : parts > 1 ? `key ${index + 1}` : "key")),
    style: "code",
    order: ({ key }) => (index < key.length ? orderOf(key[index]) : ""),
    show: ({ key }) => (index < key.length ? cellOf(key[index]) : []),
  }));
}

/** @param {MapState} map */
export function keyParts(map) {
  return Math.max(0, ...map.entries.map(({ key }) => key.length));
}
