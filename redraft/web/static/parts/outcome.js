// Where a run stands, or why it stopped, and its text.

import { el } from "../lib/dom.js";
import { capital, count, PAST, words } from "../lib/format.js";
import { actionButton, mark, markOf, prose, toast } from "./widgets.js";

const DELAYS = {
  worker: "Waiting for a worker.",
  rate_limit: "Waiting for the rate limit.",
  outage: "Waiting for the provider.",
  batch: "Waiting for its batch.",
};

/** An entry for `sync`. `doing` names the steps under way. */
export function outcomeEntry(run, endings, doing) {
  const { status, reason, error, output, unmet } = run;
  const reply = run.replies.at(-1);
  const decided = (reason === "approved" && reply?.kind === "approval") || reason === "rejected";
  const trouble = error ?? run.delayed?.detail;
  const data = {
    status,
    output,
    unmet: reason ? unmet : [],
    why: reason ? (endings[reason]?.meaning ?? words(reason)) : underWay(run, doing),
    detail: decided ? decision(reply) : trouble && capital(trouble),
    question: reason === "input_needed" && run.waiting?.text,
    caption: caption(run),
  };
  return ["outcome", data, draw];
}

function underWay({ status, delayed }, doing) {
  if (delayed) return DELAYS[delayed.cause];
  if (doing.length) return `Now: ${doing.join(", ")}`;
  return status === "queued" ? "Starting." : "Waiting for its next step.";
}

function decision({ action, by, text }) {
  const said = `${capital(PAST[action])} by ${by || "a person"}`;
  if (!text) return `${said}.`;
  return action === "approve" ? `${said}, with an edit.` : `${said}: ${text}`;
}

function caption(run) {
  const name = run.status === "success" ? "Final text" : run.reason ? "Best text" : "Best so far";
  const from = run.iteration && `draft ${run.iteration} of ${run.iterations}`;
  const length = run.output && count(run.output.trim().split(/\s+/).length, "word");
  return [name, from, length].filter(Boolean).join(" · ");
}

function draw({ status, why, detail, question, output, unmet, caption }) {
  const text = output !== null && prose(output);
  const copy = async () => {
    // The clipboard's own interface exists only over HTTPS and on localhost.
    if (navigator.clipboard) await navigator.clipboard.writeText(output);
    else {
      getSelection().selectAllChildren(text);
      document.execCommand("copy");
    }
    toast("Copied.");
  };
  return el(
    `section.card.lead.tone-${markOf(status)}`,
    { "aria-label": "Outcome" },
    el(
      "header",
      mark(markOf(status)),
      el("div", el("h2", words(status)), " ", el("span", why), detail && el("p.detail", detail)),
    ),
    question && prose(question),
    text && [
      text,
      el(
        "div.caption",
        el("span.hint", caption),
        actionButton("button.button.small", "Copy", copy),
      ),
    ],
    unmet.length > 0 &&
      el(
        "div.shortfall",
        el("h3", "Still unmet"),
        el(
          "ul",
          unmet.map((each) => el("li", each)),
        ),
      ),
  );
}
