/** A map of kind hist, lhist or latency. */

import { Keyed, make, span } from "../base/dom.js";
import { duration, exact, largest, sumOf, visible } from "../base/format.js";
import { identity } from "../base/state.js";
import { Bands, mergeBuckets } from "../parts/bands.js";
import { Card, showFigures } from "../parts/card.js";
import { keyColumns, keyCount, keyParts, keyedEntries, omittedNote } from "../parts/entries.js";
import { Heatmap } from "../parts/heatmap.js";
import { Table, numberColumn } from "../parts/table.js";

/** @typedef {import("../parts/entries.js").KeyedEntry} HistogramRow */

const PERCENTILES = /** @type {const} */ ([
  ["p50", 0.5],
  ["p90", 0.9],
  ["p99", 0.99],
]);
const EVENT_MAP_TITLES = new Map([
  ["calls", "Call latency"],
  ["syscalls", "System call latency"],
]);

/** @param {Entry} entry */
const latencyOf = (entry) => /** @type {Latency} */ (entry.value);
/** @param {Entry} entry @returns {Bucket[]} */
const bucketsOf = (entry) => (Array.isArray(entry.value) ? entry.value : latencyOf(entry).buckets);
/** @param {Bucket[]} buckets */
const countOf = (buckets) => sumOf(buckets.map((bucket) => Number(bucket[2])));

/** @param {Bucket[]} buckets @param {number} share */
function bucketAt(buckets, share) {
  let rank = Math.ceil(countOf(buckets) * share);
  return buckets.find((bucket) => (rank -= Number(bucket[2])) <= 0);
}

/** @param {Bucket[]} buckets @param {number} share */
function rangeAt(buckets, share) {
  const bucket = bucketAt(buckets, share);
  return bucket ? new Bands("hist", [], [bucket]).describe(0) : "";
}

/**
 * Of several entries together, a percentile is the middle of its bucket, as it is in glim itself.
 * @param {Entry[]} entries @param {Bucket[]} buckets
 * @returns {[string, string, string?][]}
 */
function latencyFigures(entries, buckets) {
  const parts = entries.map(latencyOf);
  const total = (/** @type {"calls" | "errors" | "sum"} */ name) =>
    sumOf(parts.map((part) => Number(part[name])));
  const max = largest(parts.map((part) => Number(part.max)));
  /** @type {[string, string][]} */
  const percentiles = PERCENTILES.map(([name, share]) => {
    const [low, high] = bucketAt(buckets, share) ?? [0, 0];
    const middle = Math.min((Number(low) + Number(high ?? max)) / 2, max);
    return [name, duration(parts.length === 1 ? parts[0][name] : middle)];
  });
  return [
    ["calls", exact(total("calls"))],
    ["errors", exact(total("errors")), total("errors") ? "bad" : ""],
    ["mean", duration(total("sum") / (total("calls") || 1))],
    ...percentiles,
    ["max", duration(max)],
  ];
}

/** @param {MapState} map @returns {import("../parts/table.js").Column<HistogramRow>[]} */
function histogramColumns(map) {
  if (map.kind !== "latency") {
    return [
      numberColumn("count", (row) => countOf(bucketsOf(row)), exact, true),
      ...PERCENTILES.map(([title, share]) => ({
        title,
        order: (/** @type {Entry} */ row) => bucketAt(bucketsOf(row), share)?.[0] ?? -Infinity,
        show: (/** @type {Entry} */ row) => [rangeAt(bucketsOf(row), share)],
      })),
    ];
  }
  const errors = (/** @type {Entry} */ row) => latencyOf(row).errors;
  return [
    numberColumn("calls", (row) => latencyOf(row).calls, exact, true),
    {
      title: "errors",
      order: errors,
      show: (row) => [span(errors(row) ? "bad" : "muted", exact(errors(row)))],
    },
    .../** @type {const} */ (["p50", "p90", "p99", "max"]).map((name) =>
      numberColumn(name, (/** @type {Entry} */ row) => latencyOf(row)[name], duration),
    ),
    numberColumn("total time", (row) => latencyOf(row).sum, duration, true),
  ];
}

export class HistogramView {
  /** @param {MapState} map @param {State} state */
  constructor(map, state) {
    this.map = map;
    this.state = state;
    this.figures = make("dl", "figures");
    this.heatmap = new Heatmap();
    this.picker = make("select");
    this.picker.setAttribute("aria-label", "Key");
    this.picker.addEventListener("change", () => this.pick(this.picker.value));
    /** @type {Keyed<{element: HTMLOptionElement}>} */
    this.options = new Keyed(this.picker);
    /** @type {Table<HistogramRow>} */
    this.table = new Table(
      [...keyColumns(map), ...histogramColumns(map)],
      (row) => row.id,
      keyParts(map),
      (row) => this.pick(row.id === this.table.picked ? "" : row.id),
    );
    const isSmall = !state.live && map.entries.length < 2 && (map.heat?.[0]?.columns.length ?? 0) < 2;
    const title = EVENT_MAP_TITLES.get(map.name) ?? (map.name || "Latency");
    this.card = new Card(
      isSmall ? "histogram half" : "histogram",
      title,
      this.figures,
      this.heatmap.element,
      this.table.element,
    );
    this.card.tools.append(this.picker, this.table.filter);
    this.element = this.card.element;
  }

  /** @param {string} id Of a key, or "" for all */
  pick(id) {
    this.table.picked = id;
    this.update(this.map, this.state);
  }

  /** @param {MapState} map @param {State} state */
  update(map, state) {
    this.map = map;
    this.state = state;
    const rows = keyedEntries(map);
    const picked = rows.find((row) => row.id === this.table.picked);
    const chosen = picked ? [picked] : rows;
    const buckets = mergeBuckets(chosen.map(bucketsOf));
    const heat = map.heat?.find(({ key }) => (picked ? identity(key) === picked.id : key === null));
    this.table.element.hidden = this.card.tools.hidden = rows.length < 2;
    this.card.describe(this.about(rows, picked, heat), map);
    showFigures(
      this.figures,
      map.kind === "latency"
        ? latencyFigures(chosen, buckets)
        : [
            ["count", exact(countOf(buckets))],
            ...PERCENTILES.map(
              ([name, share]) => /** @type {[string, string]} */ ([name, rangeAt(buckets, share)]),
            ),
          ],
    );
    this.offer(rows, picked);
    this.table.update(rows, omittedNote(map));
    this.heatmap.update(map.kind, buckets, heat, state);
  }

  /** @param {HistogramRow[]} rows @param {HistogramRow | undefined} picked @param {Heat | undefined} heat */
  about(rows, picked, heat) {
    if (picked) return visible(picked.label, 80) + (heat ? "" : " (too rare for a heatmap of its own)");
    if (rows.length === 1) return visible(rows[0].label, 80) || this.map.kind;
    return keyCount(this.map) + (this.map.omitted ? `; totals are of the ${rows.length} largest` : "");
  }

  /**
   * The keys that have heatmaps, by name, so that the open list holds still. The table has the others.
   * @param {HistogramRow[]} rows @param {HistogramRow | undefined} picked
   */
  offer(rows, picked) {
    const heated = new Set(this.map.heat?.map(({ key }) => identity(key)));
    const offered = rows
      .filter((row) => row === picked || heated.has(row.id) || rows.length <= 30)
      .sort((a, b) => a.label.localeCompare(b.label));
    this.options.sync(
      [{ id: "", label: "All keys" }, ...offered],
      ({ id }) => id,
      ({ id, label }) => ({ element: new Option(visible(label, 60), id) }),
    );
    if (this.picker.value !== (picked?.id ?? "")) this.picker.value = picked?.id ?? "";
  }
}
