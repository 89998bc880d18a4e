// A wait that is over, with whatever was typed for it and never sent.

import { el } from "../lib/dom.js";
import { PAST } from "../lib/format.js";
import { field, mark } from "./widgets.js";
import { growingBox } from "./editor.js";

const NOT_SENT = "What you wrote was not sent";

/** Whether the reply that ended this wait is the one that was sent from here. */
export function wasSaved(run, { wait_id, sent }) {
  const reply = run?.replies.find((each) => each.wait_id === wait_id);
  return Boolean(reply && sent && Object.keys(sent).every((key) => reply[key] === sent[key]));
}

/** `run` is as it stands now, or null if it is gone. `link` leads to it. */
export function staleNotice(run, unsent, onDone, link) {
  const { wait_id, typed } = unsent.values;
  const other = run?.replies.find((each) => each.wait_id === wait_id);
  const why = other
    ? `It was already ${PAST[other.action]} by ${other.by || "someone else"}.`
    : "The run no longer waits for this reply.";
  const saved = wasSaved(run, unsent.values);
  // It can still be typed in, since the wait may end in the middle of a word.
  const box = ([name, text]) => {
    const oninput = ({ target }) => unsent.set({ typed: { ...typed, [name]: target.value } });
    const label = saved && text === other.text ? "What you wrote was saved" : NOT_SENT;
    return field(label, growingBox("textarea", text, { oninput }));
  };
  const onclick = () => {
    unsent.clear();
    onDone();
  };
  return el(
    "section.card.lead.tone-stop",
    { "aria-label": "Review", tabindex: -1 },
    el(
      "header",
      { role: "alert" },
      mark("stop"),
      el("div", el("h2", saved ? "Your reply was saved" : "This review is stale"), " ", el("span", why)),
    ),
    el(
      "div.reply",
      Object.entries(typed).map(box),
      el("div.row", el("button.button", { onclick }, "Carry on"), link),
    ),
  );
}
