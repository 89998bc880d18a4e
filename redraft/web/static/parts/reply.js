// One wait, and a person's reply to it. The panel is bound to its wait_id for life.

import { findRun, post, runPath } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { asText, capital, PAST, plain, WAITS } from "../lib/format.js";
import { isGroup, readFields } from "../lib/json.js";
import { shortcutSwitch } from "../lib/keys.js";
import { unsentFor } from "../lib/memory.js";
import { field, mark, prose, toast } from "./widgets.js";
import { fieldNamedIn } from "./editor.js";
import { refreshFleet } from "./fleet.js";
import { replyControls } from "./reply-controls.js";
import { evidenceList, reviewList, withSpans } from "./reviews.js";
import { staleNotice, wasSaved } from "./stale.js";

const NAME = "redraft.name";
const REWRITES = {
  unmet: "If you send it back and the rewrite passes, that is approved without coming back to you.",
  passed: "If you send it back, the rewrite comes back to you only if it passes.",
};

const BEING_CHECKED = "Your edit is being checked. If it fails, it comes back for review.";

/** `onDone` is called once the reply has counted, or a stale panel is dismissed. */
export function replyPanel(run, endings, onDone) {
  const { wait_id, kind, text, edit, refused } = run.waiting;
  const reviews = (kind === "approval" && reviewsOf(run)) || [];
  const noRewrite = kind === "approval" && run.briefing?.why_no_rewrite;
  const failsCheck = reviews.some(
    (review) => review.kind === "check" && !review.passed && !review.estimate,
  );
  const unsent = unsentFor(run);
  let state = "open"; // then "sending", and "done" or "stale"

  const by = el("input", {
    maxlength: 200,
    autocomplete: "name",
    value: localStorage.getItem(NAME),
    oninput: () => localStorage.setItem(NAME, by.value),
  });
  const error = el("p.error", { role: "alert" });
  const hints = [
    failsCheck && "It fails a check, so it cannot be approved as it is.",
    noRewrite && `It cannot be sent back: ${plain(noRewrite)}.`,
    kind === "approval" && !noRewrite && REWRITES[run.briefing?.rewrite_waits],
  ];
  const controls = replyControls(run.waiting, unsent, {
    barred: { approve: failsCheck, revise: Boolean(noRewrite) },
    send,
    onSwitch() {
      refuse("");
      focus();
    },
  });
  const verdicts = reviewList(reviews, run.composed.length ? [] : run.rules);
  const node = el(
    "div",
    el(
      "section.card.lead.tone-wait",
      { "aria-label": "Review", tabindex: -1 },
      heading(run, endings),
      lastSendBack(run),
      kind === "tool" ? el("pre", text) : shownText(text, reviews),
      edit && el("p.error", { role: "alert" }, `This edit was not taken. ${capital(refused)}`),
      edit && el("pre", edit),
      evidenceList(text, reviews),
      verdicts,
      el(
        "div.reply",
        hints.filter(Boolean).map((hint) => el("p.hint", hint)),
        controls,
        error,
        el("div.signature", field("Your name", by), shortcutSwitch()),
      ),
    ),
  );
  const focus = () => node.firstChild.focus({ preventScroll: true });

  /** Say why a reply was refused, beside the field at fault if it names one. "" clears it. */
  function refuse(why, isEdit = false) {
    error.textContent = why;
    (fieldNamedIn(why, controls) ?? controls).after(error);
    if (verdicts) verdicts.hidden = isEdit; // they are about the text before the edit
    if (why) error.scrollIntoView({ block: "center" });
  }

  async function send(action, text) {
    if (state !== "open") return;
    state = "sending";
    refuse("");
    const sent = { action, text, by: document.body.dataset.name ?? (by.value.trim() || null) };
    // Kept, so that if the answer is lost the reply can be told from someone else's.
    if (text) unsent.set({ sent });
    else if (sent.by) unsent.values.sent = sent;
    try {
      const { status } = await post(`${runPath(run.run_id)}/reply`, { wait_id, ...sent });
      done(action, kind === "approval" && action === "approve" && status === "running");
    } catch (refusal) {
      const now = await findRun(run.run_id).catch(() => run);
      state = "open";
      const why = capital(plain(refusal.message.replace(/^text: /, "")));
      if (check(now)) refuse(why, action === "approve" && text !== null);
    }
  }

  function done(action, isBeingChecked = false) {
    state = "done";
    unsent.clear();
    toast(isBeingChecked ? BEING_CHECKED : `${capital(PAST[action])}.`);
    refreshFleet();
    onDone();
  }

  /** Whether the run, as just read, is still in this wait. If not, the panel says so. */
  function check(now) {
    const current = now?.status === "waiting" && now.waiting.wait_id === wait_id;
    if (current || state !== "open") return current;
    if (wasSaved(now, unsent.values)) {
      state = "done";
      queueMicrotask(() => done(unsent.values.sent.action)); // the caller may be drawing
    } else goStale(now);
    return false;
  }

  function goStale(now) {
    state = "stale";
    const typing = node.contains(document.activeElement) && document.activeElement;
    node.replaceChildren(staleNotice(now, unsent, onDone));
    if (!typing) return;
    const box = [...node.querySelectorAll("textarea")].find((each) => each.value === typing.value);
    // One field of a JSON edit has no box of its own here, so it comes along.
    const kept = !box && typing.closest(".fields .field");
    if (kept) node.querySelector(".reply").prepend(kept);
    box?.setSelectionRange(typing.selectionStart, typing.selectionEnd);
    (box ?? (kept ? typing : node.firstChild)).focus({ preventScroll: true });
  }

  return { node, focus, waitId: wait_id, check };
}

/** A composed text has its own. Those of the draft beneath it still count, but mark no words. */
function reviewsOf({ drafts, iteration, composed }) {
  const reviews = drafts[iteration - 1]?.reviews ?? [];
  if (!composed.length) return reviews;
  return [...reviews.map((review) => ({ ...review, spans: [] })), ...composed.at(-1).reviews];
}

/** JSON is shown by field, unless words are at fault: their places are in the text as written. */
function shownText(text, reviews) {
  const data = !reviews.some((review) => review.spans.length) && readFields(text);
  return data ? el("div.data", shownValue(data)) : prose(text, withSpans(text, reviews));
}

function shownValue(value) {
  if (!isGroup(value) || !Object.keys(value).length) return prose(asText(value));
  const item = (each) => el("li", shownValue(each));
  const pair = ([name, each]) => el("div", el("dt", name), el("dd", shownValue(each)));
  return Array.isArray(value)
    ? el("ul", value.map(item))
    : el("dl", Object.entries(value).map(pair));
}

function heading({ waiting, iteration, briefing, max_iterations }, endings) {
  const most = briefing?.most_drafts ?? max_iterations;
  const cause = endings[briefing?.cause];
  return el(
    "header",
    mark("wait"),
    el(
      "div",
      el("h2", WAITS[waiting.kind]),
      " ",
      waiting.kind === "approval" &&
        iteration &&
        el("span", `Draft ${iteration} of at most ${most}`),
      cause && cause.status !== "success" && el("p.detail", cause.meaning),
      briefing?.why_in_words && el("p.detail", briefing.why_in_words),
    ),
  );
}

function lastSendBack({ replies, waiting }) {
  const reply = replies.findLast((each) => each.action === "revise" && each.kind === waiting.kind);
  const what = waiting.kind === "tool" ? "an earlier call" : `draft ${reply?.iteration}`;
  return (
    reply &&
    el(
      "blockquote",
      el("p.hint", `${reply.by || "A person"} sent back ${what}:`),
      el("p.feedback", { dir: "auto" }, reply.text),
    )
  );
}
