// A wait that is over, with whatever was typed for it and never sent.

import { el } from "../lib/dom.js";
import { PAST } from "../lib/format.js";
import { field, mark } from "./widgets.js";
import { growingBox } from "./editor.js";

/** `run` is as it stands now, or null if it is gone. */
export function staleNotice(run, unsent, onDone) {
  const { wait_id, typed } = unsent.values;
  const other = run?.replies.find((each) => each.wait_id === wait_id);
  const why = other
    ? `It was already ${PAST[other.action]} by ${other.by || "someone else"}.`
    : "The run no longer waits for this reply.";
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
      el("div", el("h2", "This review is stale"), " ", el("span", why)),
    ),
    el(
      "div.reply",
      Object.values(typed).map((each) =>
        field("What you wrote was not sent", growingBox("textarea", each, { readonly: true })),
      ),
      el("div.row", el("button.button", { onclick }, "Carry on")),
    ),
  );
}
