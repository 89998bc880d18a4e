// Links that narrow a list to one status.

import { withQuery } from "../lib/api.js";
import { el, sync } from "../lib/dom.js";
import { number, statusName } from "../lib/format.js";

/** `show` takes the number of runs of each status. The rest of the query is kept. */
export function statusFilters(path, query) {
  const chosen = query.get("status") ?? "";
  const node = el("nav.filters", { "aria-label": "Filter by status" });
  const link = ([status, total]) =>
    el(
      "a",
      {
        href: withQuery(`#/${path}`, { ...Object.fromEntries(query), status, cursor: null }),
        "aria-current": status === chosen && "true",
      },
      status ? statusName(status) : "All",
      " ",
      !query.has("search") && el("span", number(total)), // they count every run
    );
  function show(counts) {
    const all = ["", Object.values(counts).reduce((sum, each) => sum + each, 0)];
    const entries = Object.entries(
      chosen in counts || !chosen ? counts : { ...counts, [chosen]: 0 },
    );
    const shown = [all, ...entries].filter(([name, total]) => total || (name && name === chosen));
    sync(
      node,
      shown.map((each) => [each[0], each, link]),
    );
  }
  return { node, show };
}
