// One wait, and a person's reply to it. The panel is bound to its wait_id for life.

import { get, post, runPath } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { capital, PAST, WAITS } from "../lib/format.js";
import { keyHint, shortcutSwitch, submitOnCtrlEnter } from "../lib/keys.js";
import { field, mark, prose, toast } from "./widgets.js";
import { refreshFleet } from "./fleet.js";
import { reviewList, withSpans } from "./reviews.js";

const NAME = "redraft.name";
const SETTLE_MS = 350; // so that a double press cannot also approve the text that comes next

const FORMS = {
  edit: {
    key: "E",
    button: "Edit",
    action: "approve",
    label: "Your edit",
    submit: "Approve the edit",
    hint: "It must pass the checks.",
  },
  revise: {
    key: "S",
    button: "Send back",
    action: "revise",
    label: "What should change?",
    submit: "Send it back",
  },
  reject: {
    key: "R",
    button: "Reject",
    action: "reject",
    label: "Why? (optional)",
    submit: "Reject it",
    hint: "This ends the run for good.",
  },
  answer: {
    key: "A",
    button: "Answer",
    action: "answer",
    label: "Your answer",
    submit: "Send the answer",
  },
};
const OFFERED = {
  approval: ["edit", "revise", "reject"],
  tool: ["revise", "reject"],
  question: ["answer", "reject"],
};

/** `onDone` is called once the reply has counted, or a stale panel is dismissed. */
export function replyPanel(run, onDone) {
  const { wait_id, kind, text } = run.waiting;
  const reviews = (kind === "approval" && run.drafts[run.iteration - 1]?.reviews) || [];
  const failsCheck = reviews.some(
    (review) => review.kind === "check" && !review.passed && !review.estimate,
  );
  const atCap = kind === "approval" && run.iterations >= run.max_iterations;
  const typed = { edit: text };
  let state = "open"; // then "sending", and "done" or "stale"

  const by = el("input", {
    maxlength: 200,
    autocomplete: "name",
    value: localStorage.getItem(NAME),
    oninput: () => localStorage.setItem(NAME, by.value),
  });
  const error = el("p.error", { role: "alert" });
  const choice = (spec, label, key, disabled, onclick) =>
    el(spec, { type: "button", "aria-keyshortcuts": key, disabled, onclick }, label, keyHint(key));
  const choices = el(
    "div.row",
    kind !== "question" &&
      choice("button.button.primary", "Approve", "A", failsCheck, () => reply("approve")),
    OFFERED[kind].map((name) =>
      choice(
        name === "answer" ? "button.button.primary" : "button.button",
        FORMS[name].button,
        FORMS[name].key,
        name === "revise" && atCap,
        () => openForm(name),
      ),
    ),
  );
  const controls = el("fieldset.controls", { disabled: true }, choices);
  const node = el(
    "section.card.lead.tone-wait",
    { "aria-label": "Review", tabindex: -1 },
    el(
      "header",
      mark("wait"),
      el(
        "div",
        el("h2", WAITS[kind]),
        " ",
        kind === "approval" &&
          run.iteration &&
          el("span", `Draft ${run.iteration} of at most ${run.max_iterations}`),
      ),
    ),
    kind === "tool" ? el("pre", text) : prose(text, withSpans(text, reviews)),
    reviewList(reviews),
    el(
      "div.reply",
      failsCheck && el("p.hint", "It fails a check, so it cannot be approved as it is."),
      atCap && el("p.hint", "No drafts are left, so it cannot be sent back."),
      controls,
      error,
      el("div.signature", field("Your name", by), shortcutSwitch()),
    ),
  );
  setTimeout(() => (controls.disabled = false), SETTLE_MS);

  function openForm(name) {
    const { action, label, submit, hint } = FORMS[name];
    const box = el(
      name === "edit" ? "textarea.prose" : "textarea",
      {
        dir: "auto",
        rows: name === "edit" ? 6 : 3,
        required: name !== "reject",
        oninput: () => (typed[name] = box.value),
      },
      typed[name],
    );
    const close = () => {
      error.textContent = "";
      controls.replaceChildren(choices);
      node.focus({ preventScroll: true });
    };
    const onsubmit = (event) => {
      event.preventDefault();
      const unchanged = name === "edit" && box.value === text;
      reply(action, unchanged ? null : box.value || null);
    };
    const onkeydown = (event) => (event.key === "Escape" ? close() : submitOnCtrlEnter(event));
    error.textContent = "";
    controls.replaceChildren(
      el(
        "form.stack",
        { onsubmit, onkeydown },
        field(label, box, hint),
        el(
          "div.row",
          el(
            `button.button.${name === "reject" ? "danger" : "primary"}`,
            { type: "submit" },
            submit,
            keyHint("Ctrl ↵"),
          ),
          el("button.button", { type: "button", onclick: close }, "Back", keyHint("Esc")),
        ),
      ),
    );
    box.focus();
    box.setSelectionRange(box.value.length, box.value.length);
  }

  async function reply(action, text = null) {
    if (state !== "open") return;
    state = "sending";
    error.textContent = "";
    try {
      await post(`${runPath(run.run_id)}/reply`, {
        wait_id,
        action,
        text,
        by: by.value.trim() || null,
      });
    } catch (refusal) {
      state = "open";
      if (refusal.status === 409 || refusal.status === 404)
        goStale(await get(runPath(run.run_id)).catch(() => null));
      else error.textContent = capital(refusal.message.replace(/^text: /, ""));
      return;
    }
    state = "done";
    toast(`${capital(PAST[action])}.`);
    refreshFleet();
    onDone();
  }

  function goStale(now) {
    if (state !== "open") return;
    state = "stale";
    const other = now?.replies.find((each) => each.wait_id === wait_id);
    const why = other
      ? `It was already ${PAST[other.action]} by ${other.by || "someone else"}.`
      : "The run no longer waits for this reply.";
    const unsent = Object.values(typed).filter((each) => each && each !== text);
    const hadFocus = node.contains(document.activeElement);
    node.classList.replace("tone-wait", "tone-stop");
    node.replaceChildren(
      el(
        "header",
        { role: "alert" },
        mark("stop"),
        el("div", el("h2", "This review is stale"), " ", el("span", why)),
      ),
      el(
        "div.reply",
        unsent.map((each) =>
          field("What you wrote was not sent", el("textarea", { readonly: true, rows: 3 }, each)),
        ),
        el("div.row", el("button.button", { onclick: onDone }, "Carry on")),
      ),
    );
    if (hadFocus) (node.querySelector("textarea") ?? node).focus({ preventScroll: true });
  }

  return {
    node,
    waitId: wait_id,
    /** Whether the run, as just read, is still in this wait. If not, the panel says so. */
    check(now) {
      const current = now?.status === "waiting" && now.waiting.wait_id === wait_id;
      if (!current) goStale(now);
      return current;
    },
  };
}
