// A research draft: facts by subquery, with those that this pass added marked.

import { el } from "../lib/dom.js";

/** Null unless the text is findings. */
export function readFindings(text) {
  try {
    const { subqueries, findings } = JSON.parse(text);
    const fields = findings.flatMap((each) => [
      each.subquery,
      each.claim,
      each.source,
      each.quotation,
    ]);
    return [...subqueries.values(), ...fields].every((value) => typeof value === "string")
      ? { subqueries, findings }
      : null;
  } catch {
    return null;
  }
}

export function findingsList({ subqueries, findings }, before) {
  const known = new Set(before?.findings.map((finding) => finding.claim));
  const item = ({ claim, quotation, source }) =>
    el(
      "li",
      el(before && !known.has(claim) ? "ins" : "span", claim),
      el("p.hint", el("q", quotation), " ", source),
    );
  const topics = new Set([...subqueries, ...findings.map((finding) => finding.subquery)]);
  return el(
    "div.findings",
    [...topics].map((topic) => {
      const found = findings.filter((finding) => finding.subquery === topic);
      return [
        el("h4", topic),
        found.length ? el("ul", found.map(item)) : el("p.hint", "Nothing found."),
      ];
    }),
  );
}
