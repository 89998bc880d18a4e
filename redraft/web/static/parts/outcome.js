// Where a run stands, or why it stopped, and its text.

import { el } from "../lib/dom.js";
import { capital, count, listed, plain, stateOf, words } from "../lib/format.js";
import { actionButton, mark, markOf, prose, toast } from "./widgets.js";

const DELAYS = {
  worker: "Waiting for a worker.",
  rate_limit: "Waiting for the rate limit.",
  outage: "Waiting for the provider.",
  batch: "Waiting for its batch.",
};
const ADVICE = {
  credentials: "Ask whoever runs the workers to give them a valid key, then run it again.",
  quota: "Run it again once the quota has been reset or raised.",
  retries_exhausted: "If the provider was down, run it again once it is back.",
};
const PATIENCE = {
  interactive: "for two minutes at most",
  batch: "for an hour, unless the workers are set otherwise",
};

/** An entry for `sync`. `doing` names the steps under way, and `failing` is as `failingCause`. */
export function outcomeEntry(run, endings, doing, failing) {
  const { status, reason, error, output, unmet } = run;
  // The server names no delay during each retry, so by its word alone the message would flicker.
  const failed = failing && { cause: "outage", detail: failing };
  const delayed = (run.delayed?.cause ?? "outage") === "outage" && failed ? failed : run.delayed;
  const trouble = reason ? error : delayed?.detail;
  const waitsItOut =
    delayed?.cause === "outage" &&
    `You need do nothing: it keeps trying ${PATIENCE[run.priority]}, and then gives up.`;
  const data = {
    status,
    state: stateOf(run),
    advice: reason ? ADVICE[reason] : waitsItOut,
    output,
    unmet: reason ? unmet : [],
    why: reason
      ? (decision(run) ?? endings[reason]?.meaning ?? words(reason))
      : underWay(status, delayed, doing),
    detail: reason === "rejected" ? run.replies.at(-1)?.text : trouble && capital(plain(trouble)),
    question: reason === "input_needed" && run.waiting?.text,
    caption: caption(run),
  };
  return ["outcome", data, draw];
}

function underWay(status, delayed, doing) {
  if (delayed) return DELAYS[delayed.cause];
  if (doing.length) return `Now: ${doing.join(", ")}`;
  return status === "queued" ? "Starting." : "Waiting for its next step.";
}

/** Who approved or rejected it, if anyone did. */
function decision({ reason, approved_by, replies, drafts, iteration, composed }) {
  const reply = replies.at(-1);
  const person = reply?.by || "a person";
  if (reason === "rejected") return `Rejected by ${person}.`;
  if (!approved_by) return null;
  if (approved_by === "person") return `Approved by ${person}${reply.text ? ", with an edit" : ""}.`;
  const reviews = [drafts[iteration - 1], composed.at(-1)].flatMap((text) => text?.reviews ?? []);
  const critics = reviews
    .filter((each) => each.kind === "critic")
    .map((each) => `“${each.source}”`);
  const judges = [
    reviews.some((each) => each.kind === "check") && "the checks",
    critics.length > 0 && `the critic${critics.length > 1 ? "s" : ""} ${listed(critics)}`,
  ].filter(Boolean);
  return judges.length ? `Approved by ${listed(judges)}, not by a person.` : null;
}

function caption(run) {
  const name = run.status === "success" ? "Final text" : run.reason ? "Best text" : "Best so far";
  const own = run.given_draft && run.iteration === 1;
  const from = own
    ? "your own draft"
    : run.iteration && `draft ${run.iteration} of ${run.iterations}`;
  return [name, from, run.words && count(run.words, "word")].filter(Boolean).join(" · ");
}

function draw({ status, state, why, detail, advice, question, output, unmet, caption }) {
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
      el(
        "div",
        el("h2", state),
        " ",
        el("span", why),
        detail && el("p.detail", detail),
        advice && el("p", advice),
      ),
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
