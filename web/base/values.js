/** A target's values on one line, written as glim's text output would. */

import { span } from "./dom.js";
import { exact, visible } from "./format.js";

/** @param {Value | undefined} value @returns {value is Fields} */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** @param {unknown} value @returns {value is Num} */
export function isNumber(value) {
  return typeof value === "number" || typeof value === "bigint";
}

/**
 * A struct, rather than one of the forms with a `$`.
 * @param {Value | undefined} value @returns {value is Fields}
 */
export function isStruct(value) {
  const forms = ["$unavailable", "$addr", "$bytes", "$cut", "$type", "$map"];
  return isObject(value) && !forms.some((form) => form in value);
}

/** @param {Value} pairs */
function pairsOf(pairs) {
  return /** @type {Value[][]} */ (Array.isArray(pairs) ? pairs.filter(Array.isArray) : []);
}

/** Collects pieces of text with their styles, until there is no more room. */
export class Line {
  /** @param {number} room In characters */
  constructor(room) {
    this.room = room;
    /** @type {[style: string, text: string][]} */
    this.pieces = [];
  }

  /** @param {string} text */
  add(text, style = "") {
    if (this.room <= 0) return this;
    const shown = visible(text, this.room);
    const last = this.pieces[this.pieces.length - 1];
    if (last?.[0] === style) last[1] += shown;
    else this.pieces.push([style, shown]);
    this.room -= text.length;
    if (this.room === 0) this.room = 1; // so that whatever follows shows as cut
    return this;
  }

  /** @template Item @param {Item[]} items @param {(item: Item) => unknown} write */
  each(items, write) {
    for (const [index, item] of items.entries()) {
      if (this.room <= 0) break;
      if (index) this.add(", ");
      write(item);
    }
    return this;
  }

  /** @param {Fields} fields */
  fields(fields) {
    return this.each(Object.entries(fields), ([name, part]) => this.add(`${name}: `, "name").value(part));
  }

  /** @param {Value[]} values */
  values(values) {
    return this.each(values, (part) => this.value(part));
  }

  /**
   * A value that takes no more than that much of the room.
   * @param {number} room @param {Value} value
   */
  within(room, value) {
    const kept = Math.max(this.room - room, 0);
    this.room -= kept;
    this.value(value);
    this.room = Math.max(this.room, 0) + kept;
  }

  /** @param {Value} value @returns {Line} */
  value(value) {
    if (this.room <= 0) return this;
    if (typeof value === "string") {
      return this.add(`"${value.slice(0, this.room).replace(/["\\]/g, "\\$&")}"`, "string");
    }
    if (isNumber(value)) return this.add(`${value}`, "number");
    if (Array.isArray(value)) return this.add("[").values(value).add("]");
    if (!isObject(value)) return this.add(`${value}`, "keyword");
    return this.form(value) ?? this.add("{").fields(value).add("}");
  }

  /** @param {Fields} value @returns {Line | undefined} */
  form(value) {
    const { $unavailable, $addr, $bytes, $cut, $len, $type, $value, $map } = value;
    if (typeof $unavailable === "string") return this.add(`<${$unavailable}>`, "absent");
    if (typeof $addr === "string") return this.add($addr, "number");
    if (typeof $bytes === "string") {
      return this.add("bytes ", "type").add($bytes.slice(0, this.room).replace(/..(?!$)/g, "$& "), "number");
    }
    if ($cut !== undefined) {
      if ($cut !== null) this.value($cut);
      return this.add(isNumber($len) ? `… (${exact($len)} in all)` : "…", "absent");
    }
    if (typeof $type === "string") {
      this.add($type, "type");
      return $value === null || $value === undefined ? this : this.add(" ").value($value);
    }
    if ($map === undefined) return undefined;
    this.add("map", "type").add("[");
    return this.each(pairsOf($map), ([key, part]) => this.value(key).add(": ").value(part)).add("]");
  }

  /**
   * A map's key, whose strings need no quotes.
   * @param {Value[]} key
   */
  key(key) {
    return this.each(key, (part) => (typeof part === "string" && part ? this.add(part) : this.value(part)));
  }

  nodes() {
    return this.pieces.map(([style, text]) => (style ? span(`v-${style}`, text) : text));
  }

  text() {
    return this.pieces.map((piece) => piece[1]).join("");
  }
}

/**
 * What a value unfolds into.
 * @param {Value} value
 * @returns {[label: string, part: Value][]}
 */
export function partsOf(value) {
  if (Array.isArray(value)) return value.map((part, index) => [`${index}`, part]);
  if (!isObject(value)) return [];
  if ("$cut" in value) {
    const first = partsOf(value.$cut);
    return first.length ? [...first, ["cut", { ...value, $cut: null }]] : [];
  }
  if ("$type" in value) return partsOf(value.$value);
  if ("$map" in value)
    return pairsOf(value.$map).map(([key, part]) => [new Line(80).value(key).text(), part]);
  return isStruct(value) ? Object.entries(value) : [];
}
