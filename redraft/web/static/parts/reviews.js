// What the checks, the critics and people said of one text.

import { el } from "../lib/dom.js";
import { capital, count, words } from "../lib/format.js";
import { mark } from "./widgets.js";

const verdict = (review) =>
  mark(review.passed ? "pass" : "fail", review.passed ? "Passed" : "Not passed");

/**
 * The text, with the words that its reviews object to marked. Spans count code points. If it is
 * only a part of what was reviewed, `offset` says where it starts.
 */
export function withSpans(text, reviews, offset = 0) {
  const spans = reviews
    .flatMap((review) => review.spans)
    .map(({ start, end }) => ({ start: start - offset, end: end - offset }))
    .sort((a, b) => a.start - b.start);
  if (!spans.length) return text;
  const points = [...text];
  const parts = [];
  let at = 0;
  for (const { start, end } of spans) {
    if (end <= at || Math.max(at, start) >= points.length) continue;
    const from = Math.max(at, start);
    parts.push(points.slice(at, from).join(""), el("mark", points.slice(from, end).join("")));
    at = end;
  }
  return [...parts, points.slice(at).join("")];
}

/** `rules` are the run's, if these reviews are of its final text. */
export function reviewList(reviews, rules = []) {
  const quiet = reviews.filter((review) => review.kind === "check" && review.passed);
  const rest = reviews.filter((review) => !quiet.includes(review));
  if (!reviews.length) return null;
  return el(
    "ul.reviews",
    quiet.length > 0 &&
      passedChecks(
        quiet,
        rest.some((review) => review.kind === "check"),
        rules,
      ),
    rest.map(reviewItem),
  );
}

/** Each sentence that `grounded` found supported, beside the source's words behind it. */
export function evidenceList(text, reviews) {
  const evidence = reviews.flatMap((review) => review.evidence ?? []);
  if (!evidence.length) return null;
  const points = [...text];
  const pair = ({ span, quotes }) => [
    el("dt", { dir: "auto" }, span ? points.slice(span.start, span.end).join("") : "A value"),
    el(
      "dd",
      quotes.map((quote) => el("q", { dir: "auto" }, quote)),
    ),
  ];
  return el(
    "details.whole.evidence",
    el("summary", `The source's words behind ${count(evidence.length, "sentence")}`),
    el("dl", evidence.map(pair)),
  );
}

function passedChecks(checks, othersFailed, rules) {
  const rule = ({ check, source }) => el("li", { dir: "auto" }, rules[check] ?? words(source));
  return el(
    "li",
    verdict(checks[0]),
    el("div", el("b", othersFailed ? "Passed" : "Checks passed"), el("ul.names", checks.map(rule))),
  );
}

function reviewItem(review) {
  const name = review.kind === "check" ? `${words(review.source)} check` : capital(review.source);
  return el(
    "li",
    review.kind === "note" ? mark("idle") : verdict(review),
    el(
      "div",
      el("b", name),
      review.score !== null &&
        el("span.score", el("strong", review.score), `/10 · bar ${review.bar}`),
      el("span.feedback", { dir: "auto" }, review.feedback),
      review.kind === "critic" &&
        review.unmet.length > 0 &&
        el(
          "ul.unmet",
          review.unmet.map((criterion) => el("li", `Unmet: ${criterion}`)),
        ),
    ),
  );
}
