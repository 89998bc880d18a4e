// A run's work in order: its plan, then for each iteration the tool calls, replies and draft.

import { diff } from "../lib/diff.js";
import { el, sync } from "../lib/dom.js";
import { asText, clip, count, moment, PAST, words } from "../lib/format.js";
import { mark, prose } from "./widgets.js";
import { findingsList, readFindings } from "./findings.js";
import { evidenceList, reviewList, withSpans } from "./reviews.js";

const CALL_MARKS = {
  pending: "wait",
  done: "pass",
  error: "fail",
  refused: "fail",
  abandoned: "idle",
};

/** `show` takes the run, and says how many entries there are. */
export function historyPart() {
  let run;
  const list = el("div.stack");
  const showChanges = el("input", { type: "checkbox", checked: true, onchange: () => show(run) });
  const changesSwitch = el("label.check", showChanges, "Show changes");
  const node = el(
    "section.stack",
    { "aria-label": "How it got there" },
    el("div.subtitle", el("h2", "How it got there"), changesSwitch),
    list,
  );
  function show(now) {
    run = now;
    const entries = historyEntries(run, showChanges.checked);
    sync(list, entries);
    changesSwitch.hidden = run.drafts.length + Boolean(run.original) < 2 && run.composed.length < 2;
    return entries.length;
  }
  return { node, show };
}

function historyEntries(run, showChanges) {
  const entries = [run.plan && ["plan", run.plan, planCard]];
  const text = (kind, list, index, title, tags = []) => {
    const first = (kind === "draft" && run.original) || undefined;
    const before = showChanges ? (list[index - 1]?.text ?? first) : undefined;
    const rules = kind === "composed" || !run.composed.length ? run.rules : [];
    entries.push([
      `${kind} ${index}`,
      { ...list[index], before, title, tags, rules, planned: !!run.plan },
      textCard,
    ]);
  };
  for (let iteration = 1; iteration <= run.drafts.length + 1; iteration++) {
    run.tool_calls.forEach((call, index) => {
      // Whoever is asked about the next call needs what the earlier ones returned.
      const open = ["tool", "question"].includes(run.waiting?.kind) && call.result !== null;
      if (call.iteration === iteration)
        entries.push([`call ${index}`, { ...call, open }, callCard]);
    });
    run.replies.forEach(
      (reply, index) =>
        reply.iteration === iteration &&
        reply.kind !== "approval" &&
        entries.push([`reply ${index}`, reply, replyCard]),
    );
    const kept = run.iteration === iteration && run.drafts.length > 1 && run.reason !== null;
    const tags = [run.given_draft && iteration === 1 && "Your own draft", kept && "Kept"];
    if (run.drafts[iteration - 1])
      text("draft", run.drafts, iteration - 1, `Draft ${iteration}`, tags.filter(Boolean));
  }
  run.composed.forEach((_, index) =>
    text("composed", run.composed, index, index ? `Composed text ${index + 1}` : "Composed text"),
  );
  return entries.filter(Boolean);
}

function textCard({ text, before, edits, reviews, rules, title, tags, planned }) {
  const findings = planned && readFindings(text);
  const body = findings
    ? findingsList(findings, readFindings(before))
    : prose(text, before === undefined ? withSpans(text, reviews) : changes(before, text, reviews));
  return el(
    "article.card.draft",
    { "aria-label": title },
    el(
      "header",
      el("h3", title),
      edits && el("span", count(edits.length, "edit")),
      tags.map((tag) => el("span.pill.tone-busy", tag)),
    ),
    edits ? [editList(edits), el("details.whole", el("summary", "The whole text"), body)] : body,
    evidenceList(text, reviews),
    reviewList(reviews, rules),
  );
}

function editList(edits) {
  const item = ({ find, replace, field }) =>
    el("li.prose", { dir: "auto" }, field && el("code", field), changes(find, replace, []));
  return edits.length
    ? el("ul.edits", { "aria-label": "Edits" }, edits.map(item))
    : el("p.hint.edits", "It made no edit.");
}

function changes(before, after, reviews) {
  let next = 0;
  return diff(before, after).map(({ kind, text }) => {
    const offset = next;
    if (kind !== "del") next += [...text].length;
    if (kind === "same") return withSpans(text, reviews, offset);
    const kept = text.trimEnd();
    const marked = kept && kind === "ins" ? withSpans(kept, reviews, offset) : kept;
    const space = text.slice(kept.length);
    const sign =
      space.includes("\n") && el("span.break", { role: "img", "aria-label": "line break" });
    return [(marked || sign) && el(kind, marked, sign), kind === "ins" && space];
  });
}

const planCard = (plan) =>
  el(
    "article.card.draft",
    el("header", el("h3", "Plan")),
    plan.text && prose(plan.text),
    plan.subqueries.length > 0 &&
      el(
        "ol.subqueries",
        plan.subqueries.map((each) => el("li", each)),
      ),
  );

const callCard = (call) =>
  el(
    "details.card.call",
    { open: call.open },
    el(
      "summary",
      mark(CALL_MARKS[call.status]),
      el("code", el("b", call.name), " ", clip(asText(call.arguments), 200)),
      el("span.hint", words(call.status)),
    ),
    el("p.hint", "Arguments"),
    el("pre", JSON.stringify(call.arguments, null, 2)),
    call.result !== null && [el("p.hint", "Result"), el("pre", { tabindex: 0 }, call.result)],
  );

const replyCard = (reply) =>
  el(
    "article.card.draft",
    el(
      "header",
      el("h3", `${reply.kind === "tool" ? "Tool call" : "Question"} ${PAST[reply.action]}`),
      el("span.hint", reply.by && `by ${reply.by} · `, moment(reply.at)),
    ),
    reply.question && prose(reply.question),
    reply.text && el("blockquote", prose(reply.text)),
  );
