// A run's events as a list of steps, each with how it went and how long it took.

import { el } from "../lib/dom.js";
import { capital, count, duration, PAST, words } from "../lib/format.js";
import { mark } from "./widgets.js";

const WRITING = ["draft", "refine"];
const VERIFYING = "Slow checks";
const GROUNDING = "Hold it to its source";

const callsModel = ({ step }) => step !== "verify" && step !== "act";

export function nameOf({ step, critic, tool }, iteration, givenDraft) {
  if (WRITING.includes(step) && givenDraft && iteration === 1) return "Check your own draft";
  if (WRITING.includes(step)) return `Write draft ${iteration}`;
  if (step === "critique") return `${capital(critic)} reads draft ${iteration}`;
  if (step === "verify") return VERIFYING;
  if (step === "ground") return GROUNDING;
  return step === "act" ? `Call ${tool}` : words(step);
}

function checked(reviews) {
  const failed = reviews.filter((review) => !review.passed);
  if (failed.some((review) => review.kind === "repeat")) return ["fail", "a repeat"];
  return failed.length ? ["fail", `fails ${count(failed.length, "check")}`] : ["pass"];
}

/** The step that an event ends, then its mark and a note. */
function outcomeOf({ type, data }) {
  switch (type) {
    case "step.failed":
      return [data, "stop", data.cause + (data.retry ? " (tried again)" : "")];
    case "plan.made":
      return [{ step: "plan" }, "pass"];
    case "draft.made":
      return [
        { step: "draft" },
        ...(data.repeat_of ? ["fail", `repeats draft ${data.repeat_of}`] : checked(data.reviews)),
      ];
    case "text.reviewed":
    case "draft.reviewed":
      if (data.review.kind !== "critic") return [{ step: "verify" }, ...checked([data.review])];
      return [
        { step: "critique", critic: data.review.source },
        data.review.passed ? "pass" : "fail",
        `scores ${data.review.score}`,
      ];
    case "tools.proposed":
      return [{ step: "draft" }, "pass", `asks for ${data.names.join(", ")}`];
    case "tool.called":
      return data.status === "done"
        ? [{ step: "act", tool: data.name }, "pass"]
        : [{ step: "act", tool: data.name }, "fail", data.status];
    case "text.composed":
      return [{ step: "compose" }, ...checked(data.reviews)];
    case "run.replied":
      return [
        { step: "wait_for_a_person" },
        ["approve", "answer"].includes(data.action) ? "pass" : "fail",
        PAST[data.action] + (data.by ? ` by ${data.by}` : ""),
      ];
  }
}

/** [{ name, mark, note, time }], with no time while it is under way. */
export function stepsOf(events, givenDraft) {
  const steps = [];
  const open = new Map();
  const begin = (name, kind, at) => {
    if (!open.has(name)) open.set(name, steps[steps.push({ name, mark: kind, at }) - 1]);
    return open.get(name);
  };
  const end = (step, at, kind, note) => {
    Object.assign(step, { mark: kind, note, time: duration(step.at, at) });
    open.delete(step.name);
  };
  for (const event of events) {
    const { type, data, iteration, at } = event;
    const name = (step) => nameOf(step, iteration, givenDraft);
    if (type === "step.started") begin(name(data), "busy", at);
    else if (type === "run.waiting") begin(name({ step: "wait_for_a_person" }), "wait", at);
    else if (type === "run.ended")
      for (const step of open.values()) end(step, at, "idle", "not finished");
    else if (data.review && open.has(GROUNDING))
      end(open.get(GROUNDING), at, ...checked([data.review]));
    else if (data.review && data.review.kind !== "critic" && !open.has(VERIFYING)) {
      // One step gives a review for each slow check, and any of them can fail it.
      if (!data.review.passed) Object.assign(steps.at(-1), { mark: "fail", note: "fails a check" });
    } else {
      const [step, ...outcome] = outcomeOf(event) ?? [];
      if (step) end(begin(name(step), "busy", at), at, ...outcome);
    }
  }
  return steps;
}

/** Why the latest model call failed, if that was the provider's doing and it will be retried. */
export function failingCause(events) {
  const { type, data } = events.findLast((event) => event.type !== "step.started") ?? {};
  const retried = type === "step.failed" && data.retry && data.kind === "transient";
  return retried && callsModel(data) ? data.cause : null;
}

/** Attempts that the provider turned away are given back, so `model_calls` leaves them out. */
export function callsTurnedAway(events, { usage, given_draft }) {
  const started = events.filter(({ type, data }) => type === "step.started" && callsModel(data));
  return Math.max(0, started.length - given_draft - usage.model_calls);
}

const SAID = {
  pass: "Done",
  fail: "Not passed",
  stop: "Failed",
  busy: "Under way",
  wait: "Waiting",
  idle: "Dropped",
};

export const stepItem = (step) =>
  el(
    "li",
    mark(step.mark, SAID[step.mark]),
    el("div", step.name, step.note && el("span.hint", step.note)),
    el("span.hint", step.time),
  );
