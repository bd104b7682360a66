/** The tree behind a flame graph. */

/**
 * `weights` is the total, or in a comparison the totals before and after. `size` is its width, up to 1.
 * @typedef {object} Frame
 * @property {string} name
 * @property {number} index Of the name, or -1 for the root
 * @property {boolean} isKernel
 * @property {number} depth
 * @property {number[]} weights
 * @property {number} size
 * @property {Frame | undefined} parent
 * @property {Frame[]} children
 */

/**
 * @param {FlameState} flame
 * @param {number[]} mix How much each of the weights counts for the width
 * @returns {Frame[]} Each after its parent
 */
export function buildFrames(flame, mix) {
  const kernel = new Set(flame.kernel);
  const totals = flame.nodes[0].slice(2).map(Number);
  const used = mix.reduce((sum, part, side) => (totals[side] ? sum + part : sum), 0);
  const scales = totals.map((total, side) => (total && used ? mix[side] / used / total : 0));
  /** @type {Frame[]} */
  const frames = [];
  for (const node of flame.nodes) {
    const [parent, index] = [frames[node[0]], node[1]];
    const weights = totals.map((_, side) => Number(node[side + 2]));
    /** @type {Frame} */
    const frame = {
      name: flame.names[index] ?? "all",
      index,
      isKernel: kernel.has(index),
      depth: parent ? parent.depth + 1 : 0,
      weights,
      size: weights.reduce((sum, weight, side) => sum + weight * scales[side], 0),
      parent,
      children: [],
    };
    parent?.children.push(frame);
    frames.push(frame);
  }
  // By name, so that frames keep their places while the weights change.
  for (const { children } of frames)
    if (children.length > 1) children.sort((a, b) => (a.name < b.name ? -1 : 1));
  return frames;
}

/**
 * From below the root down to the frame.
 * @param {Frame} frame
 */
export function pathTo(frame) {
  const path = [];
  for (let step = frame; step.parent; step = step.parent) path.push(step);
  return path.reverse();
}

/**
 * The frame of another tree that has that path, or else the nearest above it.
 * @param {Frame} root @param {Frame[]} path
 */
export function findFrame(root, path) {
  let frame = root;
  for (const { name, isKernel } of path) {
    const child = frame.children.find((other) => other.name === name && other.isKernel === isKernel);
    if (!child?.size) break;
    frame = child;
  }
  return frame;
}

/**
 * A search is for part of a name in any case, a "whole name", or a /regular expression/.
 * @param {string} search
 * @returns {(name: string) => boolean}
 */
export function matcherOf(search) {
  const inner = search.slice(1, -1);
  if (/^".+"$/s.test(search)) return (name) => name === inner;
  if (/^\/.+\/$/.test(search)) {
    try {
      const pattern = new RegExp(inner);
      return (name) => pattern.test(name);
    } catch (error) {
      // Then it is plain text.
    }
  }
  const part = search.toLowerCase();
  return (name) => name.toLowerCase().includes(part);
}

/**
 * The share of each weight that has a match anywhere in its stack.
 * @param {Frame} root @param {boolean[]} matches By the name's index
 */
export function matchedShares(root, matches) {
  const sums = root.weights.map(() => 0);
  const pending = [root];
  for (let frame = pending.pop(); frame; frame = pending.pop()) {
    if (matches[frame.index]) frame.weights.forEach((weight, side) => (sums[side] += weight));
    else for (const child of frame.children) pending.push(child);
  }
  return sums.map((sum, side) => sum / (root.weights[side] || 1));
}
