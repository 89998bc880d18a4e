// A run's work in order: its plan, then for each iteration the tool calls, replies and draft.

import { diff } from "../lib/diff.js";
import { el, sync } from "../lib/dom.js";
import { asText, clip, moment, PAST, words } from "../lib/format.js";
import { mark, prose } from "./widgets.js";
import { findingsList, readFindings } from "./findings.js";
import { reviewList, withSpans } from "./reviews.js";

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
    changesSwitch.hidden = run.drafts.length < 2 && run.composed.length < 2;
    return entries.length;
  }
  return { node, show };
}

function historyEntries(run, showChanges) {
  const entries = [run.plan && ["plan", run.plan, planCard]];
  const text = (kind, list, index, title, tags = []) => {
    const before = showChanges ? list[index - 1]?.text : undefined;
    entries.push([
      `${kind} ${index}`,
      { ...list[index], before, title, tags, planned: !!run.plan },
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

function textCard({ text, before, reviews, title, tags, planned }) {
  const findings = planned && readFindings(text);
  // Words at fault matter more than what changed, and the two kinds of mark would clash.
  const plain = before === undefined || reviews.some((review) => review.spans.length);
  const body = findings
    ? findingsList(findings, readFindings(before))
    : prose(text, plain ? withSpans(text, reviews) : changes(before, text));
  return el(
    "article.card.draft",
    { "aria-label": title },
    el(
      "header",
      el("h3", title),
      tags.map((tag) => el("span.pill.tone-busy", tag)),
    ),
    body,
    reviewList(reviews),
  );
}

function changes(before, after) {
  return diff(before, after).map(({ kind, text }) => {
    if (kind === "same") return text;
    const marked = text.trimEnd();
    const space = text.slice(marked.length);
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
