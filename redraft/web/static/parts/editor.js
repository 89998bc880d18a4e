// Editing a text: in one box, or field by field if it is JSON.

import { el } from "../lib/dom.js";
import { isGroup, isNumber, readFields } from "../lib/json.js";
import { field } from "./widgets.js";

const LINE_LENGTH = 70;

/** As tall as its text. `rows` is an estimate, for browsers that cannot size it themselves. */
export function growingBox(spec, text, attributes) {
  const lines = text.split("\n").map((line) => Math.ceil(line.length / LINE_LENGTH) || 1);
  const rows = lines.reduce((sum, each) => sum + each);
  return el(`${spec}.growing`, { dir: "auto", rows, ...attributes }, text);
}

/** `take` is given the whole text after each change. */
export function editor(label, text, take) {
  const node = el("div.stack");
  const changed = (now) => take((text = now));
  const switchTo = (name, draw) => el("button.link", { type: "button", onclick: draw }, name);

  function drawBox() {
    const toFields = switchTo("Edit field by field", drawFields);
    const oninput = ({ target }) => {
      changed(target.value);
      toFields.hidden = !readFields(text);
    };
    toFields.hidden = !readFields(text);
    const box = growingBox("textarea.prose", text, { required: true, oninput });
    node.replaceChildren(field(label, box), toFields);
  }

  function drawFields() {
    const data = readFields(text);
    const save = () => changed(JSON.stringify(data, null, text.includes("\n") ? 2 : 0));
    node.replaceChildren(group(label, [], data, save), switchTo("Edit as JSON", drawBox));
  }

  (readFields(text) ? drawFields : drawBox)();
  return node;
}

/** The first field that a refusal names: a check's `field "a.0"`, or a schema's `a[0]: `. */
export function fieldNamedIn(refusal, root) {
  const said = refusal.replace(/\[(\d+)\]/g, ".$1");
  const named = ({ dataset: { path } }) =>
    said.includes(`field "${path}"`) || said.includes(` ${path}: `);
  return [...root.querySelectorAll("[data-path]")].find(named);
}

/** The controls of an object or a list, which they change in place. */
function group(legend, path, data, save) {
  const node = el("fieldset.fields");
  const isList = Array.isArray(data);
  const button = (text, name, change) => {
    const onclick = () => {
      change();
      save();
      draw();
      [...node.querySelectorAll("textarea, input")].at(-1)?.focus();
    };
    return el("button.link", { type: "button", "aria-label": name, onclick }, text);
  };
  const entry = (key) => {
    const at = [...path, isList ? Number(key) + 1 : key];
    const name = String(at.at(-1));
    const made = isGroup(data[key])
      ? group(name, at, data[key], save)
      : field(name, control(at, data, key, save));
    made.dataset.path = at.map((part) => (typeof part === "number" ? part - 1 : part)).join(".");
    const remove = () => data.splice(Number(key), 1);
    return isList ? el("div.item", made, button("Remove", `Remove ${at.join(" ")}`, remove)) : made;
  };
  const add = () => data.push(blank(data.at(-1)));
  const draw = () =>
    node.replaceChildren(
      el("legend", legend),
      ...Object.keys(data).map(entry),
      isList ? button("Add one", `Add to ${path.join(" ") || "the list"}`, add) : "",
    );
  draw();
  return node;
}

/** A value keeps its type. A null becomes text once something is typed in its box. */
function control(path, data, key, save) {
  const value = data[key];
  const edits = (read) => ({
    "aria-label": path.join(" "),
    oninput: ({ target }) => {
      data[key] = read(target);
      save();
    },
  });
  if (typeof value === "boolean")
    return el("input", { type: "checkbox", checked: value, ...edits((box) => box.checked) });
  if (isNumber(value)) {
    const shown = { type: "number", step: "any", required: true, value: JSON.stringify(value) };
    return el("input", { ...shown, ...edits((box) => numberIn(box.value) ?? data[key]) });
  }
  const read = (box) => (value === null && !box.value ? null : box.value);
  return growingBox("textarea", value ?? "", edits(read));
}

const numberIn = (typed) => (typed ? (readFields(`[${typed}]`)?.[0] ?? Number(typed)) : null);

function blank(like) {
  if (Array.isArray(like)) return like.slice(0, 1).map(blank);
  if (isGroup(like))
    return Object.fromEntries(Object.entries(like).map(([key, value]) => [key, blank(value)]));
  return isNumber(like) ? 0 : typeof like === "boolean" ? false : "";
}
