// Going on with a batch that is paused or has stopped, and running its failed rows again.

import { post } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { amount, requestForm } from "../lib/form.js";
import { field, toast } from "./widgets.js";

const FAILED = ["budget_exceeded", "stalled", "blocked", "denied", "failed", "cancelled"];

/** `entry(batch)` is for `sync`. The form is made once, so that what is typed in it stays. */
export function resumeForm(path, refresh) {
  const limit = el("input", { name: "max_cost_usd", type: "number", min: 0, step: "any" });
  const resume = el("button.button.primary", { type: "submit" }, "Resume");
  const retry = el("button.button", { type: "submit" }, "Retry failed rows");
  const error = el("p.error", { role: "alert" });

  async function send(button) {
    const asked = { retry_failed: button === retry, max_cost_usd: amount(limit) };
    const batch = await post(`${path}/resume`, asked);
    if (batch.stopped === "cost") throw new Error("That much is spent already. Raise the limit.");
    if (batch.done) toast("No row is left to run. A rejection, or a person's own text, stands.");
    await refresh();
  }

  const cost = field("Most cost (USD)", limit, "For the whole batch.");
  const buttons = el("div.row", resume, retry);
  const form = requestForm(send, error, el("div.grid.tight", cost), error, buttons);
  form.classList.replace("card", "for-services");
  return {
    entry({ stopped, unsubmitted, counts, max_cost_usd }) {
      resume.hidden = !(stopped || unsubmitted);
      retry.hidden = !FAILED.some((status) => counts[status]);
      limit.placeholder = max_cost_usd ?? "No limit";
      return !(resume.hidden && retry.hidden) && ["resume", 0, () => form];
    },
  };
}
