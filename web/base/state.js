/** Reading states: the one in a report, or one after another from the server. */

const POLL_MS = 500;
const RETRY_MS = 2000;
const PATIENCE_MS = 8000;
const STRING_OR_LONG_INTEGER = /"[^"\\]*(?:\\.[^"\\]*)*"|([:,[]\s*)(-?\d{16,})(?=[\s,\]}])/g;

/** @param {any} value @param {string} mark */
function restoreIntegers(value, mark) {
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    const part = value[key];
    if (typeof part === "string" && part.startsWith(mark)) value[key] = BigInt(part.slice(mark.length));
    else if (typeof part === "object" && part) restoreIntegers(part, mark);
  }
}

/**
 * JSON.parse would round long integers, so they pass through it as strings, with a mark that no target knows.
 * @param {string} text
 * @returns {State}
 */
export function parseState(text) {
  const mark = `${Math.random()}:`;
  const quoted = !/\d{16}/.test(text)
    ? text
    : text.replace(STRING_OR_LONG_INTEGER, (all, before, digits) =>
        digits && !Number.isSafeInteger(Number(digits)) ? `${before}"${mark}${digits}"` : all,
      );
  const state = JSON.parse(quoted);
  if (quoted.length !== text.length) restoreIntegers(state, mark);
  const none = { sources: [], throttled: [], notices: [], gaps: [], maps: [], flames: [], series: [] };
  return { ...none, runs: [], recent: [], slowest: [], earlier: 0, ...state };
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
