/** Reading states: the one in a report, or one after another from the server. */

const POLL_MS = 500;
const RETRY_MS = 2000;
const PATIENCE_MS = 8000;
const STRING_OR_LONG_INTEGER = /"[^"\\]*(?:\\.[^"\\]*)*"|([:,[]\s*)(-?\d{16,})(?=[\s,\]}])/g;

/**
 * Turns the integers that JSON.parse would round into strings that begin with `mark`.
 * @param {string} text @param {string} mark
 */
function quoteIntegers(text, mark) {
  // Mostly the last one is near the start, in the configuration.
  let last = -1;
  for (const { index = 0 } of text.matchAll(/\d{16}/g)) last = index;
  const pieces = [];
  let copied = 0;
  for (const { 0: all, 1: before, 2: digits, index = 0 } of text.matchAll(STRING_OR_LONG_INTEGER)) {
    if (index > last) break;
    if (!digits || Number.isSafeInteger(Number(digits))) continue;
    pieces.push(`${text.slice(copied, index)}${before}"${mark}${digits}"`);
    copied = index + all.length;
  }
  return { quoted: pieces.join("") + text.slice(copied), count: pieces.length };
}

/**
 * Turns up to `count` of those strings into bigints. Returns how many remain.
 * @param {any} value @param {string} mark @param {number} count
 */
function restoreIntegers(value, mark, count) {
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    if (!count) break;
    const part = value[key];
    if (typeof part === "object" && part) count = restoreIntegers(part, mark, count);
    if (typeof part !== "string" || !part.startsWith(mark)) continue;
    value[key] = BigInt(part.slice(mark.length));
    count--;
  }
  return count;
}

/** @param {string} text @returns {State} */
export function parseState(text) {
  const mark = `${Math.random()}:`; // which no target can know
  const { quoted, count } = quoteIntegers(text, mark);
  const state = JSON.parse(quoted);
  restoreIntegers(state, mark, count);
  return state;
}

/**
 * Equal for equal values.
 * @param {unknown} value
 */
export function identity(value) {
  return JSON.stringify(value, (_, part) => (typeof part === "bigint" ? { $integer: `${part}` } : part));
}

/** @param {number} milliseconds @returns {Promise<void>} */
export function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** @returns {Promise<State | string>} The state, or why there is none. */
async function fetchState() {
  const token = new URLSearchParams(location.search).get("token") ?? "";
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), PATIENCE_MS);
  try {
    const response = await fetch(`state?token=${encodeURIComponent(token)}`, {
      cache: "no-store",
      signal: patience.signal,
    });
    if (response.ok) return parseState(await response.text());
    const isRefused = response.status === 401 || response.status === 403;
    return isRefused ? "glim refuses this page's token. Open the URL that it printed." : "glim is busy.";
  } catch (error) {
    return "glim does not answer.";
  } finally {
    clearTimeout(timer);
  }
}

/**
 * Asks until the run has ended. The next request waits until the last state is drawn, and a slow browser
 * rests for as long as it drew.
 * @param {(state: State) => Promise<void>} show
 * @param {(reason: string) => void} fail
 */
export async function follow(show, fail) {
  for (;;) {
    const asked = performance.now();
    const state = await fetchState();
    if (typeof state === "string") {
      fail(state);
      await sleep(RETRY_MS);
      continue;
    }
    const received = performance.now();
    await show(state);
    if (state.ended) return;
    const now = performance.now();
    await sleep(Math.max(POLL_MS - (now - asked), Math.min(now - received, POLL_MS)));
  }
}
