// A run's work in order: its plan, then for each iteration the tool calls, replies and draft.

import { diff } from "../lib/diff.js";
import { el } from "../lib/dom.js";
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

/** Entries for `sync`. */
export function historyEntries(run, showChanges) {
  const entries = [run.plan && ["plan", run.plan, planCard]];
  const text = (kind, list, index, title, tag) => {
    const before = showChanges ? list[index - 1]?.text : undefined;
    entries.push([
      `${kind} ${index}`,
      { ...list[index], before, title, tag, planned: !!run.plan },
      textCard,
    ]);
  };
  for (let iteration = 1; iteration <= run.drafts.length + 1; iteration++) {
    run.tool_calls.forEach(
      (call, index) =>
        call.iteration === iteration && entries.push([`call ${index}`, call, callCard]),
    );
    run.replies.forEach(
      (reply, index) =>
        reply.iteration === iteration &&
        reply.kind !== "approval" &&
        entries.push([`reply ${index}`, reply, replyCard]),
    );
    const kept = run.iteration === iteration && run.drafts.length > 1 && run.reason !== null;
    if (run.drafts[iteration - 1])
      text("draft", run.drafts, iteration - 1, `Draft ${iteration}`, kept && "Kept");
  }
  run.composed.forEach((_, index) =>
    text("composed", run.composed, index, index ? `Composed text ${index + 1}` : "Composed text"),
  );
  return entries.filter(Boolean);
}

function textCard({ text, before, reviews, title, tag, planned }) {
  const findings = planned && readFindings(text);
  // Words at fault matter more than what changed, and the two kinds of mark would clash.
  const plain = before === undefined || reviews.some((review) => review.spans.length);
  const body = findings
    ? findingsList(findings, readFindings(before))
    : prose(text, plain ? withSpans(text, reviews) : changes(before, text));
  return el(
    "article.card.draft",
    { "aria-label": title },
    el("header", el("h3", title), tag && el("span.pill.tone-busy", tag)),
    body,
    reviewList(reviews),
  );
}

function changes(before, after) {
  return diff(before, after).map(({ kind, text }) => {
    if (kind === "same") return text;
    const marked = text.trimEnd();
    return [el(kind, marked), kind === "ins" && text.slice(marked.length)];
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
