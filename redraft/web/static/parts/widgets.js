// Small pieces that every view uses.

import { withQuery } from "../lib/api.js";
import { el, svg } from "../lib/dom.js";
import { asText, clip } from "../lib/format.js";

const ICONS = {
  pass: "m3.5 8.5 3 3 6-7",
  fail: "m4.5 4.5 7 7m0-7-7 7",
  stop: "M8 3.5v5.5m0 3.4v.1",
  wait: "M6 4v8m4-8v8",
  busy: "M8 3a5 5 0 1 1-5 5",
  idle: "M4 8h8",
};
const MARKS = {
  queued: "idle",
  running: "busy",
  waiting: "wait",
  success: "pass",
  denied: "fail",
  failed: "fail",
  cancelled: "idle",
};

export const markOf = (status) => MARKS[status] ?? "stop";

/** A round mark. Its shape says what its colour says; `label` is for screen readers. */
export function mark(kind, label) {
  const described = label ? { role: "img", "aria-label": label } : { "aria-hidden": "true" };
  return svg(
    `svg.mark.tone-${kind}`,
    { viewBox: "-2 -2 20 20", ...described },
    svg("path", { d: ICONS[kind] }),
  );
}

export const statusPill = (status, name) => el(`span.pill.tone-${markOf(status)}`, name);

/** A user's or a model's text. `shown` is that text with marks in it. */
export const prose = (text, shown = text) =>
  el(text.length < 400 ? "div.prose.short" : "div.prose", { dir: "auto" }, shown);

export const card = (title, ...content) => el("section.card", el("h2", title), content);

export const facts = (pairs) =>
  el(
    "dl.facts",
    pairs.filter(Boolean).map(([name, value]) => el("div", el("dt", name), el("dd", value))),
  );

/** A request's inputs or metadata. */
export const values = (object) =>
  el(
    "dl.values",
    Object.entries(object).map(([name, value]) =>
      el("div", el("dt", name), el("dd", { dir: "auto" }, clip(asText(value), 20_000))),
    ),
  );

export const empty = (title, text, action) =>
  el("div.card.empty", el("h2", title), el("p", text), action);

let fields = 0;

export function field(label, control, hint) {
  control.id = `field-${++fields}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return el(
    "div.field",
    el("label", { for: control.id }, label),
    control,
    hint ? el("p.hint", { id: `${control.id}-hint` }, hint) : null,
  );
}

/** Links to the first page and to the next, as an entry for `sync`. */
export function pager(path, query, cursor, [first, next] = ["Newest", "Older"]) {
  const link = (text, to) =>
    el(
      "a.button",
      { href: withQuery(`#/${path}`, { ...Object.fromEntries(query), cursor: to }) },
      text,
    );
  const later = query.has("cursor");
  const draw = () =>
    el("nav.pager", { "aria-label": "Pages" }, later && link(first), cursor && link(next, cursor));
  return (later || cursor) && ["pager", cursor, draw];
}

let hiding;

export function toast(text) {
  const node = document.getElementById("toast");
  node.textContent = text;
  clearTimeout(hiding);
  hiding = setTimeout(() => (node.textContent = ""), 3000 + 40 * text.length);
}

/** A button that is busy while its action runs, and says so if that fails. */
export function actionButton(spec, label, action) {
  const button = el(spec, { type: "button" }, label);
  button.onclick = async () => {
    if (button.ariaBusy === "true") return;
    button.ariaBusy = "true";
    await action().catch((error) => toast(error.message));
    button.ariaBusy = "false";
  };
  return button;
}
