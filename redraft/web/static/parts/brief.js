// What a waiting run was asked, the facts that its writer had, and the rules for its text.

import { batchPath, runPath } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { clip, expiry, moment, number } from "../lib/format.js";
import { values } from "./widgets.js";
import { attachmentList } from "./attachments.js";

const LONGEST = 20_000;

const section = (title, ...content) => el("div", el("h3", title), content);
const given = (spec, text) => text && el(spec, { dir: "auto" }, clip(text, LONGEST));

/** A name with dots may be a path into a nested input. */
const valueOf = (inputs, name) =>
  name in inputs ? inputs[name] : name.split(".").reduce((value, key) => value?.[key], inputs);

export function briefCard(run, { linked = true } = {}) {
  const { task, inputs, briefing } = run;
  const { instructions, prompt, rules = [], inputs_seen = Object.keys(inputs) } = briefing ?? {};
  const seen = inputs_seen
    .map((name) => [name, valueOf(inputs, name)])
    .filter(([, value]) => value !== undefined);
  const unseen = Object.entries(inputs).filter(([name]) => !inputs_seen.includes(name));
  const aside = (title, content) => el("details", el("summary", title), content);
  return el(
    "section.card.brief",
    { "aria-label": "Request" },
    el(
      "header",
      el(
        "p.meta",
        el("span", run.recipe),
        batchLink(run),
        el("span", { title: moment(run.expires_at) }, expiry(run.expires_at)),
      ),
      linked && el("a", { href: `#/${runPath(run.run_id)}` }, "Open the run"),
    ),
    el(
      "div.halves",
      (task || prompt) &&
        section(
          "What was asked",
          !prompt?.includes(task) && given("p.task", task),
          given("p.task", prompt),
        ),
      rules.length > 0 &&
        section(
          "Rules",
          el(
            "ul.rules",
            rules.map((rule) => given("li", rule)),
          ),
        ),
      seen.length > 0 && section("Facts that the writer had", values(Object.fromEntries(seen))),
      run.attachments.length > 0 && section("Attachments", attachmentList(run)),
      instructions && aside("The writer's instructions", given("p.feedback", instructions)),
      unseen.length > 0 && aside("Not given to the writer", values(Object.fromEntries(unseen))),
    ),
  );
}

export const batchLink = ({ batch_id, row }) =>
  batch_id &&
  el("span", `Row ${number(row.number)} of `, el("a", { href: `#/${batchPath(batch_id)}` }, batch_id));
