// The box that finds runs by their words and metadata.

import { withQuery } from "../lib/api.js";
import { el } from "../lib/dom.js";

const PAIR = /([^\s="]+)=(?:"([^"]*)"|(\S+))/g;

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

export function searchForm(query) {
  const box = el("input", {
    type: "search",
    dir: "auto",
    value: query.get("search"),
    placeholder: "Words, or key=value",
    "aria-label": "Search runs",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = withQuery("#/runs", { status: query.get("status"), search: box.value.trim() });
  };
  return el("form.field.search", { role: "search", onsubmit }, box, el("button.button", "Search"));
}
