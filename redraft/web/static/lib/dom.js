// Building elements. Strings only ever become text nodes; nothing here parses HTML.

/** el("p.hint", { id: "x", onclick }, "text", child, [more]). Null and false are left out. */
export const el = (spec, ...rest) => build((tag) => document.createElement(tag), spec, rest);

export const svg = (spec, ...rest) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), spec, rest);

const absent = (value) => value === null || value === undefined || value === false;

function build(create, spec, rest) {
  const [tag, ...classes] = spec.split(".");
  const node = create(tag);
  node.classList.add(...classes.filter(Boolean));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (!absent(value)) node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of rest.flat(Infinity)) if (!absent(child)) node.append(child);
  return node;
}

const drawn = new WeakMap();
const FOCUSABLE = "a, button, summary, input, [tabindex]";

/**
 * Make the parent's children match `entries`, each [key, data, draw] or false. A child is drawn
 * again only when its data changes, so that live updates keep selections, open details and focus.
 */
export function sync(parent, entries) {
  const before = drawn.get(parent) ?? new Map();
  const after = new Map();
  let refocus;
  for (const [key, data, draw] of entries.filter(Boolean)) {
    const mark = JSON.stringify(data);
    const old = before.get(key);
    const node = old && old.mark === mark ? old.node : draw(data);
    if (old && old.node !== node && old.node.contains(document.activeElement)) {
      refocus = focusables(node)[focusables(old.node).indexOf(document.activeElement)];
    }
    after.set(key, { mark, node });
  }
  const nodes = [...after.values()].map((each) => each.node);
  const kept = new Set(nodes);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  nodes.forEach((node, index) => {
    if (parent.children[index] !== node) parent.insertBefore(node, parent.children[index] ?? null);
  });
  drawn.set(parent, after);
  refocus?.focus({ preventScroll: true });
}

const focusables = (node) => [node, ...node.querySelectorAll(FOCUSABLE)];

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text; // or a live region would repeat itself
}

export function setTitle(title) {
  document.title = `${title.slice(0, 80)} · Redraft`;
}
