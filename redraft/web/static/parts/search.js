// The box that finds runs by their words and metadata.

import { withQuery } from "../lib/api.js";
import { el } from "../lib/dom.js";

// A key holds no slash or question mark, so a link with a query is words.
const PAIR = /(?<!\S)([^\s="/?]+)=(?:"([^"]*)"|(\S+))/g;

/** `kettle client="Acme Ltd"` as the API's parameters. */
export function searchTerms(typed) {
  const pairs = [...typed.matchAll(PAIR)];
  return {
    q: typed.replace(PAIR, "").trim(),
    ...Object.fromEntries(
      pairs.map(([, key, quoted, bare]) => [`metadata.${key}`, quoted ?? bare]),
    ),
  };
}

/** `again` is called when the same search is made a second time. */
export function searchForm(query, again) {
  const box = el("input", {
    type: "search",
    dir: "auto",
    value: query.get("search"),
    placeholder: "Words, or key=value",
    "aria-label": "Search runs",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    const before = location.hash;
    location.hash = withQuery("#/runs", { status: query.get("status"), search: box.value.trim() });
    if (location.hash === before) again();
  };
  return el("form.field.search", { role: "search", onsubmit }, box, el("button.button", "Search"));
}
