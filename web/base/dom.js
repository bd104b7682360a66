/** Building and changing elements. Strings only ever become text nodes. */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {Child[]} children
 */
export function make(tag, classes = "", ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  element.append(...children);
  return element;
}

/** @param {string} classes @param {Child[]} children */
export function span(classes, ...children) {
  return make("span", classes, ...children);
}

/** @param {string} label @param {() => void} act */
export function button(label, act, classes = "") {
  const element = make("button", classes, label);
  element.type = "button";
  element.addEventListener("click", act);
  return element;
}

/** @param {string} label @param {() => void} changed */
export function searchBox(label, changed) {
  const input = make("input");
  input.type = "search";
  input.placeholder = label;
  input.spellcheck = false;
  input.setAttribute("aria-label", label);
  input.addEventListener("input", changed);
  return input;
}

/**
 * Buttons of which one is pressed: at first, the first.
 * @param {string[]} labels
 * @param {(label: string) => void} chosen
 */
export function choice(labels, chosen) {
  const group = make("div", "choice");
  const press = (/** @type {string} */ label) => {
    for (const child of group.children) child.setAttribute("aria-pressed", `${child.textContent === label}`);
  };
  for (const label of labels) {
    group.append(
      button(label, () => {
        press(label);
        chosen(label);
      }),
    );
  }
  press(labels[0]);
  return group;
}

/**
 * Leaves equal text alone, so that a selection in it lasts.
 * @param {Element} element @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * The same for a few elements that hold no state.
 * @param {Element} element @param {Child[]} children
 */
export function setContent(element, children) {
  const nodes = children.map((child) => (typeof child === "string" ? document.createTextNode(child) : child));
  const old = element.childNodes;
  if (old.length !== nodes.length || nodes.some((node, index) => !node.isEqualNode(old[index]))) {
    element.replaceChildren(...nodes);
  }
}

/**
 * Makes `wanted` the children. The one that holds the focus never moves, since it would lose it.
 * @param {Element} parent @param {Element[]} wanted
 */
export function arrange(parent, wanted) {
  const kept = new Set(wanted);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  /** @type {Element | null} */
  let next = null;
  for (const child of [...wanted].reverse()) {
    const isPlaced = child.parentNode === parent && child.nextElementSibling === next;
    if (!isPlaced && !child.contains(document.activeElement)) parent.insertBefore(child, next);
    next = child;
  }
}

/**
 * Keeps one part for each key from update to update, and with it whatever the reader did there.
 * @template {{element: Element}} Part
 */
export class Keyed {
  /** @param {Element} parent */
  constructor(parent) {
    this.parent = parent;
    /** @type {Map<string, Part>} */
    this.parts = new Map();
  }

  /**
   * Returns the part of each item.
   * @template Item
   * @param {Item[]} items
   * @param {(item: Item) => string} keyOf
   * @param {(item: Item) => Part} create
   */
  sync(items, keyOf, create) {
    /** @type {Map<string, Part>} */
    const parts = new Map();
    /** @type {Map<string, number>} */
    const repeats = new Map();
    for (const item of items) {
      const name = keyOf(item);
      const repeat = repeats.get(name) ?? 0;
      const key = `${repeat} ${name}`;
      repeats.set(name, repeat + 1);
      parts.set(key, this.parts.get(key) ?? create(item));
    }
    this.parts = parts;
    const ordered = [...parts.values()];
    arrange(
      this.parent,
      ordered.map((part) => part.element),
    );
    return ordered;
  }
}
