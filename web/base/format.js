/** Numbers and text, for people. */

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 3 });
const THREE_DIGITS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** @typedef {(value: Num) => string} Format */
/** @typedef {[size: number, suffix: string][]} Units */

/** @type {Units} */
const TIME_UNITS = [
  [1, " ns"],
  [1e3, " µs"],
  [1e6, " ms"],
  [1e9, " s"],
];
/** @type {Units} */
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"].map((name, power) => [1024 ** power, ` ${name}`]);
/** @type {Units} */
const COUNT_UNITS = ["", "k", "M", "G", "T", "P", "E"].map((name, power) => [1000 ** power, name]);

/** @param {Num} value @param {Units} units */
function inUnits(value, units) {
  const number = Number(value);
  const rounded = Math.abs(Number(number.toPrecision(3)));
  const [size, suffix] = units.filter((unit) => unit[0] <= rounded).pop() ?? units[0];
  return THREE_DIGITS.format(number / size) + suffix;
}

/**
 * With every digit of an integer.
 * @type {Format}
 */
export const exact = (value) => (Math.abs(Number(value)) < 1 ? THREE_DIGITS : GROUPED).format(value);
/** @type {Format} */
export const brief = (value) => inUnits(value, COUNT_UNITS);
/** @type {Format} */
export const bytes = (value) => inUnits(value, BYTE_UNITS);
/** @type {Format} */
export const duration = (ns) => inUnits(ns, TIME_UNITS);

/**
 * A share that is not quite none or all never reads as such.
 * @type {Format}
 */
export const percent = (share) => {
  if (share > 0 && share < 0.0005) return "<0.1%";
  if (share < 1 && share >= 0.9995) return ">99.9%";
  return `${(Number(share) * 100).toFixed(1)}%`;
};

/** @param {number} change @param {Format} format */
export function signed(change, format) {
  return (change > 0 ? "+" : change < 0 ? "−" : "") + format(Math.abs(change));
}

/** @param {Num} count @param {string} noun */
export function counted(count, noun, plural = `${noun}s`) {
  return `${exact(count)} ${count === 1 ? noun : plural}`;
}

/**
 * A time since the start.
 * @param {number} ns
 */
export function elapsed(ns) {
  if (ns === 0) return "0";
  if (ns < 1e9) return duration(ns);
  if (ns < 120e9) return `${GROUPED.format(ns / 1e9)} s`;
  const seconds = Math.round(ns / 1e9);
  const parts = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60];
  return parts
    .map((part, index) => (part ? `${part}${"hms"[index]}` : ""))
    .join(" ")
    .trim();
}

/**
 * What one of glim's own names says about its unit.
 * @param {string} name
 * @returns {Format | undefined}
 */
export function formatOfName(name) {
  if (/(^|_)bytes_per_second$/.test(name)) return (value) => `${bytes(value)}/s`;
  if (/(^|_)bytes$/.test(name)) return bytes;
  return /(^|_)ns$/.test(name) ? duration : undefined;
}

/**
 * The name without that unit.
 * @param {string} name
 */
export function titleOfName(name) {
  return visible(name.replace(/_(ns|bytes|bytes_per_second)$/, "").replace(/_/g, " "));
}

const ESCAPES = new Map([
  ["\n", "\\n"],
  ["\t", "\\t"],
  ["\r", "\\r"],
]);

/**
 * A target's text on one line. Characters that would hide or reorder others are spelt out.
 * @param {string} text
 */
export function visible(text, limit = 400) {
  const spelt = text.slice(0, limit).replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu, (character) => {
    const code = character.codePointAt(0)?.toString(16) ?? "";
    return ESCAPES.get(character) ?? (code.length > 4 ? `\\u{${code}}` : `\\u${code.padStart(4, "0")}`);
  });
  return text.length > limit ? `${spelt}…` : spelt;
}

/**
 * Round numbers from `low` to `high`, about `count` of them.
 * @param {number} low @param {number} high @param {number} count
 */
export function roundTicks(low, high, count, step = roundStep((high - low) / count)) {
  const first = Math.ceil(low / step);
  const length = Math.min(Math.floor(high / step + 1e-9) - first + 1, 3 * count + 3);
  return Array.from({ length }, (_, index) => (first + index) * step + 0);
}

/** @param {number} least */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/** @param {number} start @param {number} end @param {number} count */
export function timeTicks(start, end, count) {
  const least = (end - start) / Math.max(count, 1);
  const seconds = [30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400].find((step) => step * 1e9 >= least);
  return roundTicks(start, end, count, least > 10e9 && seconds ? seconds * 1e9 : roundStep(least));
}

/** @param {number[]} numbers */
export function sumOf(numbers) {
  return numbers.reduce((sum, number) => sum + number, 0);
}

/** @param {number[]} numbers */
export function largest(numbers, least = 0) {
  return numbers.reduce((most, number) => Math.max(most, number), least);
}
